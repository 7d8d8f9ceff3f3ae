import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from gmbl.errors import GmblError
from gresp.acquisition import STRATEGIES
from gresp.acquisition.proposals import suggest
from gresp.optimization.objectives import Goal, ResponseBound
from gresp.optimization.options import SearchSettings, StudyOptions
from gresp.space import DesignSpace, Factor, LinearConstraint
from tests.gresp.cases import optimize

SQUARE = DesignSpace([Factor("a", 0, 1), Factor("b", 0, 1)])
HIGH = [Goal("y", "maximize")]
PEAK = np.array([0.65, 0.4])
SCATTER = np.random.default_rng(0).random((15, 2))


def hill(x):
    noise = 0.02 * np.random.default_rng(0).standard_normal(len(x))
    return {"y": np.exp(-3 * ((x[:, :2] - PEAK) ** 2).sum(axis=1)) + noise}


def named(strategy):
    return {"strategy": strategy, "disaster": 0.1 if strategy == "comax" else None}


@pytest.mark.parametrize("strategy", ["auto", "autorsm", "iemax", "comax"])  # pmax may stall.
def test_each_exploring_strategy_climbs_a_noisy_hill_from_no_runs(campaign, strategy):
    done = campaign(SQUARE, HIGH, hill, 16, **named(strategy))
    assert optimize(SQUARE, HIGH, done).settings == pytest.approx(PEAK, abs=0.07)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_batches_keep_apart_and_away_from_pending_runs(runs, strategy):
    y = hill(SCATTER)["y"]
    first = suggest(SQUARE, HIGH, runs(SCATTER, y=y), 3, **named(strategy)).settings
    waiting = runs([*SCATTER, *first], y=[*y, *[np.nan] * 3])
    second = suggest(SQUARE, HIGH, waiting, 2, **named(strategy)).settings
    assert pdist([*first, *second]).min() > 0.035


def test_pmax_runs_the_optimum_and_iemax_prefers_the_unknown(runs):
    line = DesignSpace([Factor("a", 0, 1)])
    x = np.linspace(0, 0.4, 12)
    done = runs(x[:, None], y=np.sin(25 * x) - x)
    assert suggest(line, HIGH, done, 1, "pmax").settings[0] == pytest.approx([0.061], abs=0.005)
    assert suggest(line, HIGH, done, 1, "iemax").settings[0, 0] > 0.45


def test_comax_stays_clear_of_a_disaster_that_iemax_runs_into(campaign):
    def ridge(x):
        return {"y": 2 - 12 * ((x - PEAK) ** 2).sum(axis=1)}

    start = [[0.4, 0.5]]
    bold = campaign(SQUARE, HIGH, ridge, 12, start=start, strategy="iemax")
    careful = campaign(SQUARE, HIGH, ridge, 12, start=start, strategy="comax", disaster=-0.5)
    assert bold.responses.min() < -0.5 < careful.responses.min()
    assert careful.responses.max() > 1.99
    assert "safest" in suggest(SQUARE, HIGH, careful, 1, "comax", disaster=5).notices[0]


def test_autorsm_travels_in_small_moves(campaign):
    done = campaign(SQUARE, HIGH, hill, 16, start=[[0.1, 0.9]], strategy="autorsm")
    x = done.settings
    assert max(cdist(x[i : i + 1], x[:i], "chebyshev").min() for i in range(1, len(x))) < 0.151
    assert cdist(x, [PEAK]).min() < 0.1


def test_failures_steer_proposals_and_the_optimum_away(campaign):
    def cliff(x):
        return {**hill(x), "failed": x[:, 0] > 0.6}

    done = campaign(SQUARE, HIGH, cliff, 30)
    assert done.failed.mean() < 0.3
    assert 0.5 < optimize(SQUARE, HIGH, done).settings[0] <= 0.6


def test_failures_at_random_do_not_move_the_optimum(runs):
    x = np.random.default_rng(0).random((60, 2))
    done = runs(x, np.arange(60) % 3 == 0, **hill(x))
    assert optimize(SQUARE, HIGH, done).settings == pytest.approx(PEAK, abs=0.04)


def test_with_only_failures_proposals_go_elsewhere(runs):
    failures = 0.4 * SCATTER
    proposed = suggest(SQUARE, HIGH, runs(failures, [True] * 15, y=np.zeros(15)), 3).settings
    assert cdist(proposed, failures).min() > 0.2


def test_a_stepped_mixture_with_two_goals_and_a_bound(campaign):
    rules = [
        LinearConstraint(dict.fromkeys("abc", 1), "=", 100),
        LinearConstraint({"a": 1, "b": -1}, ">=", 0),
    ]
    space = DesignSpace([Factor(name, 0, 80, 5) for name in "abc"], rules)

    def blend(x):
        return {"y": 99 - ((x - [50, 30, 20]) ** 2).sum(axis=1) / 50, "z": x[:, 1], "w": x[:, 0]}

    goals = [Goal("y", "maximize", 80, 100), Goal("z", "match", target=30, tolerance=20)]
    bounds = [ResponseBound("w", high=42)]
    done = campaign(space, goals, blend, 4, 4, bounds=bounds)
    assert (done.settings.sum(axis=1) == 100).all() and not (done.settings % 5).any()
    assert optimize(space, goals, done, bounds=bounds).settings.tolist() == [40, 30, 30]


def test_levels_log_held_and_block_factors_with_old_runs_outside(campaign):
    factors = [
        Factor("rate", 1e-5, 1, log=True),
        Factor("gas", levels=("Ar", "He", "Xe"), choices=(0, 1)),
        Factor("held", 2, 2),
        Factor("day", levels=("Mon", "Tue"), choices=(1,), block=True),
    ]

    def process(x):
        return {"y": -((np.log10(x[:, 0]) + 3) ** 2) + 2 * x[:, 1] + x[:, 2] + 50 * x[:, 3]}

    old = [[10, 2, 1, 0], [1e-3, 2, 3, 0], [1e-6, 0, 2, 0]]
    done = campaign(DesignSpace(factors), HIGH, process, 12, start=old)
    assert (done.settings[3:, 2:] == [2, 1]).all()
    best = optimize(DesignSpace(factors), HIGH, done)
    assert best.settings == pytest.approx([1e-3, 1, 2, 1], rel=0.2)
    assert best.predicted["y"].value == pytest.approx(54, abs=0.1)


def test_a_noise_free_grid_is_not_run_twice(campaign):
    grid = DesignSpace([Factor("a", 0, 1, 0.2), Factor("b", 0, 1, 0.2)])
    done = campaign(grid, HIGH, lambda x: {"y": -((x - PEAK) ** 2).sum(axis=1)}, 20)
    assert len(np.unique(done.settings, axis=0)) == 20


def test_thousands_of_runs(runs):
    x = np.random.default_rng(0).random((3000, 2))
    done = runs(x, **hill(x))
    assert SQUARE.feasible(suggest(SQUARE, HIGH, done).settings).all()
    assert optimize(SQUARE, HIGH, done).settings == pytest.approx(PEAK, abs=0.03)


def test_the_seed_and_each_kernelml_setting_count(runs):
    def propose(seed=0, **settings):
        options = StudyOptions(seed, search=SearchSettings(**settings))
        found = suggest(SQUARE, HIGH, runs(SCATTER, **hill(SCATTER)), options=options)
        return found.settings.tolist(), found.search

    usual = propose()
    assert usual == propose() != propose(seed=1)
    assert usual[1].evaluations > 500 and usual[1].stopped == "cycles"
    changes = {"realizations": 2, "cycles": 1, "simulations": 20, "update_volume": 2}
    for name, value in {**changes, "volatility": 0.1, "sampler": "direction"}.items():
        assert propose(**{name: value}) != usual, name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"strategy": "best"}, "no strategy best"),
        ({"strategy": "comax"}, "--disaster"),
        ({"disaster": 1}, "comax"),
        ({"options": StudyOptions(gmstring="L40:9")}, "2 inputs"),
        ({"bounds": [ResponseBound("cost", 0)]}, "cost is no response"),
    ],
)
def test_bad_requests_are_refused_before_the_first_run(runs, arguments, message):
    with pytest.raises(GmblError, match=message):
        suggest(SQUARE, HIGH, runs(np.empty((0, 2)), y=[]), **arguments)
