"""The `gmbl` command line: a small module for each command."""

from gmbl.cli.shell.tool import Tool

COMMANDS = ["describe", "search", "predict", "loocv", "test", "neighbors", "explain", "graph"]

OVERVIEW = """General Memory Based Learning: predictions from a table of measurements.

gmbl keeps every row of your datafile and fits a small model around each query. To predict the
column Y of data.csv: see how the file is read, choose a model, predict with intervals, and plot.

\b
  gmbl describe data.csv --target Y
  gmbl search data.csv --target Y --save model.json
  gmbl predict data.csv --model model.json --queries new.csv --interval
  gmbl graph data.csv --model model.json

Without --target, Y is the last column; --ignore NAME leaves a column out. new.csv has a header
with the inputs' names and a row for each query. For a single query, give the inputs in order:
--query "1.5 20 red". graph draws in the terminal, or with --out fit.png in a file.

'gmbl help COMMAND' lists a command's options, and 'gmbl help tutorial' walks through an example.
"""

tool = Tool("gmbl", COMMANDS, OVERVIEW)
main = tool.run
