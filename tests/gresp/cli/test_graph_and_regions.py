import csv
import io
from pathlib import Path

import numpy as np
import pytest

from tests.kernelml.problems import three_blobs


def write(path, **columns):
    rows = zip(*columns.values(), strict=True)
    Path(path).write_text("\n".join(",".join(map(str, row)) for row in [columns, *rows]) + "\n")


@pytest.fixture
def cloud(gresp):
    """y is high, and the outcome bad, where a > 0.6 and b < 0.5."""
    a, b, noise = np.random.default_rng(0).random((3, 800))
    inside = (a > 0.6) & (b < 0.5)
    write("d.csv", a=a, b=b, y=inside + noise, outcome=np.where(inside, "bad", "fine"), noise=noise)


def edges(region):
    return [edge for span in region["bounds"].values() for edge in span.values()]


def test_graph_draws_runs_and_optimum_in_the_terminal_and_in_a_file(gresp):
    a, b = np.random.default_rng(0).random((2, 15)).round(2)
    write(
        "r.csv", a=a, b=b, y=[*(-((a - 0.5) ** 2) - b)[2:], "fail", ""], cost=[*(a + b)[2:], "", ""]
    )
    text = gresp("graph r.csv --maximize y --minimize cost").stdout
    assert text.count("┌") == 8
    for part in ("★", "x failed", "? pending", "desirability"):
        assert part in text.replace("\xa0", " ")
    assert gresp("graph r.csv --maximize y --ignore cost --out r.svg").stdout == ""
    assert "best so far" in Path("r.svg").read_text()


def test_dense_regions_are_counted_and_their_bounds_hold_their_rows(gresp):
    X = three_blobs(2, 0)[1]
    write("d.csv", name=[f"row {i}" for i in range(900)], a=X[:, 0], b=X[:, 1])
    result = gresp("regions d.csv")
    regions = list(csv.DictReader(io.StringIO(result.stdout)))
    assert len(regions) == 3
    assert "Ignored name" in result.stderr
    for region in regions:
        low, high = ([float(region[f"{c}_{end}"]) for c in "ab"] for end in ("from", "to"))
        assert ((low <= X) & (high >= X)).all(axis=1).sum() == int(region["rows"]) > 200
    (padded,) = gresp.json("regions d.csv --count 1 --pad 10")["regions"]
    assert padded["rows"] > 300


@pytest.mark.parametrize(
    "options",
    ["--target y", "--target outcome=Bad --ignore y", "--target outcome=fine --low --ignore y"],
)
def test_a_target_picks_out_its_region(gresp, cloud, options):
    (region,) = gresp.json(f"regions d.csv --ignore noise {options}")["regions"]
    np.testing.assert_allclose(edges(region), [0.6, 1, 0, 0.5], atol=0.04)
    assert "chance" not in gresp(f"regions d.csv --ignore noise {options}").stderr


def test_regions_of_noise_are_called_chance(gresp, cloud):
    assert "by chance" in gresp("regions d.csv --target noise --ignore y --count 2").stderr


def test_dates_stay_dates_and_a_constant_target_has_no_region(gresp):
    write(
        "d.csv",
        day=[f"2026-03-{day:02}" for day in range(1, 31)],
        y=[0] * 20 + [1] * 10,
        k=[1] * 30,
    )
    (region,) = gresp.json("regions d.csv --target y --ignore k")["regions"]
    assert "2026-03-20" <= edges(region)[0] <= "2026-03-22" < edges(region)[1] == "2026-03-30"
    assert "No region stands out" in gresp("regions d.csv --target k").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target outcome", "--target outcome=LEVEL"),
        ("--target outcome=good", "no level 'good'"),
        ("--target y --ignore y", "both"),
        ("--ignore a --ignore b --ignore y --ignore noise", "0 numeric columns"),
    ],
)
def test_bad_requests_name_the_remedy(gresp, cloud, options, message):
    assert message in gresp.error(f"regions d.csv {options}")


def test_a_region_holds_most_of_its_cluster_in_many_columns(gresp):
    write(
        "d.csv",
        **dict(zip("abcdefgh", np.random.default_rng(0).normal(size=(8, 1000)), strict=True)),
    )
    (region,) = gresp.json("regions d.csv --count 1")["regions"]
    assert 700 < region["rows"] < 900


@pytest.mark.parametrize("options", ["", "--target b"])
def test_a_stray_word_gets_no_advice_about_options_that_regions_lacks(gresp, options):
    write("d.csv", a=range(20), b=[*range(19), "x"])
    error = gresp.error(f"regions d.csv {options}")
    assert "line 21" in error and "--categorical" not in error
