"""The classical designs: patterns of each factor's low (-1), middle (0) and high (1) value.

    factorial    the 2^k corners, or a regular fraction of them
    ccd          a fraction of resolution V, the 2k face centres, and centre runs
    box-behnken  the corners of two factors at a time with the others at 0, and centre runs

Sources: Box and Wilson (1951); Box and Behnken (1960).
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gresp.designs.fractions import fraction, has_resolution_five
from gresp.designs.request import DesignRequest, TooFewRuns, check_size
from gresp.space import DesignSpace, Factor

_CENTRE_RUNS = 3

# Box and Behnken (1960) vary three factors at a time for six and for seven factors.
_BEHNKEN_TRIPLES = {
    6: [(0, 1, 3), (1, 2, 4), (2, 3, 5), (0, 3, 4), (1, 4, 5), (0, 2, 5)],
    7: [(3, 4, 5), (0, 5, 6), (1, 4, 6), (0, 1, 3), (2, 3, 6), (0, 2, 4), (1, 2, 5)],
}


class Arrangement:
    """Some factors are the columns of a pattern, which repeats for each combination of the others.

    `runs` is how many the pattern is asked to have.
    """

    def __init__(
        self, request: DesignRequest, kind: str, columns: Sequence[Factor], least: int
    ) -> None:
        self.space, self.kind, self.columns = request.space, kind, columns
        if len(columns) < least:
            raise GmblError(
                f"A {kind} design needs {least} or more factors with a range, and there are "
                f"{len(columns)}. Choose another --kind."
            )
        self._others = [f for f in self.space.factors if f.free and f not in columns]
        self._repeats = math.prod(len(factor.choices) for factor in self._others)
        if request.runs and request.runs % self._repeats:
            raise GmblError(
                f"A {kind} design repeats for each of the {self._repeats} combinations of levels. "
                f"Give --runs a multiple of {self._repeats}, or use --kind optimal."
            )
        self.runs = request.runs and request.runs // self._repeats

    def require(self, runs: int) -> None:
        check_size(runs * self._repeats)
        if self.runs and self.runs < runs:
            raise TooFewRuns(runs * self._repeats)

    def settings(self, pattern: Floats, centre_runs: int = 0) -> Floats:
        """The pattern with centre runs: as many as were asked for, or else this many."""
        runs = self.runs or len(pattern) + centre_runs
        check_size(runs * self._repeats)
        if runs > len(pattern) and self.columns and all(f.count == 2 for f in self.columns):
            raise GmblError(
                f"This {self.kind} design has {len(pattern) * self._repeats} runs, and no factor "
                "has a middle value for centre runs. Give --runs that number, or --kind optimal."
            )
        coded = np.vstack([pattern, np.zeros((runs - len(pattern), len(self.columns)))])
        columns = {f.name: _decoded(f, coded[:, i]) for i, f in enumerate(self.columns)}
        parts = []
        for levels in itertools.product(*(factor.choices for factor in self._others)):
            values = columns | dict(zip((f.name for f in self._others), levels, strict=True))
            parts.append([np.full(runs, values.get(f.name, f.low)) for f in self.space.factors])
        # Tidied without the constraints, which would bend the pattern instead of refusing it.
        return DesignSpace(self.space.factors).tidy(np.hstack(parts).T)


def _decoded(factor: Factor, coded: Floats) -> Floats:
    """A factor of two values has no middle, and takes them in turn there."""
    if factor.count == 2:
        coded = np.where(coded == 0, np.cumsum(coded == 0) % 2 * 2 - 1, coded)
        return np.where(coded < 0, factor.low, factor.top)
    centre = factor.snap(factor.from_unit(np.array(0.5)))
    if factor.discrete:  # On a log scale, the step nearest to the middle may be an end.
        centre = centre.clip(*factor.beside(np.array([factor.low, factor.top]), np.array([1, -1])))
    return np.choose(coded.astype(int) + 1, [factor.low, float(centre), factor.top])


def factorial(request: DesignRequest) -> Floats:
    """All corners, or the largest regular fraction that fits; copies of it, then centre runs."""
    free = [factor for factor in request.space.factors if factor.free]
    whole = math.prod(len(factor.choices) or 2 for factor in free)
    cut = bool(request.runs and request.runs < whole)
    columns = [f for f in free if not f.choices or (cut and f.count == 2)]
    layout = Arrangement(request, "factorial", columns, least=0)
    layout.require(2 ** len(columns).bit_length() if layout.runs else 2 ** len(columns))
    runs = layout.runs or 2 ** len(columns)
    corners = fraction(len(columns), min(len(columns), runs.bit_length() - 1))
    return layout.settings(np.tile(corners, (runs // len(corners), 1)))


def central_composite(request: DesignRequest) -> Floats:
    """Face-centred, so that no run leaves the bounds. Resolution V keeps all terms apart."""
    layout = _three_level_layout(request, "ccd", least=1)
    factors = len(layout.columns)
    for base in range(1, factors + 1):
        check_size(2**base)
        if has_resolution_five(factors, base):
            break
    points = np.vstack([fraction(factors, base), np.eye(factors), -np.eye(factors)])
    layout.require(len(points) + 1)
    return layout.settings(points, _CENTRE_RUNS)


def box_behnken(request: DesignRequest) -> Floats:
    layout = _three_level_layout(request, "box-behnken", least=3)
    factors = len(layout.columns)
    check_size(4 * math.comb(factors, 2))
    groups = _BEHNKEN_TRIPLES.get(factors) or itertools.combinations(range(factors), 2)
    axes = np.eye(factors)
    points = np.vstack([fraction(len(group), len(group)) @ axes[list(group)] for group in groups])
    layout.require(len(points) + 1)
    return layout.settings(points, _CENTRE_RUNS)


def _three_level_layout(request: DesignRequest, kind: str, least: int) -> Arrangement:
    ranged = [factor for factor in request.space.factors if factor.free and not factor.choices]
    for factor in ranged:
        if factor.count == 2:
            raise GmblError(
                f"This {kind} design needs a middle value of {factor.name}, but its step leaves "
                f"only two. Give it a finer step, or levels: {factor.name}={factor.low:g}|"
                f"{factor.top:g}."
            )
    return Arrangement(request, kind, ranged, least)
