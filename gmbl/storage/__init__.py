"""A model on disk: the model file, the bundle with its rows, and the profile of its data."""
