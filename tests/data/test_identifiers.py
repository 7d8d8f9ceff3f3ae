import numpy as np
import pytest

from gmbl.data.identifiers import numbers_the_rows

SHUFFLED = np.random.default_rng(0).permutation(12) + 1.0


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("RunOrder", SHUFFLED),
        ("run no.", SHUFFLED + 100),
        ("#", SHUFFLED),
        ("patientID", 1000.0 * np.arange(40) + 7),
    ],
)
def test_a_name_and_its_values_together_make_an_identifier(name, values):
    assert numbers_the_rows(name, values)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("exposure", SHUFFLED),
        ("growth_time", SHUFFLED),
        ("run_time", SHUFFLED),
        ("ID", np.array([10.0, 16, 25, 32, 40, 50])),
        ("sample", np.array([5.0, 10, 20, 40])),
        ("patient", np.repeat(np.arange(40.0), 2)),
        ("index", SHUFFLED + 0.5),
    ],
)
def test_columns_that_only_look_like_one(name, values):
    assert not numbers_the_rows(name, values)
