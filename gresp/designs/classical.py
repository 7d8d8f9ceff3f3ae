"""The classical designs: patterns of each factor's low (-1), middle (0) and high (1) value.

    factorial    the 2^k corners, or a regular fraction: 2^b corners of b base columns, with each
                 further factor a product of some of those
    ccd          a fraction of resolution V, the 2k face centres, and centre runs
    box-behnken  the corners of two factors at a time with the others at 0, and centre runs

Sources: Box and Wilson (1951); Box and Behnken (1960); Box and Hunter (1961) for fractions.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gresp.designs import MOST_RUNS
from gresp.space import Factor, Space

# (factors, runs or None, copies that will be made) -> an array of -1, 0 and 1
Pattern = Callable[[int, int | None, int], Floats]

_CENTRE_RUNS = 3

# Box and Behnken (1960) vary three factors at a time for six and for seven factors.
_BEHNKEN_TRIPLES = {
    6: [(0, 1, 3), (1, 2, 4), (2, 3, 5), (0, 3, 4), (1, 4, 5), (0, 2, 5)],
    7: [(3, 4, 5), (0, 5, 6), (1, 4, 6), (0, 1, 3), (2, 3, 6), (0, 2, 4), (1, 2, 5)],
}


def factorial(space: Space, runs: int | None, rng: np.random.Generator) -> Floats:
    return laid_out(_factorial, "factorial", space, runs)


def central_composite(space: Space, runs: int | None, rng: np.random.Generator) -> Floats:
    return laid_out(_central_composite, "ccd", space, runs)


def box_behnken(space: Space, runs: int | None, rng: np.random.Generator) -> Floats:
    return laid_out(_box_behnken, "box-behnken", space, runs)


def laid_out(pattern: Pattern, kind: str, space: Space, runs: int | None) -> Floats:
    """The pattern in the factors that have a range, repeated for each combination of levels."""
    ranged = [f for f in space.factors if f.free and not f.choices]
    listed = [f for f in space.factors if f.free and f.choices]
    combinations = math.prod(len(factor.choices) for factor in listed)
    if runs and runs % combinations:
        raise GmblError(
            f"A {kind} design repeats for each of the {combinations} combinations of levels. "
            f"Give --runs a multiple of {combinations}, or use --kind fill."
        )
    coded = pattern(len(ranged), runs and runs // combinations, combinations)
    _check_size(len(coded) * combinations)
    columns = {f.name: _decoded(f, coded[:, i], kind) for i, f in enumerate(ranged)}
    parts = []
    for levels in itertools.product(*(factor.choices for factor in listed)):
        values = columns | dict(zip((factor.name for factor in listed), levels, strict=True))
        parts.append([np.full(len(coded), values.get(f.name, f.low)) for f in space.factors])
    # Tidied without the constraints, which would bend the pattern instead of refusing it.
    return Space(space.factors).tidy(np.hstack(parts).T)


def _decoded(factor: Factor, coded: Floats, kind: str) -> Floats:
    centre = float(factor.snap(factor.from_unit(np.array(0.5))))
    if (coded == 0).any() and centre in (factor.low, factor.top):
        raise GmblError(
            f"This {kind} design needs a middle value of {factor.name}, but its step leaves only "
            f"two. Give it a finer step, or levels: {factor.name}={factor.low:g}|{factor.top:g}."
        )
    return np.choose(coded.astype(int) + 1, [factor.low, centre, factor.top])


def _factorial(factors: int, runs: int | None, repeats: int) -> Floats:
    """All corners, or the largest regular fraction that fits; copies of it, then centre runs."""
    _check_size(runs or 2**factors)
    runs = runs or 2**factors
    base = min(factors, runs.bit_length() - 1)
    _check_runs(runs, 2 ** factors.bit_length(), repeats)
    corners = _best_fraction(factors, base)
    return _with_centre(np.tile(corners, (runs // len(corners), 1)), runs)


def _central_composite(factors: int, runs: int | None, repeats: int) -> Floats:
    """Face-centred, so that no run leaves the bounds. Resolution V keeps all terms apart."""
    _check_factors(factors, 1, "ccd")
    for base in range(1, factors + 1):
        _check_size(2**base)
        if words := _words(factors, base, resolution=5):
            break
    axes = np.eye(factors)
    points = np.vstack([_corners(words, base), axes, -axes])
    _check_runs(runs, len(points) + 1, repeats)
    return _with_centre(points, runs or len(points) + _CENTRE_RUNS)


def _box_behnken(factors: int, runs: int | None, repeats: int) -> Floats:
    _check_factors(factors, 3, "box-behnken")
    _check_size(4 * math.comb(factors, 2))
    edges = []
    for group in _BEHNKEN_TRIPLES.get(factors) or itertools.combinations(range(factors), 2):
        edges.append(_best_fraction(len(group), len(group)) @ np.eye(factors)[list(group)])
    points = np.vstack(edges)
    _check_runs(runs, len(points) + 1, repeats)
    return _with_centre(points, runs or len(points) + _CENTRE_RUNS)


def _best_fraction(factors: int, base: int) -> Floats:
    """2^base corners, of the highest resolution that the greedy choice reaches."""
    found = (_words(factors, base, resolution) for resolution in range(base + 1, 2, -1))
    return _corners(next(filter(None, found), [1] * factors), base)


def _words(factors: int, base: int, resolution: int) -> list[int]:
    """For each factor, the base columns (as bits) whose product it is; [] if too few are left.

    A word is allowed unless it is the product of `resolution` - 2 or fewer earlier words.
    """
    words: list[int] = []
    products = [{0} for _ in range(resolution - 1)]  # products[n]: of at most n words
    for word in [*(1 << bit for bit in range(base)), *range(1, 2**base)]:
        if len(words) < factors and word not in products[-1]:
            words.append(word)
            for size in range(resolution - 2, 0, -1):
                products[size] |= {word ^ product for product in products[size - 1]}
    return words if len(words) == factors else []


def _corners(words: list[int], base: int) -> Floats:
    bits = np.bitwise_count(np.arange(2**base)[:, None] & np.array(words, int))
    return 1.0 - 2.0 * (bits % 2)


def _with_centre(points: Floats, runs: int) -> Floats:
    return np.vstack([points, np.zeros((runs - len(points), points.shape[1]))])


def _check_factors(factors: int, least: int, kind: str) -> None:
    if factors < least:
        raise GmblError(
            f"A {kind} design needs {least} or more factors with a range, and there are "
            f"{factors}. Choose another --kind."
        )


def _check_runs(runs: int | None, least: int, repeats: int) -> None:
    if runs and runs < least:
        raise GmblError(
            f"This design needs at least {least * repeats} runs. Raise --runs, or use --kind fill."
        )


def _check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise GmblError(
            f"This design would have more than the limit of {MOST_RUNS:,} runs. "
            "Use --kind fill, or --kind factorial with --runs for a fraction."
        )
