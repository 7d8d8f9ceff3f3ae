"""Gmstrings: their syntax, the local fits that they name, and the race among them."""
