"""Tuning one member of a committee on the rows that may steer it."""
