"""Rows leave a model by removal or by its window, and a file only by removal."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from gmbl import Dataset, GmblError, Model
from gmbl.cli import tool
from gmbl.search import run
from tests.plant import WILD_ROW
from tests.storage.test_added_rows import data_of, sensor
from tests.structure import tables

pytestmark = pytest.mark.filterwarnings("error")

ROWS, QUERIES = sensor(150, 0), sensor(9, 5)[:, :2]


@pytest.fixture(scope="module")
def searched():
    return pickle.dumps(Model.search(data_of(ROWS)))


@pytest.fixture
def tuned(searched, tmp_path, monkeypatch):
    """Its file is m.gmbl."""
    monkeypatch.chdir(tmp_path)
    pickle.loads(searched).save("m.gmbl")
    return Model.load("m.gmbl")


def answers(model):
    return model.predict(QUERIES).values


def lines_in(path="m.gmbl"):
    return Dataset.load(path).lines.tolist()


def test_a_model_is_as_if_it_had_never_had_the_rows():
    data = data_of(np.vstack([ROWS, [1e4, 5, 7]]))
    model, others = Model(data, "L50:99"), Model(data_of(np.delete(ROWS, [2, 40], 0)), "L50:99")
    answers(model)
    removal = model.remove([3, 41, 151])
    assert answers(model) == pytest.approx(answers(others)) and len(data) == 151
    assert model.predict([5000, 5]).status == ["outside"]
    model.add(removal.rows)
    assert answers(model) == pytest.approx(answers(Model(data, "L50:99")))
    assert model.dataset.lines[-3:].tolist() == [152, 153, 154]


@pytest.mark.parametrize("lines", [[1, 999], range(1, 151), [0], [1.5], "12"])
def test_all_are_removed_or_none(tuned, lines):
    before = Path("m.gmbl").read_bytes()
    with pytest.raises(GmblError):
        Model.remove_from("m.gmbl", lines)
    assert Path("m.gmbl").read_bytes() == before


def test_a_line_is_never_given_again(tuned):
    Model.remove_from("m.gmbl", 150)
    Model.search(Dataset.load("m.gmbl"), spec="L90:99", save="m.gmbl")
    Model.add_to("m.gmbl", data_of(ROWS[-1:]))
    with pytest.raises(GmblError, match="no row on line 150"):
        Model.remove_from("m.gmbl", 150)
    assert lines_in()[-2:] == [149, 151]


def test_a_search_of_the_file_brings_back_no_row_that_goes_meanwhile(tuned, monkeypatch):
    def slow_search(*arguments, real=run.search):
        Model.remove_from("m.gmbl", 7)
        return real(*arguments)

    monkeypatch.setattr(run, "search", slow_search)
    with pytest.raises(GmblError, match="has lost 1 row since it was read"):
        Model.search(Dataset.load("m.gmbl"), spec="L90:99", save="m.gmbl")


def test_lines_of_another_file_are_not_taken_for_the_same(tmp_path):
    Model(data_of(ROWS), "L90:99").save(path := tmp_path / "m.gmbl")
    stale = Model.load(path)
    stale.remove(1)
    Model(data_of(ROWS[::-1]), "L90:99").save(path)
    with pytest.raises(GmblError, match="another model"):
        stale.save(path)


def test_what_is_printed_can_be_added_back(plant, tmp_path):
    from click.testing import CliRunner

    from gmbl.cli import tool

    path = shutil.copy(plant[1] / "plant.gmbl", tmp_path)
    before = Model.load(path)
    rows = [0, 1, WILD_ROW]  # a gap, another weight, and an outlier
    words = [f"--line={line}" for line in before.dataset.lines[rows]]
    (tmp_path / "out.csv").write_text(CliRunner().invoke(tool, ["remove", path, *words]).stdout)
    assert not len(Model.load(path).predictor.ignored(Model.load(path).memory))
    assert len(Model.add_to(path, tmp_path / "out.csv").held_back) == 1
    after, first = Model.load(path).dataset.take(slice(-3, None)), before.dataset.take(rows)
    for part in ("x", "y", "weights"):
        np.testing.assert_array_equal(getattr(after, part), getattr(first, part))
    assert after.group_labels().tolist() == first.group_labels().tolist()


def test_rows_are_screened_after_a_removal_and_outliers_stay_without_weight(tuned):
    tuned.add(
        [
            5,
            5,
        ],
        400,
    )
    tuned.remove(range(1, 31))
    clean = answers(tuned)
    assert [each.line for each in tuned.add([2, 7], -300).held_back] == [152]
    tuned.save("m.gmbl")
    for model in (tuned, Model.load("m.gmbl")):
        assert answers(model) == pytest.approx(clean, abs=0.02)
        assert model.dataset.lines[model.predictor.ignored(model.memory)].tolist() == [151, 152]


def test_the_report_knows_which_rows_were_added(tuned):
    Model.add_to(
        "m.gmbl",
        data_of(sensor(20, 1) + np.array([0, 0, 4]) * sensor(20, 2)[:, :1] % 3),
        force=True,
    )
    Model.remove_from("m.gmbl", range(1, 21))
    spoilt = Model.load("m.gmbl")
    assert spoilt.report.added.rows == 20 and spoilt.report.added.broken
    spoilt.remove(range(151, 171))
    spoilt.add(data_of(sensor(20, 1)))
    assert spoilt.report.added.rows == 20 and not spoilt.report.added.broken
    spoilt.remove(range(171, 191))
    assert spoilt.report.added is None


def test_a_misspelt_class_goes_with_its_row(tmp_path):
    data = Dataset(ROWS[:, :2], np.where(ROWS[:, 0] > 5, "pass", "bad"))
    model = Model.search(data, seconds=1, save=(path := tmp_path / "m.gmbl"))
    Model.add_to(path, Dataset([[7, 1]], ["pas"]))
    Model.remove_from(path, 151)
    assert answers(Model.load(path)) == pytest.approx(answers(model))
    model.remove(data.lines[ROWS[:, 0] > 5])  # The search's own classes stay.
    assert answers(model).shape == (9, 2)


def test_a_window_follows_a_drift_in_blocks(tuned):
    tuned.window, sizes = 60, []
    for step, (a, b, y) in enumerate(sensor(300, 1)):
        tuned.add([a, b], y + step / 50)
        sizes.append(len(tuned.dataset))
    assert (min(sizes), max(sizes)) == (60, 75) and (np.diff(sizes) < 0).sum() == 300 // 16
    truth = 5 + QUERIES[:, 0] + 2 * np.sin(QUERIES[:, 1] / 2) + 5.4
    assert abs(answers(tuned)[:, 0] - truth).mean() < 0.5

    tuned.save("m.gmbl")
    assert lines_in() == list(range(1, 451))
    again = Model.load("m.gmbl")
    assert again.dataset.lines.tolist() == list(range(391, 451)) and "window" in again.notices[0]
    tuned.window = 60
    assert answers(again) == pytest.approx(answers(tuned), abs=0.02)


def test_a_saved_window_loses_no_row_until_that_is_asked_for(tuned):
    whole = answers(tuned)
    Model.set_window("m.gmbl", 40)
    assert Model.add_to("m.gmbl", data_of(sensor(70, 1))).total == 220
    tuned.save("m.gmbl")  # It knows of neither.
    start = Model.load("m.gmbl")
    with pytest.raises(GmblError, match="before its window"):
        Model(start.dataset, "L90:99").save("m.gmbl")
    Model.search(start.dataset, start=start, seconds=0.2).save("m.gmbl")
    assert len(lines_in()) == 220 and len(Model.load("m.gmbl").dataset) == 40
    Model.set_window("m.gmbl", None)
    assert answers(Model.load("m.gmbl")) == pytest.approx(whole, abs=1)
    assert len(Model.remove_from("m.gmbl", keep_last=50).rows) == 170
    assert lines_in() == list(range(171, 221))


def test_a_window_beside_a_datafile(tuned):
    tuned.window = 50
    tuned.save("m.json")
    drifted = np.vstack([ROWS, sensor(80, 1) + np.array([0, 0, 5])])
    model = Model.load("m.json", data_of(drifted))
    assert np.array_equal(model.dataset.y[:, 0], drifted[-50:, 2])
    assert (answers(model) - answers(tuned)).mean() == pytest.approx(5, abs=0.4)


def test_the_latest_rows_of_series_are_latest_in_time():
    table = tables.stores(0, count=3, months=36)[::-1]
    model = Model.search(tables.dataset(table))
    model.window = 60
    assert len(np.unique(model.dataset.x[:, 1])) == 20
    assert model.dataset.x[:, 1].max() == tables.dataset(table).x[:, 1].max()
    last = table.iloc[:1]
    assert abs(model.predict(last.iloc[:, :-1]).values[0, 0] - last.sales.iloc[0]) < 8


def test_an_outlier_in_one_output_counts_on_in_another(tmp_path):
    y = np.c_[ROWS[:, 2], ROWS[:, 0] - ROWS[:, 2]]
    y[::3, 0] = y[1::3, 1] = y[100:, 1] = np.nan
    model = Model.search(Dataset(ROWS[:, :2], y), seconds=1, save=(path := tmp_path / "m.gmbl"))
    model.add([5, 5], [400, -6.2])
    model.remove(3)
    model.save(path)
    again = Model.load(path)
    assert again.predictor.ignored_outputs(again.memory)[-1].tolist() == [True, False]
    again.remove(151)
    again.window = 20
    assert len(again.dataset) == 21 and np.isfinite(answers(again)).all()


def test_a_copy_has_the_rows_before_the_window(tuned):
    Model.set_window("m.gmbl", 40)
    model = Model.load("m.gmbl")
    model.add(data_of(sensor(60, 3)))
    for _ in range(2):
        model.save("copy.gmbl")
    assert len(lines_in("copy.gmbl")) == 210 and len(lines_in()) == 150
    assert len(Model.load("copy.gmbl").dataset) == 40


def test_a_search_may_go_on_from_a_file_and_replace_it(tuned):
    Model.set_window("m.gmbl", 40)
    done = CliRunner().invoke(tool, "search m.gmbl --model m.gmbl --save m.gmbl")
    assert done.exit_code == 0 and len(lines_in()) == 150
