"""From a request to runs in the order in which to do them: a first design, or further runs."""

from contextlib import suppress
from dataclasses import replace
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.errors import GmblError
from gresp.analysis.terms import is_mixture
from gresp.designs import KINDS
from gresp.designs.assessment import two_level_part, word_lengths
from gresp.designs.blocking import split
from gresp.designs.optimal import least_runs
from gresp.designs.request import DesignRequest, TooFewRuns
from gresp.space import DesignSpace
from gresp.space.region import distinct


class RunOrder(NamedTuple):
    """Block by block, and in random order within each. The first `mirrored` chosen fold over.

    A split plot goes plot by plot within that, and `plots` numbers them from 0.
    """

    settings: Floats
    blocks: Ints
    mirrored: int = 0
    plots: Ints | None = None


def design(kind: str, request: DesignRequest) -> RunOrder:
    _require_freedom(request.space)
    try:
        settings = feasible_runs(kind, request)
    except TooFewRuns as error:
        raise GmblError(f"{error} Raise --runs, or use --kind {fitting_kind(request)}.") from None
    return _in_blocks(request, settings, dealt=kind == "optimal")


def augment(request: DesignRequest) -> RunOrder:
    """The fold-over of a fraction that needs one, if there is room; and the best other runs."""
    _require_freedom(request.space)
    assert request.runs and request.earlier is not None
    mirrors = _fold_over(request.space, request.earlier)
    total = len(distinct(request.earlier)) + request.runs
    if not 0 < len(mirrors) <= request.runs or completes(request, total):
        return design("optimal", request)
    settings = mirrors
    if spare := request.runs - len(mirrors):
        earlier = np.vstack([request.earlier, mirrors])
        more = replace(request, runs=spare, earlier=earlier, blocks=0)
        settings = np.vstack([mirrors, feasible_runs("optimal", more)])
    return _in_blocks(request, settings, dealt=False)._replace(mirrored=len(mirrors))


def fitting_kind(request: DesignRequest) -> str:
    """The kind that tells most in this many runs."""
    if request.runs and completes(request, request.runs):
        return "optimal"
    for kind in ("dsd", "plackett-burman"):
        with suppress(GmblError):
            feasible_runs(kind, request)
            return kind
    return "fill"


def completes(request: DesignRequest, runs: float) -> bool:
    try:
        return runs >= least_runs(request)
    except GmblError:  # The model is too large for an optimal design.
        return False


def _require_freedom(space: DesignSpace) -> None:
    if not space.dimension:
        raise GmblError("No factor can vary. Give one a range, as in --factor NAME=LO:HI.")


def feasible_runs(kind: str, request: DesignRequest) -> Floats:
    space = request.space
    settings = space.rested(resolve_name(KINDS[kind])(request))
    broken = space.polytope.excess(settings) > space.polytope.tolerance
    others = "fill, mixture" if any(map(is_mixture, space.constraints)) else "fill"
    if broken.any():
        worst = int(broken.sum(axis=0).argmax())
        raise GmblError(
            f"{broken[:, worst].sum()} of the {len(settings)} runs of a {kind} design would break "
            f'"{space.constraints[worst]}". Use --kind {others} or optimal, which keep to it.'
        )
    if (barred := ~space.feasible(settings)).any():
        raise GmblError(
            f"{barred.sum()} of the {len(settings)} runs of a {kind} design would be excluded, or "
            "be no candidates. Use --kind fill or optimal, which keep to those rules."
        )
    return settings


def _fold_over(space: DesignSpace, earlier: Floats) -> Floats:
    """The mirror images that a two-level design of resolution III lacks, if they are feasible."""
    if not len(earlier):
        return earlier
    runs, columns, signs = two_level_part(space, earlier)
    if not signs.size or not any(word_lengths(np.unique(signs, axis=0))[:3]):
        return earlier[:0]
    mirrors = runs.copy()
    mirrors[:, columns] = runs[:, columns].min(axis=0) * (signs > 0)
    mirrors[:, columns] += runs[:, columns].max(axis=0) * (signs < 0)
    blocks = np.array([factor.block for factor in space.factors])
    done, mirrors = (distinct(np.where(blocks, 0, each)) for each in (runs, mirrors))
    mirrors = distinct(np.vstack([done, mirrors]))[len(done) :]
    return mirrors if len(mirrors) and space.feasible(mirrors).all() else earlier[:0]


def _in_blocks(request: DesignRequest, settings: Floats, dealt: bool) -> RunOrder:
    if request.blocks > 1 and 2 * request.blocks > len(settings):
        raise GmblError(
            f"{request.blocks} blocks are too many for {len(settings)} runs, as a run tells "
            "nothing unless its block has another. Lower --blocks, or add runs."
        )
    blocks = request.dealt(len(settings))
    if request.blocks > 1 and not dealt:
        blocks = split(request.space, settings, request.blocks, request.rng)
    order = request.rng.permutation(len(settings))
    order = order[np.argsort(blocks[order], kind="stable")]
    return RunOrder(settings[order], blocks[order])
