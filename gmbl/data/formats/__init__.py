"""From a file to a `Table`: a module for each format. `gmbl.data.read` chooses among them."""
