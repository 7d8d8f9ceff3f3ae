import json
import shlex

import pytest
from click.testing import CliRunner

from gresp.cli import tool


@pytest.fixture
def gresp(tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, *words, exits=0):
        result = CliRunner().invoke(tool, [*shlex.split(line), *words], catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result

    invoke.json = lambda line: json.loads(invoke(line + " --json").stdout)
    invoke.error = lambda line: invoke(line, exits=1).stderr
    return invoke
