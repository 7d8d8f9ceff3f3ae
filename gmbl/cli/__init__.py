"""The `gmbl` command line: a small module for each command."""

from gmbl.cli.shell.tool import Tool

COMMANDS = ["describe", "search", "predict", "loocv", "test", "neighbors", "explain"]

OVERVIEW = """General Memory Based Learning: predictions from a table of measurements.

gmbl keeps every row of your datafile and fits a small model around each query. From a CSV file
to predictions, where Y is the name of the column to predict:

\b
  gmbl describe data.csv --target Y                    # see how the file is read
  gmbl search data.csv --target Y --save model.json    # choose a model; see its error
  gmbl predict data.csv --model model.json --queries new.csv --interval
  gmbl graph data.csv --model model.json               # add --out fit.png for a picture

new.csv has a header with the inputs' names, and a row for each query. For a single query, give
the inputs in order: --query "1.5 20 red". Without --target, Y is the last column.

'gmbl help COMMAND' lists a command's options, and 'gmbl help tutorial' walks through an example.
"""

tool = Tool("gmbl", COMMANDS, OVERVIEW)
main = tool.run
