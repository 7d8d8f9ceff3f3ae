"""The runs file, which is someone's lab notebook: reading it by a study, and adding to it."""
