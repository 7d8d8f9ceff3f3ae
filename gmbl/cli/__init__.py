"""The `gmbl` command line: a small module for each command."""

from gmbl.cli.shell.tool import Tool

COMMANDS = [
    "describe",
    "search",
    "predict",
    "report",
    "add",
    "remove",
    "window",
    "loocv",
    "test",
    "neighbors",
    "explain",
    "graph",
]

OVERVIEW = """General Memory Based Learning: predictions from a table of measurements.

gmbl keeps every row of your datafile and fits a small model around each query. To predict the
column Y of data.csv: see how the file is read, choose a model, write a report, and predict.

\b
  gmbl describe data.csv --target Y
  gmbl search data.csv --target Y --save model.gmbl
  gmbl report model.gmbl --out report.html
  gmbl predict model.gmbl --queries new.csv --interval --why

The data may be text or a workbook (--sheet NAME), and may have gaps. Without --target, Y is the
last column; --ignore NAME leaves a column out. model.gmbl holds the model and its rows, so it is
all that a colleague needs. new.csv has a header with the inputs' names and a row for each query.
For a single query, give the inputs in order, --query "20 red", or by name: "temp=20 color=red".

'gmbl help COMMAND' lists a command's options, and 'gmbl help tutorial' walks through an example.
"""

tool = Tool("gmbl", COMMANDS, OVERVIEW)
main = tool.run
