"""Which tables are taken for groups or series, and which only look like them."""

import numpy as np
import pandas as pd
import pytest

from gmbl.engine.rows import Rows
from gmbl.search.structure.evidence import Evidence
from gmbl.search.structure.groups import find_groups
from gmbl.search.structure.series import find_series, follow_the_file
from tests.structure.tables import dataset, growth, patients, stores, walk

MONTHS = np.array("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split())  # noqa: SIM905


def evidence_of(table):
    memory = Rows.of(dataset(table))
    return Evidence(memory, list(range(len(memory.inputs))))


def noticed(table):
    """The names of the group's columns and of the time's, and the seasons."""
    evidence = evidence_of(table)
    if not (layout := find_series(evidence) or find_groups(evidence)):
        return None
    time = layout.timeline.inputs if layout.timeline else ()
    return list(table.columns[list(layout.group)]), list(table.columns[list(time)]), layout.seasons


@pytest.mark.parametrize(
    "label",
    [
        "P{:03}".format,
        int,
        lambda n: 7919 * n % 1000,
        lambda n: "ab" + chr(97 + n % 26) * (1 + n // 26),
    ],
)
def test_patients_by_code_number_or_name(label):
    assert noticed(patients(0, label=label)) == (["patient"], [], ())


def test_repeated_measures_are_groups_and_no_series():
    assert noticed(growth(0)) == (["animal"], [], ())


def test_a_name_tips_the_balance_for_units_that_were_ranked():
    table = growth(0, count=6)
    ranks = table.groupby("animal").weight.transform("mean").rank(method="dense")
    table = table.assign(animal=ranks.astype(int), weight=table.weight + 9 * ranks)
    assert noticed(table) == (["animal"], [], ())
    assert noticed(table.rename(columns={"animal": "dose"})) is None


def test_patients_that_do_not_differ_are_no_groups():
    assert noticed(patients(0, between=0.0)) is None


def in_other_columns(form):
    table = stores(0)
    year, month = table.month.dt.year, table.month.dt.month
    times = {
        "date": {"when": table.month},
        "last days": {"when": table.month + pd.offsets.MonthEnd()},
        "fractions": {"when": (year + (month - 1) / 12).round(3)},
        "packed": {"when": 100 * year + month},
        "two": {"year": year, "month": month},
        "names": {"year": year, "month": MONTHS[month - 1]},
        "count": {"when": 12 * (year - 2020) + month},
    }[form]
    return pd.DataFrame({"store": table.store, **times, "sales": table.sales}), list(times)


@pytest.mark.parametrize(
    "form", ["date", "last days", "fractions", "packed", "two", "names", "count"]
)
def test_months_in_any_form_and_order_and_with_gaps(form):
    table, time = in_other_columns(form)
    assert noticed(table.sample(frac=0.9, random_state=0)) == (["store"], time, (12.0,))
    evidence = evidence_of(table)
    timeline, x = find_series(evidence).timeline, evidence.x.copy()
    later = timeline.periods(x) + 7
    x[:, timeline.inputs] = timeline.fields(later, evidence.memory.inputs)
    np.testing.assert_allclose(timeline.periods(x), later, atol=1e-6)


@pytest.mark.parametrize(("spelling", "season"), [("%Y Q%q", 4), ("%YQ%q", 4), ("%Y %b", 12)])
def test_periods_as_text(spelling, season):
    periods = pd.period_range("1990", periods=60, freq="Q" if season == 4 else "M")
    table = walk(0, 60).assign(date=periods.strftime(spelling))
    assert noticed(table) == ([], ["date"], (season,))


def test_days_in_three_columns():
    table = walk(0, 400)
    parts = {"year": table.date.dt.year, "month": table.date.dt.month, "day": table.date.dt.day}
    evidence = evidence_of(pd.DataFrame(parts | {"price": table.price}))
    timeline = find_series(evidence).timeline
    periods = timeline.periods(evidence.x)
    assert set(np.diff(periods)) == {1.0}
    np.testing.assert_array_equal(timeline.fields(periods, evidence.memory.inputs), evidence.x)


def test_two_columns_may_tell_series_apart():
    table = stores(0, 6)
    number = table.pop("store").factorize()[0]
    table.insert(0, "product", np.array(["tea", "jam", "oil"])[number % 3])
    table.insert(0, "shop", np.array(["north", "south"])[number // 3])
    assert noticed(table) == (["shop", "product"], ["month"], (12.0,))


def test_four_firms_are_not_the_quarters_of_their_years():
    firm, year = np.divmod(np.arange(80), 20)
    y = 50 * firm + np.random.default_rng(0).normal(size=(4, 20)).cumsum(1).ravel()
    table = pd.DataFrame({"firm": firm + 1, "year": 1990 + year, "y": y})
    assert noticed(table) == (["firm"], ["year"], ())


def look_alikes():
    random = np.random.default_rng(0)
    x, noise, steps = random.random(240), random.normal(0, 0.3, 240), np.arange(240)
    level, effects = steps % 12, random.normal(0, 3, 12)
    dates = np.datetime64("2020-01-01") + steps
    columns = {
        "a category": ({"month": MONTHS[level], "x": x}, effects[level] + x),
        "treatments with codes": (
            {"mix": np.char.add("T", level.astype(str)), "x": x},
            effects[level],
        ),
        "a category in a factorial": (
            {"month": MONTHS[level], "dose": steps // 12},
            effects[level],
        ),
        "a spectrum": ({"nm": 1700 + steps}, 3 * np.sin(steps / 25)),
        "a designed factor": ({"temp": 20 + 5 * level, "run": steps // 12}, np.sin(level / 3)),
        "an age": ({"age": random.integers(20, 60, 240), "x": x}, 3 * x),
        "a date of no account": ({"date": dates, "x": x}, 3 * x),
        "the year of making": ({"year": 1990 + level, "x": x}, level + x),
        "a curve on a grid": ({"step": steps}, 3 * np.sin(steps / 15)),
        "a peak on a grid": ({"step": steps}, 9 / (1 + ((steps - 90) / 6) ** 2)),
        "sorted by an input": ({"x": np.sort(x)}, 3 * np.sin(9 * np.sort(x))),
    }
    tables = {name: pd.DataFrame(x | {"y": y + noise}) for name, (x, y) in columns.items()}
    return tables | {"sorted by the output": tables["an age"].sort_values("y")}


@pytest.mark.parametrize("name", look_alikes())
def test_ordinary_tables_are_left_alone(name):
    assert noticed(table := look_alikes()[name]) is None
    assert not follow_the_file(evidence_of(table))


def test_a_log_with_no_time_is_pointed_out():
    table = walk(0, 300).assign(date=np.random.default_rng(1).random(300))
    assert noticed(table) is None and follow_the_file(evidence_of(table))


def test_a_number_with_a_histogram_names_no_units():
    """Bookings of one party share their days of notice, which is a measure all the same."""
    random = np.random.default_rng(0)
    days, x = random.geometric(0.04, 3000).clip(max=70), random.random(3000)
    y = random.normal(0, 1, 71)[days] + x + random.normal(0, 1, 3000)
    assert noticed(pd.DataFrame({"days": days, "x": x, "y": y})) is None
    labels = random.permutation(71)[days]
    assert noticed(pd.DataFrame({"days": labels, "x": x, "y": y})) == (["days"], [], ())


@pytest.mark.parametrize("seed", range(3))
def test_settings_that_recur_are_no_groups(seed):
    random = np.random.default_rng(seed)
    settings, own = random.integers(0, 30, (150, 4)), random.normal(size=150)
    rows = random.integers(0, 150, 350)
    table = pd.DataFrame(settings[rows], columns=list("abcd"))
    assert noticed(table.assign(y=own[rows] + random.normal(0, 0.1, 350))) is None
