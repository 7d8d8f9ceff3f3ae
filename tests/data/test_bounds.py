"""The limits that an output's values show, for both tools."""

import numpy as np
import pytest

from gmbl import Dataset, Model
from gmbl.data.bounds import Bounds, possible_values

X = np.arange(40.0)[:, None]
EVEN = np.linspace(20, 90, 40)


@pytest.mark.parametrize(
    ("name", "y", "bounds"),
    [
        ("yield", EVEN, Bounds()),
        ("yield (%)", EVEN, Bounds(0, 100)),
        ("yield (%)", [*EVEN[1:], 101.5], Bounds(0)),
        ("impurity (%)", EVEN / 100, Bounds(0, 100)),
        ("change (%)", EVEN - 50, Bounds()),
        ("of nominal (%)", 2 * EVEN, Bounds()),
        ("y", EVEN.clip(None, 70), Bounds(high=70)),
        ("y", 100 - 50 * np.exp(-X[:, 0] / 5), Bounds(high=100)),
        ("y", 103 - 50 * np.exp(-X[:, 0] / 5), Bounds()),
        ("y", np.exp(-X[:, 0] / 5), Bounds(0)),
    ],
)
def test_limits_rest_on_the_values(name, y, bounds):
    found, notice = possible_values(name, X, np.array(y))
    assert found == bounds and (f"--bounds '{name}=:'" in notice) == (bounds != Bounds())


@pytest.mark.parametrize("repeats", [[99.2, 99.6, 99.4, 99.9, 99.5], [95] * 5])
def test_repeats_of_one_setting_are_no_pile(repeats):
    x, y = np.append(X, [40] * 5)[:, None], np.append(EVEN, repeats)
    assert possible_values("y", x, y) == (Bounds(), "")


def test_stated_limits_overrule_the_values():
    assert possible_values("y (%)", X, EVEN, Bounds()) == (Bounds(), "")
    assert "in 6 of the rows" in possible_values("y", X, EVEN, Bounds(high=80))[1]


def test_a_search_keeps_percentages_to_100(tmp_path):
    path = tmp_path / "d.csv"
    path.write_text("x,y\n" + "".join(f"{x},{20 + 2 * x}%\n" for x in range(30)))
    assert Model.search(Dataset.load(path)).predict([[60]]).values[0, 0] == 100


def test_values_that_only_begin_near_0_seldom_make_it_a_limit():
    tables = np.random.default_rng(0).uniform(0, 200, (100, 80))
    assert sum(possible_values("y", y[:, None], y)[0] != Bounds() for y in tables) <= 5
