import csv
import io
import json
import shlex
import shutil

import pytest
from click.testing import CliRunner

from gmbl.cli import tool
from gmbl.cli.shell import output


class Shell:
    """Runs gmbl in this process."""

    def __call__(self, line, stdin=None, code=0):
        result = CliRunner().invoke(tool, shlex.split(line), stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def rows(self, line, stdin=None):
        return list(csv.DictReader(io.StringIO(self(line, stdin).stdout)))

    def numbers(self, line, column, stdin=None):
        return [float(row[column]) for row in self.rows(line, stdin)]

    def json(self, line, stdin=None):
        return json.loads(self(line + " --json", stdin).stdout, parse_constant=pytest.fail)


@pytest.fixture
def gmbl(tmp_path, monkeypatch, datafiles):
    """The command line, in a folder with the sample datafiles and line.csv, where y = 2a + 10."""
    shutil.copytree(datafiles, tmp_path, dirs_exist_ok=True)
    rows = "".join(f"{a},{a * 7 % 5},{2 * a + 10}\n" for a in range(20))
    (tmp_path / "line.csv").write_text("a,b,y\n" + rows)
    monkeypatch.chdir(tmp_path)
    return Shell()


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(output, "on_terminal", lambda: True)
    monkeypatch.setenv("COLUMNS", "100")
