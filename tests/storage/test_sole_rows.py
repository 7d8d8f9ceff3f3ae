"""No row that exists only in a .gmbl file is lost, whoever writes to the file and when."""

import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from gmbl import Dataset, GmblError, Model, NotSaved
from gmbl.data.formats import is_bundle
from gmbl.search import run
from tests.plant import write_rows

ROWS = [[a, a * 7 % 5, 2 * a + a * 7 % 5 + a % 3 / 10] for a in range(20)]
RELEASED = Path(__file__).parent / "version2"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    search(datafile(ROWS))


def datafile(rows, name="d.csv", header="a,b,y\n"):
    return write_rows(Path(name), rows, header)


def search(source, save="m.gmbl", spec="L90:99", **reading):
    return Model.search(Dataset.load(source, **reading), spec=spec, save=save)


def add(a, path="m.gmbl"):
    return Model.add_to(path, Dataset({"a": [a], "b": [0]}, {"y": [2 * a]}))


def stored(path="m.gmbl"):
    return Dataset.load(path).x[:, 0].tolist()


def test_rows_that_are_added_while_a_search_runs_stay(monkeypatch):
    def slow_search(*arguments, real=run.search):
        add(30)
        return real(*arguments)

    monkeypatch.setattr(run, "search", slow_search)
    with pytest.raises(NotSaved, match=r"1 added row that d\.csv lacks") as refusal:
        search("d.csv")
    assert stored()[20:] == [30]
    assert refusal.value.model.save("other.gmbl")


def test_a_save_keeps_the_rows_that_others_added_since_the_load():
    model = Model.load("m.gmbl")
    for turn in range(2):
        model.add([30, 0], 60)
        add(30 + turn)
        model.save("m.gmbl")
    assert sorted(stored()[20:]) == [30, 30, 30, 31] and len(model.dataset) == 22


def test_a_stale_model_does_not_undo_a_later_search():
    model = Model.load("m.gmbl")
    search(datafile([*ROWS, [30, 0, 60]]))
    with pytest.raises(GmblError, match="another model"):
        model.save("m.gmbl")


def test_added_rows_are_known_after_another_search_until_the_datafile_has_them():
    add(30)
    search("m.gmbl", "v2.gmbl")
    search("v2.gmbl", "v3.gmbl")
    with pytest.raises(GmblError, match="1 added row"):
        search("d.csv", "v3.gmbl")
    search(datafile([[30, 0, 60], *ROWS]), "v3.gmbl")
    search(datafile(ROWS), "v3.gmbl")


def test_an_added_copy_of_a_row_counts():
    Model.add_to("m.gmbl", datafile(ROWS[:1], "again.csv"))
    with pytest.raises(GmblError, match="1 added row"):
        search("d.csv")


def test_rows_that_python_added_before_the_first_save_are_known():
    data = Dataset.load("d.csv")
    data.add([30, 0], 60)
    Model(data.take(np.arange(21)[::-1]), "L90:99").save("v2.gmbl")
    with pytest.raises(GmblError, match="1 added row"):
        search("d.csv", "v2.gmbl")


def test_a_search_in_place_keeps_the_columns_that_added_rows_have_only_there():
    add(30)
    search("m.gmbl", spec="L90:9-")
    assert Dataset.load("m.gmbl").x[-1].tolist() == [30, 0]


def test_a_file_of_the_last_release_knows_its_added_rows():
    shutil.copy(RELEASED / "added.gmbl", "old.gmbl")
    assert Model.load("old.gmbl").predict([25, 1]).values[0, 0] == pytest.approx(51.060254)
    with pytest.raises(GmblError, match="1 added row"):
        search("d.csv", "old.gmbl")
    search(datafile([*ROWS, [30, 0, 60]]), "old.gmbl")


CORRECTED = {
    "a typo": lambda: datafile([[0, 0, 5], *ROWS[1:]]),
    "rows deleted and appended": lambda: datafile([*ROWS[5:], [30, 0, 60]]),
    "sorted": lambda: datafile(ROWS[::-1]),
    "an input in other units": lambda: datafile([[a * 2.54, b, y] for a, b, y in ROWS]),
    "the output in other units": lambda: datafile([[a, b, y * 1.8 + 32] for a, b, y in ROWS]),
    "renamed": lambda: datafile(ROWS, "e.csv", "temp,b,yield\n"),
}
OTHER = {
    "other rows": lambda: datafile([[a + 0.5, b, y] for a, b, y in ROWS[::-1]]),
    "other results of the same runs": lambda: datafile([[a, b, y * y % 7] for a, b, y in ROWS]),
    "another output of them": lambda: datafile(
        [[a, b, a % 4] for a, b, _ in ROWS], "e.csv", "a,b,z\n"
    ),
    "cut": lambda: datafile(ROWS[:6]),
}


@pytest.mark.parametrize("case", CORRECTED)
def test_a_corrected_datafile_replaces_its_own_model(case):
    assert search(CORRECTED[case]()).report.saved == "m.gmbl"


@pytest.mark.parametrize("roles", [{"target": "a"}, {"categorical": "b"}])
def test_so_does_the_same_datafile_in_other_roles(roles):
    assert search("d.csv", **roles).report.saved == "m.gmbl"


@pytest.mark.parametrize("case", OTHER)
def test_a_model_of_other_data_replaces_none(case):
    before = Path("m.gmbl").read_bytes()
    with pytest.raises(GmblError, match="a model of other data"):
        Model(Dataset.load(OTHER[case]()), "L90:99").save("m.gmbl")
    assert Path("m.gmbl").read_bytes() == before


def test_the_name_decides_what_is_written_unless_rows_would_be_lost():
    os.rename("m.gmbl", "m.json")
    shutil.copy("m.json", "grown.json")
    search("d.csv", "m.json")
    assert not is_bundle("m.json")
    add(30, "grown.json")
    with pytest.raises(GmblError, match="1 added row"):
        search("d.csv", "grown.json")
    assert stored("grown.json")[20:] == [30]


def test_a_damaged_file_is_kept():
    Path("m.gmbl").write_bytes(Path("m.gmbl").read_bytes()[:-30])
    with pytest.raises(GmblError, match="damaged"):
        search("d.csv")


class Killed(BaseException):
    pass


@pytest.mark.parametrize("seed", range(6))
def test_no_interleaving_of_add_save_search_and_kill_loses_a_row(seed, monkeypatch):
    """A row is confirmed once the call that stores it has returned. Values repeat on purpose.

    Another step may run in the middle of a search, and a kill may come on either side of a rename.
    """
    random, confirmed, sessions = np.random.default_rng(seed), Counter(), []
    real_search, real_replace = run.search, os.replace

    def command_adds():
        add(a := int(random.integers(30, 34)))
        confirmed[a] += 1

    def session_loads():
        sessions.append((Model.load("m.gmbl"), []))

    def session_adds_and_saves():
        model, unsaved = sessions[random.integers(len(sessions))]
        unsaved.append(a := int(random.integers(30, 34)))
        model.add([a, 0], 2 * a)
        if random.random() < 0.7:
            model.save("m.gmbl")
            confirmed.update(unsaved)
            unsaved.clear()

    def someone_searches():
        search(random.choice(["d.csv", "m.gmbl"]))

    def step():
        steps = [command_adds, session_loads, someone_searches, *[session_adds_and_saves] * 2]
        with suppress(GmblError, Killed):
            random.choice(steps)()
        assert not confirmed - Counter(stored()) and set(stored()) >= set(range(20))

    def interleaved_search(*arguments):
        step()
        return real_search(*arguments)

    def killed_at_times(draft, path):
        moment = random.random()
        if moment > 0.1:
            real_replace(draft, path)
        if moment < 0.2:
            raise Killed

    monkeypatch.setattr(run, "search", interleaved_search)
    monkeypatch.setattr(os, "replace", killed_at_times)
    session_loads()
    for _ in range(25):
        step()
    assert confirmed.total() >= 3


ADDER = """
import sys, gmbl
for a in range(int(sys.argv[1]), 10**6, 2):
    gmbl.Model.add_to("m.gmbl", gmbl.Dataset({"a": [a], "b": [0]}, {"y": [2 * a]}))
    print(a, flush=True)
"""


def test_processes_that_add_at_once_and_are_killed_lose_no_row_and_leave_no_lock():
    commands = ([sys.executable, "-c", ADDER, first] for first in ("30", "31"))
    adders = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    confirmed = [int(adder.stdout.readline()) for adder in adders for _ in range(5)]
    for adder in adders:
        adder.send_signal(signal.SIGKILL)
        confirmed += map(int, adder.communicate()[0].split())
    add(29)
    assert set(stored()) >= {*confirmed, 29}
