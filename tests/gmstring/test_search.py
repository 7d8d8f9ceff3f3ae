import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gmbl
from gmbl import Dataset, GmblError, Model
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.gmstring.pattern import Pattern, gmstring_at
from gmbl.gmstring.predictor import GmstringPredictor
from gmbl.gmstring.search import Leaderboard, search_gmstrings
from gmbl.report import Reporter, reporting_to


def wave(rows, inputs, seed=0, **options):
    """The first and the last input matter."""
    random = np.random.default_rng(seed)
    x = random.uniform(size=(rows, inputs))
    y = np.sin(7 * x[:, 0]) + 3 * x[:, -1] ** 2 + random.normal(0, 0.1, rows)
    return Dataset(x, y, **options)


def search(data, pattern, ordered=False, **options):
    memory = Rows(data.x, data.y, data.schema.inputs)
    return search_gmstrings(
        memory, data.schema, pattern, Exclusion(data.groups, ordered), **options
    )


def error(data, gmstring, metric="rmse"):
    model = Model(data, gmstring)
    model.memory.busy = True
    return getattr(model.loocv().scores[0], metric)


def least_error(data, pattern, metric="rmse"):
    points = Pattern.parse(pattern, data.x.shape[1]).points()
    return min(error(data, gmstring_at(point), metric) for point in points)


def used(board):
    return {i for i, scale in enumerate(board.best.gmstring.scales) if scale is not None}


def test_racing_finds_the_brute_force_winner_with_a_third_of_the_predictions():
    data, pattern = wave(1500, 3), "(AL)(3-7)(09):9(-9)(79)"
    board = search(data, pattern)
    assert board.best.error <= 1.01 * least_error(data, pattern)
    assert board.work < 80 * len(data) / 3


@pytest.mark.parametrize("seed", range(4))
def test_a_rival_that_fails_on_a_few_rows_does_not_win(seed):
    """Narrow quadratics look best on almost any sample, and blow up at the stragglers."""
    data = wave(800, 2)
    x = data.x.copy()
    x[:3] = [[1.5, 0.5], [0.5, -0.6], [-0.4, 1.4]]
    data, pattern = Dataset(x, data.y), "(AQ)(3-6)(09):99"
    assert search(data, pattern, seed=seed).best.error <= 1.01 * least_error(data, pattern)


@pytest.mark.parametrize("metric", ["rmse", "mae"])
@pytest.mark.parametrize("pattern", ["(AL)(4-7)3:{9}", None])
@pytest.mark.parametrize(("groups", "ordered"), [(None, False), (np.arange(90) // 9, True)])
def test_entries_are_in_order_and_have_the_error_of_loocv(metric, pattern, groups, ordered):
    data = wave(90, 3, groups=groups)
    board = search(data, pattern, metric=metric, ordered=ordered, effort=0.3)
    errors = [entry.error for entry in board.entries]
    assert errors == pytest.approx([error(data, e.gmstring, metric) for e in board.entries])
    assert errors == pytest.approx(sorted(errors))
    assert (board.measure, board.best.rows) == (metric, 81 if ordered else 90)
    assert board.best.gmstring.time == ordered


@pytest.mark.parametrize("pattern", ["(LQ)(79)(03):{(-9)}", None])
def test_equal_scores_go_to_the_simpler_model(pattern):
    x = np.random.default_rng(0).uniform(size=(300, 3))
    assert str(search(Dataset(x, 2 * x[:, 1]), pattern).best.gmstring) == "L90:-9-"
    assert used(search(Dataset(x, np.ones(300)), pattern)) == set()


@pytest.mark.parametrize("pattern", ["L50:{(-9)}", None])
def test_two_inputs_are_found_among_a_hundred(pattern):
    board = search(wave(300, 100), pattern, effort=0.02 if pattern else 1)
    assert {0, 99} <= used(board)
    assert pattern or len(used(board)) <= 4
    assert board.best.error < 0.14


def test_inputs_that_matter_only_together_are_found():
    x = np.random.default_rng(0).uniform(-1, 1, size=(500, 40))
    assert used(search(Dataset(x, x[:, 11] * x[:, 30]), None, effort=0.3)) == {11, 30}


@pytest.mark.parametrize("pattern", ["L50:{(-9)}", None])
def test_max_inputs_keeps_the_best_input(pattern):
    board = search(wave(150, 4), pattern, max_inputs=1, effort=0.5)
    assert used(board) == {3}
    assert all(entry.gmstring.scales.count(None) >= 3 for entry in board.entries)


def test_climbing_stays_inside_its_pattern():
    board = search(wave(120, 4), "(CE)(3-7)(25):(57)???", effort=0.03)
    for gmstring in (entry.gmstring for entry in board.entries):
        assert gmstring.model in "CE"
        assert gmstring.neighbors in (2, 5)
        assert gmstring.scales[0] in (1 / 16, 1 / 4)


def test_threads_change_nothing():
    boards = []
    for threads in (1, 3):
        with gmbl.options(threads=threads):
            boards.append(search(wave(300, 3), None))
    assert boards[0] == boards[1]


def test_classes_and_categories_are_searched():
    random = np.random.default_rng(0)
    x = {"a": random.uniform(size=120), "kind": random.choice(["p", "q"], 120), "one": [1] * 120}
    data = Dataset(x, np.where((x["a"] > 0.5) == (x["kind"] == "p"), "yes", "no"))
    board = search(data, None)
    assert used(board) == {0, 1}
    assert error(data, board.best.gmstring, "accuracy") > 0.95


def test_local_models_are_tried_on_many_rows_of_categories_alone():
    random = np.random.default_rng(0)
    a, b, c = random.integers(0, 4, (3, 1200))
    x = {name: np.array(list("pqrs"))[codes] for name, codes in {"a": a, "b": b, "c": c}.items()}
    assert search(Dataset(x, (a + b) % 4 + random.normal(0, 0.1, 1200)), None).best.error < 0.12


@pytest.mark.parametrize("pattern", ["(AL)(049)(05):{9}", None])
def test_a_thousand_classes(pattern):
    random = np.random.default_rng(0)
    classes = np.arange(3000) % 1000
    x = random.random((1000, 5))[classes] + random.normal(0, 0.01, (3000, 5))
    assert search(Dataset(x, [f"c{each}" for each in classes]), pattern).best.error < 0.2


def test_huge_data_are_sampled_and_say_so():
    board = search(wave(60_000, 3), None, effort=0.11)
    assert board.notices == ["gmstrings were compared on 27,500 of the rows"]
    assert board.best.error < 0.11


def test_without_a_pattern_a_table_of_thousands_of_rows_needs_no_compiler():
    program = """
import sys
from tests.gmstring.test_search import *
data = wave(4000, 12)
memory = Rows(data.x, data.y, data.schema.inputs, busy=True)
board = search_gmstrings(memory, data.schema, None, Exclusion())
assert used(board) == {0, 11} and board.best.error < 0.12, board.best
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])


def test_finalists_are_scored_exactly_on_data_large_enough_for_mode_f():
    data = wave(30_000, 1)
    best = search(data, "L(5-8)0:9", effort=0.02).best
    rows = np.random.default_rng(0).permutation(len(data))[: best.rows]
    exact = Model(data, best.gmstring).loocv(rows=rows).scores[0].rmse
    assert best.error == pytest.approx(exact, rel=1e-9)


def test_the_best_so_far_survives_an_interrupt_and_a_stop():
    data, board = wave(200, 3), Leaderboard()

    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(data, None, should_stop=interrupt, board=board)
    assert board.best.error == pytest.approx(error(data, board.best.gmstring))
    assert search(data, None, should_stop=lambda: True) == board
    assert board.work < search(data, None).work


def test_progress_is_reported():
    class Recorder(Reporter):
        def task(self, label, total):
            labels.append(label)
            return super().task(label, total)

    labels = []
    with reporting_to(Recorder()):
        search(wave(50, 2), "L?0:99")
    assert labels[0] == "Racing"


@pytest.mark.parametrize(
    ("data", "pattern", "options", "cause"),
    [
        (wave(1, 2), None, {}, "two rows"),
        (wave(9, 2, groups=[0] * 9), None, {}, "two groups"),
        (wave(9, 2), "L?0:99", {"max_inputs": 1}, "needs 2"),
        (wave(9, 2), None, {"metric": "r2"}, "rmse or mae"),
        (wave(9, 70), "Q?0:{9}", {}, "2,000 terms"),
        (wave(9, 70), "Q?0:{(1-9)}", {}, "2,000 terms"),
    ],
)
def test_impossible_searches_get_their_cause(data, pattern, options, cause):
    with pytest.raises(GmblError, match=cause):
        search(data, pattern, **options)


@pytest.mark.parametrize("rows", [2, 3, 12])
def test_tiny_data_are_searched(rows):
    assert search(wave(rows, 3), None, effort=0.3).best.rows == rows


@pytest.mark.parametrize("pattern", ["(AL)(3-7)0:9", None])
def test_weights_count_in_the_fits_and_in_the_losses(pattern):
    """Two in three rows are nearly pure noise, and would call for a far wider kernel."""
    random = np.random.default_rng(0)
    x, deviations = random.random((180, 1)), np.tile([0.02, 3, 3], 60)
    data = Dataset(x, random.normal(np.sin(12 * x[:, 0]), deviations))
    memory = Rows(data.x, data.y, data.schema.inputs, weight=deviations**-2)
    best = search_gmstrings(memory, data.schema, pattern, Exclusion()).best
    fitted = GmstringPredictor(best.gmstring).leave_out(memory, np.arange(180), Exclusion())
    squares = (fitted - data.y)[:, 0] ** 2
    assert best.error == pytest.approx(np.average(squares, weights=memory.weight) ** 0.5)
    assert np.std(fitted[:, 0] - np.sin(12 * x[:, 0])) < 0.1
