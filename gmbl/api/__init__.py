"""The public classes, which the commands call too. Import them from `gmbl`."""
