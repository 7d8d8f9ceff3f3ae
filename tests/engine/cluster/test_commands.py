"""Each command really works on the cluster, and prints what it prints without one."""

import numpy as np
import pytest
from click.testing import CliRunner

from gmbl.cli import tool


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("rows"), np.random.default_rng(0)
    for name, count in [("small", 60), ("large", 3000), ("other", 1500)]:
        x = rng.random((count, 2))
        y = np.sin(5 * x[:, 0]) * x[:, 1] + rng.normal(0, 0.05, count)
        np.savetxt(folder / f"{name}.mbl", np.column_stack([x, y]))
    return folder


def run(command):
    result = CliRunner().invoke(tool, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "command",
    [
        "loocv large.mbl --gmstring L54:99 --json",
        "loocv large.mbl --gmstring L60:FW:99 --json",
        "test large.mbl other.mbl --gmstring A05:99 --json",
        "predict large.mbl --gmstring L50:99 --queries other.mbl --interval --gradient",
        "predict small.mbl --gmstring L70:99 --queries small.mbl",
        "search large.mbl --spec L(4-6)0:99 --json",
        "search small.mbl --json",
    ],
)
def test_same_output(cluster, folder, monkeypatch, command):
    monkeypatch.chdir(folder)
    expected, before = run(command), cluster.scheduler.n_tasks
    assert run(f"{command} --scheduler {cluster.address}") == expected
    assert cluster.scheduler.n_tasks > before
