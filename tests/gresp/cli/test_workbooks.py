"""gresp reads any datafile, and writes only to plain text."""

from pathlib import Path

import pandas as pd
import pytest

RUNS = pd.DataFrame({"a": range(12), "y": [30 - (a - 4) ** 2 for a in range(12)]})
STUDY = "--factor a=0:11 --maximize y"


@pytest.fixture
def book(gresp):
    runs = pd.concat([RUNS, pd.DataFrame({"a": [10.5, 0.5], "y": ["fail", None]})])
    runs.to_csv("r.csv", index=False)
    with pd.ExcelWriter("r.xlsx") as writer:
        (-RUNS).to_excel(writer, sheet_name="Old", index=False)
        runs.to_excel(writer, sheet_name="Runs", index=False)


@pytest.mark.usefixtures("book")
@pytest.mark.parametrize("line", [f"optimize {STUDY}", f"analyze {STUDY}", "regions --target y"])
def test_a_sheet_gives_what_its_csv_does(gresp, line):
    assert gresp(f"{line} r.xlsx --sheet Runs").stdout == gresp(f"{line} r.csv").stdout


@pytest.mark.usefixtures("book")
@pytest.mark.parametrize("name", ["r.xlsx", "r.parquet", "totals.csv"])
@pytest.mark.parametrize("line", ["suggest {} --append", "run {} --budget 20 -- touch ran"])
def test_nothing_is_added_to_a_workbook_or_above_statistics(gresp, name, line):
    RUNS.to_parquet("r.parquet")
    Path("totals.csv").write_text(RUNS.to_csv(index=False) + f"Total,{RUNS.y.sum()}\n")
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    assert f"Cannot add runs to {name}" in gresp.error(line.format(f"{name} {STUDY}"))
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before
