import numpy as np
import pytest

from gmbl.engine.runtime.workers import one_blas_thread
from gresp.acquisition.proposals import suggest
from gresp.surfaces.experiments import Experiments


@pytest.fixture(autouse=True, scope="module")
def _small_matrices_need_no_threads():
    with one_blas_thread():
        yield


def make_runs(settings, failed=None, **responses):
    settings = np.array(settings, float)
    failed = np.zeros(len(settings), bool) if failed is None else np.array(failed)
    values = np.column_stack(list(responses.values())).astype(float)
    values[failed] = np.nan
    return Experiments(settings, values, tuple(responses), failed)


@pytest.fixture
def runs():
    """runs(settings, y=values, ...) as Experiments."""
    return make_runs


@pytest.fixture
def campaign():
    """Follow `suggest` for some rounds. `process(settings)` gives the arguments of `runs`."""

    def follow(space, goals, process, rounds, count=1, start=(), **options):
        settings = np.reshape(start, (-1, len(space.factors)))
        for _ in range(rounds):
            done = make_runs(settings, **process(settings))
            proposed = suggest(space, goals, done, count, **options).settings
            assert space.feasible(proposed).all()
            settings = np.vstack([settings, proposed])
        return make_runs(settings, **process(settings))

    return follow
