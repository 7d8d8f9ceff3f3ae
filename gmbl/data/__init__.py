"""From a file to a table to a data set."""
