import numpy as np
import pytest
from scipy.optimize import linprog

from gmbl.errors import GmblError
from gresp.optimization.objectives import Goal, ResponseBound, objective_for
from gresp.optimization.options import SearchSettings, StudyOptions
from gresp.space import DesignSpace, Factor, LinearConstraint
from tests.gresp.cases import optimize

SQUARE = DesignSpace([Factor("a", 0, 1), Factor("b", 0, 1)])
HIGH = [Goal("y", "maximize")]
X = np.random.default_rng(0).random((25, 2))
NOISE = np.random.default_rng(1).standard_normal(25)


def hill(x):
    return np.exp(-3 * ((x - [0.6, 0.4]) ** 2).sum(axis=-1))


def says(optimum, words):
    return any(words in notice for notice in optimum.notices)


@pytest.mark.parametrize("surface", ["auto", "kriging", "local"])
def test_an_inner_peak(runs, surface):
    y = hill(X) + 0.01 * NOISE
    best = optimize(SQUARE, HIGH, runs(X, y=y), options=StudyOptions(surface=surface))
    assert best.settings == pytest.approx([0.6, 0.4], abs=0.04)
    value, low, high, mean_low, mean_high = best.predicted["y"]
    assert low < mean_low < value < mean_high < high and low < 1 < high
    assert (best.best_run, best.supported, best.notices) == (y.argmax(), True, ())


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e8), (-1, 0)])
def test_units_do_not_matter(runs, scale, offset):
    y = hill(X) + 0.01 * NOISE
    usual = optimize(SQUARE, HIGH, runs(X, y=y)).settings
    space = DesignSpace([Factor(name, offset, offset + abs(scale)) for name in "ab"])
    goals = [Goal("y", "maximize" if scale > 0 else "minimize")]
    best = optimize(space, goals, runs(offset + abs(scale) * X, y=offset + scale * y))
    assert (best.settings - offset) / abs(scale) == pytest.approx(usual, abs=1e-3)


def test_intervals_cover_the_truth(runs):
    covered = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.random((20, 2))
        done = runs(x, y=hill(x) + 0.05 * rng.standard_normal(20))
        best = optimize(SQUARE, HIGH, done, options=StudyOptions(surface="kriging"))
        covered.append(best.predicted["y"][3] < hill(best.settings) < best.predicted["y"][4])
    assert sum(covered) >= 25


def test_an_optimum_on_a_bound_or_constraint_is_named(runs):
    done = runs(X, y=X[:, 0] - (X[:, 1] - 0.5) ** 2 + 0.01 * NOISE)
    best = optimize(SQUARE, HIGH, done)
    assert best.settings[0] == 1 and best.on_bound == ("a",) and says(best, "bound of a.")
    rule = LinearConstraint({"a": 1, "b": 0.5}, "<=", 0.9, "a + b/2 <= 0.9")
    best = optimize(DesignSpace(SQUARE.factors, [rule]), HIGH, done)
    assert best.settings == pytest.approx([0.775, 0.25], abs=0.03) and says(best, rule.text)


@pytest.mark.parametrize("gmstring", [None, "Q90:99"])
def test_a_far_corner_is_not_recommended(runs, gmstring):
    x = 0.4 + 0.2 * X
    done = runs(x, y=x.sum(axis=1) + 0.02 * NOISE)
    best = optimize(SQUARE, HIGH, done, options=StudyOptions(gmstring=gmstring))
    assert best.settings.sum() > 1.15 and best.settings.max() < 0.75
    assert says(best, "extrapolation")


def test_between_runs_is_no_extrapolation(runs):
    done = runs([[0], [1], [2]], y=[1, 2, 3.1])
    goals, options = [Goal("y", "match", target=1.5)], StudyOptions(gmstring="L90:9")
    best = optimize(DesignSpace([Factor("a", 0, 2)]), goals, done, options=options)
    assert best.predicted["y"].value == pytest.approx(1.5, abs=1e-3)


@pytest.mark.parametrize("size", [2, 6])
def test_noise_supports_no_optimum(runs, size):
    space, supported = DesignSpace([Factor(f"x{i}", 0, 1) for i in range(size)]), 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        done = runs(rng.random((30, size)), y=rng.standard_normal(30))
        supported += optimize(
            space, HIGH, done, options=StudyOptions(search=SearchSettings(1, 1))
        ).supported
    assert supported <= 1


@pytest.mark.parametrize(
    ("y", "words"),
    [([7] * 25, "same in every run"), ([0] * 25, "same"), ([1], "1 of the 5"), ([1, 3, 2], "3 of")],
)
@pytest.mark.parametrize("surface", ["auto", "local"])
def test_constant_or_few_results_support_no_optimum(runs, y, words, surface):
    best = optimize(SQUARE, HIGH, runs(X[: len(y)], y=y), options=StudyOptions(surface=surface))
    assert not best.supported and says(best, words)
    assert np.isnan(best.predicted["y"].low) == (len(y) == 1)


def test_a_block_effect_alone_supports_no_optimum(runs):
    space = DesignSpace([*SQUARE.factors, Factor("day", levels=("Mon", "Tue"), block=True)])
    day = np.arange(25) > 12
    best = optimize(space, HIGH, runs(np.column_stack([X, day]), y=100 * day + NOISE))
    assert not best.supported and says(best, "day Tue")
    assert best.predicted["y"].value == pytest.approx(100, abs=2)


def test_runs_far_outside_the_bounds_support_no_optimum(runs):
    best = optimize(SQUARE, HIGH, runs(X - 5, y=hill(X) + 0.01 * NOISE))
    assert not best.supported and says(best, "no run lies near") and says(best, "does not allow")


@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_responses_beyond_the_range_of_variances_are_refused(runs, size):
    with pytest.raises(GmblError, match="Change its units"):
        optimize(SQUARE, HIGH, runs(X, y=size * hill(X)))


def test_no_results_is_an_error(runs):
    with pytest.raises(GmblError, match="No run has a value of y"):
        optimize(SQUARE, HIGH, runs(X[:2], y=[np.nan] * 2))


def test_a_response_bound_holds_or_is_said_not_to(runs):
    cost = np.where(np.arange(25) % 5, X[:, 0], np.nan)
    done = runs(X, y=hill(X), cost=cost)
    narrow = [Goal("y", "maximize", 0.9, 0.9001)]
    best = optimize(SQUARE, narrow, done, bounds=[ResponseBound("cost", high=0.3)])
    assert best.settings == pytest.approx([0.3, 0.4], abs=0.02)
    assert best.predicted["cost"].value <= 0.3 and cost[best.best_run] <= 0.3
    best = optimize(SQUARE, HIGH, done, bounds=[ResponseBound("cost", high=-1)])
    assert says(best, "No setting is predicted to meet cost <= -1") and best.best_run is None


def test_importance_moves_the_compromise_and_inferred_limits_are_reported(runs):
    x = np.linspace(0, 1, 9)
    goals = [Goal("y", "maximize", importance=3), Goal("z", "minimize", 0, 1)]
    best = optimize(DesignSpace([Factor("a", 0, 1)]), goals, runs(x[:, None], y=10 * x, z=x))
    assert best.settings == pytest.approx([0.75], abs=0.002)  # The peak of x^3 (1 - x).
    assert best.desirability == pytest.approx((0.75**3 * 0.25) ** 0.25, abs=1e-3)
    assert [(g.low, g.high, g.inferred) for g in best.goals] == [(0, 10, True), (0, 1, False)]


def test_desirability_by_hand(runs):
    goals = [Goal("y", "maximize", 0, 10), Goal("z", "match", target=5, tolerance=2)]
    values = {"y": np.array([5, 20, 9]), "z": np.array([4, 5, 8])}
    objective = objective_for(goals, (), runs(X[:3], **values), SQUARE)
    assert objective.shown(values) == pytest.approx([0.5, 1, 0])


def test_progress_passes_over_gaps_and_broken_bounds(runs):
    done = runs(X[:5], y=[np.nan, 2, 9, 1, 3], z=[0, 0, 7, 0, 0])
    _, best = objective_for(HIGH, [ResponseBound("z", high=1)], done, SQUARE).progress()
    np.testing.assert_equal(best, [np.nan, 2, 2, 2, 3])


def test_chemreact_has_its_published_optimum(runs, reference_data):
    table = np.genfromtxt(reference_data / "chemreact.csv", None, delimiter=",", names=True)
    x = np.column_stack([table["Time"], table["Temp"], table["Block"] == "B2"])
    block = Factor("Block", levels=("B1", "B2"), block=True)
    space = DesignSpace([Factor("Time", 80, 90), Factor("Temp", 170, 180), block])
    best = optimize(space, HIGH, runs(x, y=table["Yield"]))
    assert best.settings[:2] == pytest.approx([86.86148, 176.67190], abs=0.3) and best.supported


def test_helis_quadratic_is_not_followed_into_the_corner(runs, reference_data):
    table = np.loadtxt(reference_data / "heli.csv", delimiter=",", skiprows=1)
    x = table[:, 1:5]
    space = DesignSpace([Factor(n, v.min(), v.max()) for n, v in zip("ARWL", x.T, strict=True)])
    for gmstring in (None, "Q90:{9}"):
        best = optimize(
            space, HIGH, runs(x, y=table[:, 5]), options=StudyOptions(gmstring=gmstring)
        )
        # Every run but the centre lies 0.5 from it, and the corner 1.
        assert np.linalg.norm(space.to_unit(best.settings[None]) - 0.5) < 0.65
        assert 385 < best.predicted["y"].value < 410


def test_among_hundreds_of_constraints_the_optimum_is_the_linear_programs(runs):
    rng, names = np.random.default_rng(0), "abcd"
    normals, slopes, x = rng.normal(size=(300, 4)), rng.normal(size=4), rng.random((40, 4))
    limits = normals.sum(axis=1) / 2 + 0.3 * np.linalg.norm(normals, axis=1)
    rules = [
        LinearConstraint(dict(zip(names, normal, strict=True)), "<=", limit)
        for normal, limit in zip(normals, limits, strict=True)
    ]
    best = optimize(
        DesignSpace([Factor(n, 0, 1) for n in names], rules), HIGH, runs(x, y=x @ slopes)
    )
    assert (normals @ best.settings <= limits + 1e-9).all()
    assert best.settings @ slopes == pytest.approx(-linprog(-slopes, normals, limits).fun, abs=1e-3)
