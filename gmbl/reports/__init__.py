"""Results as sections, and sections as text, JSON or HTML."""
