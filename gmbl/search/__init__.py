"""Choosing a model for a data set."""
