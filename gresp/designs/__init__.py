"""First experiments: a plan of runs that is made before there are any results."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gmbl.errors import GmblError

if TYPE_CHECKING:
    import numpy as np

    from gmbl.arrays import Floats
    from gresp.space import Space

MOST_RUNS = 10_000

# Each is a function (space, runs, rng) -> settings, where `runs` is None for its usual number.
# They are given by name, so that listing them loads nothing.
KINDS = {
    "fill": "gresp.space.filling:fill",
    "factorial": "gresp.designs.classical:factorial",
    "ccd": "gresp.designs.classical:central_composite",
    "box-behnken": "gresp.designs.classical:box_behnken",
}


def design(space: Space, kind: str, runs: int | None, rng: np.random.Generator) -> Floats:
    """Feasible settings, in random order."""
    from pkgutil import resolve_name

    if not space.dimension:
        raise GmblError("No factor can vary. Give one a range, as in --factor NAME=LO:HI.")
    settings = space.rested(resolve_name(KINDS[kind])(space, runs, rng))
    broken = space.polytope.excess(settings) > space.polytope.tolerance
    if broken.any():
        worst = int(broken.sum(axis=0).argmax())
        raise GmblError(
            f"{broken[:, worst].sum()} of the {len(settings)} runs of a {kind} design would break "
            f'"{space.constraints[worst]}". Use --kind fill, which keeps to constraints.'
        )
    if (barred := ~space.feasible(settings)).any():
        raise GmblError(
            f"{barred.sum()} of the {len(settings)} runs of a {kind} design would be excluded, or "
            "be no candidates. Use --kind fill, which keeps to those rules."
        )
    return rng.permutation(settings)
