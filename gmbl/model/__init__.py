"""Descriptions of models: gmstrings, tuned committees and the model file."""
