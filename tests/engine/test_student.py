import numpy as np
import pytest
from scipy.special import stdtrit

from gmbl.engine.student import t_multiple


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 0.999, 0.99999])
def test_it_equals_scipys(level):
    freedom = np.array([[1, 1.2, 2], [2.5, 30.7, 9e4]])
    expected = stdtrit(freedom, (1 + level) / 2)
    np.testing.assert_allclose(t_multiple(freedom, level), expected, rtol=1e-8)
    assert t_multiple(2.5, level) == pytest.approx(expected[1, 0], rel=1e-8)


def test_no_freedom_gives_no_multiple():
    assert np.isnan(t_multiple(np.array([0.0, np.nan]), 0.95)).all()
