import itertools

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def grid():
    """grid(a=levels, ...) has every combination, with the last factor changing fastest."""
    return lambda **levels: pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def ask(gresp):
    """ask(command, runs, options) is the command's JSON, with its notices also as one text."""

    def answer(command, runs, options="--maximize y"):
        runs.to_csv("r.csv", index=False)
        found = gresp.json(f"{command} r.csv {options}")
        terms = {each["term"]: each for each in found.get("coefficients", ())}
        return found | {"said": " ".join(found["notices"]), "terms": terms}

    return answer
