"""Rows that belong together: groups, series and rows that recur. Each model wraps a committee."""
