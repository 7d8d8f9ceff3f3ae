"""What needs no engine: gmstrings and their patterns, possible values, and wild ones."""
