"""No row that exists only in a .gmbl file is lost, whoever writes to the file and when."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import count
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


class Session:
    """A model in Python, and what it has done since it was last saved."""

    def __init__(self):
        self.model, self.added, self.removed = Model.load("m.gmbl"), set(), set()


@pytest.mark.parametrize("seed", [*range(6), 30, 55])
def test_no_interleaving_loses_doubles_or_brings_back_a_row(seed, monkeypatch):
    """A change is confirmed once the call that stores it has returned, and in doubt if that was
    killed. Rows are told apart by their group, as their values repeat on purpose.

    Another step may run in the middle of a search, and a kill may come on either side of a rename.
    """
    random, sessions, names = np.random.default_rng(seed), [], map("new{}".format, count())
    real_search, real_replace = run.search, os.replace
    datafile([[*row, f"old{row[0]}"] for row in ROWS], header="a,b,y,name\n")
    search("d.csv", group="name")
    present, doubted, removed = {f"old{a}" for a in range(20)}, set(), set()

    def new_row():
        a, name = random.integers(30, 33), next(names)
        datafile([[a, 0, 2 * a, name]], "new.csv", "a,b,y,name\n")
        return name

    def store(call, added=frozenset(), gone=frozenset()):
        try:
            call()
        except Killed:
            doubted.update(added | gone)
            raise
        present.update(added)
        present.difference_update(gone)
        removed.update(gone)

    def late_row(data):
        row = len(data) - 1 - random.integers(min(len(data), 5))
        return data.lines[row], data.group_labels()[row]

    def command_adds():
        store(lambda: Model.add_to("m.gmbl", "new.csv"), {new_row()})

    def command_removes():
        line, name = late_row(Dataset.load("m.gmbl"))
        step()  # between looking the line up and typing it
        store(lambda: Model.remove_from("m.gmbl", line), gone={name})

    def command_sets_window():
        Model.set_window("m.gmbl", [None, 4, 12][random.integers(3)])

    def session_loads():
        sessions.append(Session())

    def session_changes_and_saves():
        own = sessions.pop(random.integers(len(sessions))) if sessions else Session()
        for _ in range(random.integers(4)):
            own.added.add(new_row())
            own.model.add(Dataset.load("new.csv", group="name"))
        if random.random() < 0.5:
            line, name = late_row(own.model.dataset)
            own.model.remove(line)
            own.removed.add(name)
        if random.random() < 0.7:  # A session that is killed or refused ends.
            store(lambda: own.model.save("m.gmbl"), own.added - own.removed, own.removed)
            own.added, own.removed = set(), set()
        sessions.append(own)

    def someone_searches():
        if random.random() < 0.5:
            search("m.gmbl")
        else:
            start = Model.load("m.gmbl")
            Model.search(start.dataset, spec="L90:99", start=start, save="m.gmbl")

    def step():
        steps = [command_adds, command_removes, command_sets_window, session_loads]
        with suppress(GmblError, Killed):
            random.choice([*steps, someone_searches, *[session_changes_and_saves] * 4])()
        found = Dataset.load("m.gmbl").group_labels().tolist()
        assert len(found) == len(set(found)) and set(found) - doubted == present - doubted

    def interleaved_search(*arguments):
        step()
        return real_search(*arguments)

    def killed_at_times(draft, path):
        moment = random.random()
        if moment > 0.05:
            real_replace(draft, path)
        if moment < 0.1:
            raise Killed

    monkeypatch.setattr(run, "search", interleaved_search)
    monkeypatch.setattr(os, "replace", killed_at_times)
    for _ in range(30):
        step()
    assert len(removed) >= 2 and sum(name.startswith("new") for name in present | removed) >= 3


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
