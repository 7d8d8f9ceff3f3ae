"""The shipped datafiles, and public ones as they are downloaded."""

import runpy

import numpy as np
import pytest

from gmbl.data.dataset import Dataset


@pytest.mark.parametrize(
    ("name", "x", "y"),
    [
        ("penguins.csv", (333, 7), 1),
        ("garden.mbl", (120, 3), 2),
        ("arm.mbl", (500, 6), 1),
        ("sparse.mbl", (400, 8), 1),
    ],
)
def test_shipped_files(datafiles, name, x, y):
    data = Dataset.load(datafiles / name)
    assert (data.x.shape, data.y.shape[1]) == (x, y)


def test_the_script_writes_the_synthetic_files(datafiles, tmp_path):
    runpy.run_path(str(datafiles / "generate.py"))["main"](tmp_path)
    for shipped in datafiles.glob("*.mbl"):
        assert (tmp_path / shipped.name).read_text() == shipped.read_text()


@pytest.mark.parametrize(
    ("published", "target", "clean", "notices"),
    [
        ("winequality-red.csv", [], "wine_red.csv", []),
        ("airfoil_self_noise.dat", [], "airfoil.csv", []),
        ("yacht.txt", [], "yacht.csv", []),
        ("ethanol.csv", ["NOx"], "ethanol.csv", ["Ignored rownames"]),
        ("auto-mpg.data", ["1"], "auto_mpg.csv", ["Ignored x9", "Left out 6 rows"]),
    ],
)
def test_published_files_equal_their_clean_copies(
    reference_data, published, target, clean, notices
):
    data = Dataset.load(reference_data / "as-published" / published, target=target)
    expected = np.loadtxt(reference_data / clean, delimiter=",", skiprows=1)
    assert np.array_equal(np.hstack([data.x, data.y]), expected)
    assert all(map(str.startswith, data.notices, notices)) and len(data.notices) == len(notices)
