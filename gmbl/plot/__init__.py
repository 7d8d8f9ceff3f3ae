"""A `Chart` says what to draw; `terminal` draws it as text, and `figure` with matplotlib."""
