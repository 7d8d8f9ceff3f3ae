"""Results, each worded once as sections, which become text, JSON or HTML; and their charts."""
