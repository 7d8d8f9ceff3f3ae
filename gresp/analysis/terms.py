"""Which terms of a second-order polynomial the runs can tell apart."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gresp.space import Space

MOST_TERMS = 2000
# A term that the others explain this closely differs from them only by rounded settings.
_ALIASED = 1e-4
_ENTANGLED = 0.05


@dataclass(frozen=True)
class Term:
    """A product of coded factors (none for the intercept), or the indicator of a level."""

    name: str
    group: str
    axes: tuple[int, ...] = ()
    level: tuple[int, float] | None = None  # a column of the settings, and the level's index


def model_matrix(terms: Sequence[Term], coded: Floats, settings: Floats) -> Floats:
    columns = [
        settings[:, term.level[0]] == term.level[1]
        if term.level
        else coded[:, list(term.axes)].prod(axis=1)
        for term in terms
    ]
    return np.column_stack(columns).astype(float)


def choose_terms(
    space: Space, names: Sequence[str], axes: Sequence[int], coded: Floats, settings: Floats
) -> tuple[list[Term], list[str]]:
    """The richest model in `axes` that can be fitted, and notices of what it lacks.

    Interactions and squares are each taken or left as a whole. Taking some would credit one
    factor with a curvature that may be another's.
    """
    first = [Term("(intercept)", "intercept"), *_level_terms(space, settings)]
    first += [Term(names[i], "linear", (i,)) for i in axes]
    curved = [i for i in axes if len(np.unique(coded[:, i].round(9))) > 2]
    squares = [Term(f"{names[i]}^2", "squares", (i, i)) for i in curved]
    pairs = [
        Term(f"{names[i]}*{names[j]}", "interactions", (i, j))
        for i, j in itertools.combinations(axes, 2)
    ]

    def fits(terms: list[Term]) -> bool:
        if len(terms) > min(len(coded), MOST_TERMS):
            return False
        return _first_aliased(model_matrix(terms, coded, settings), _ALIASED) is None

    if len(first) > len(coded):
        raise GmblError(
            f"Even a linear fit needs {len(first)} runs with a value, and there are {len(coded)}. "
            "Add runs: gresp suggest proposes them."
        )
    linear = model_matrix(first, coded, settings)
    if (aliased := _first_aliased(linear, _ALIASED)) is not None:
        raise GmblError(
            f"In these runs {first[aliased].name} only varies together with other factors, so its "
            "effect cannot be told from theirs. If the factors are parts of a mixture, say so, as "
            'in --subject-to "a + b + c = 1". Otherwise add runs, or --ignore a column.'
        )
    terms = next(
        t for t in (first + pairs + squares, first + squares, first + pairs, first) if fits(t)
    )
    absent = {"interactions": pairs, "squares": squares}
    lacking = [group for group, members in absent.items() if members and members[0] not in terms]
    notices = []
    if (entangled := _first_aliased(linear, _ENTANGLED)) is not None:
        notices.append(
            f"{first[entangled].name} varies almost only together with other factors, so their "
            "effects are uncertain. If they are parts of a mixture, say so with --subject-to."
        )
    if lacking:
        full = len(first) + len(pairs) + len(axes)
        notices.append(
            f"The fit has no {' and no '.join(lacking)}: these {len(coded)} runs cannot tell them "
            f"apart. A full second-order fit takes {full} or more different settings, with each "
            "factor varied over three values, as in a ccd or fill design."
        )
    if straight := [names[i] for i in axes if i not in curved]:
        notices.append(
            f"No curvature is fitted for {', '.join(straight)}: the runs have only two settings."
        )
    return terms, notices


def _level_terms(space: Space, settings: Floats) -> list[Term]:
    """Each level's shift from the first. Blocks come first, as they do in the variance table."""
    return [
        Term(f"{factor.name}={factor.levels[int(level)]}", factor.name, level=(column, level))
        for column, factor in sorted(enumerate(space.factors), key=lambda pair: not pair[1].block)
        if factor.categorical
        for level in np.unique(settings[:, column])[1:]
    ]


def _first_aliased(matrix: Floats, share: float) -> int | None:
    """The first column that the ones before it determine, but for this share of its spread."""
    spread = np.linalg.norm(matrix - matrix.mean(axis=0), axis=0)
    new_part = np.abs(np.diag(np.linalg.qr(matrix, mode="r")))
    aliased = new_part <= share * spread + 1e-12 * np.linalg.norm(matrix, axis=0)
    return int(aliased.argmax()) if aliased.any() else None
