"""A `Chart` says what to draw; `terminal` draws it as text, and `figure` with matplotlib.

A `Page` is a report of words, tables and charts, which `page` writes as one HTML file.
"""
