import numpy as np
import pytest


@pytest.fixture(autouse=True)
def numpy_unless_busy(monkeypatch):
    monkeypatch.setattr("gmbl.committee.fitted._SMALL_JOB", np.inf)
    monkeypatch.setattr("gmbl.committee.fitted._has_numba", lambda: False)
