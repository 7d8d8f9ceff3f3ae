"""The `gresp` command line: a small module for each command."""

from gmbl.cli.shell.tool import Tool

COMMANDS = [
    "design",
    "suggest",
    "optimize",
    "predict",
    "analyze",
    "run",
    "graph",
    "report",
    "regions",
]

OVERVIEW = """The best settings of a process, from few experiments kept in one CSV file.

Say once what can vary and what you want. Then run the rows, and type the results into the file:

\b
  gresp design runs.csv --factor temp=150:200 --factor time=10:60:5 --maximize yield
  gresp suggest runs.csv --count 3 --append    # the next runs; repeat as needed
  gresp optimize runs.csv                      # the best settings, with intervals
  gresp predict runs.csv --query "170 45"      # what other settings would give
  gresp analyze runs.csv                       # the classical second-order analysis
  gresp report runs.csv --out study.html       # all of it as one page, to hand on

If a factor is hard to change, or a response has limits ('gresp help statistics'):

\b
  gresp design runs.csv ... --hard temp --plots 6 --response cost --subject-to "cost <= 5"
  gresp optimize runs.csv --reliability 0.9    # the best settings where 9 runs in 10 pass
  gresp optimize runs.csv --ranges             # operating ranges, which the report has too

If a program can do the experiment and print its result, close the loop:

\b
  gresp run runs.csv --budget 40 --pending -- ./simulate {temp} {time}

'gresp help COMMAND' lists a command's options, and 'gresp help tutorial' walks through an example.
"""

tool = Tool("gresp", COMMANDS, OVERVIEW)
main = tool.run
