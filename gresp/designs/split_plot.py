"""Split plots: the hard factors are set once for a whole plot, and the others vary within it.

    optimal, fill   the plots are planned first, as a design in the hard factors alone, and then the
                    runs within them
    other kinds     the runs with the same hard factors are parted into plots, or else repeated

Source: Trinca and Gilmour (2001), who plan a stratum at a time.
"""

import math
from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.text import count, listed
from gmbl.errors import GmblError
from gresp.designs import MOST_PLOTS
from gresp.designs.blocking import split
from gresp.designs.optimal import SPARE_RUNS, best_among, least_runs, pool_of, within_plots
from gresp.designs.plan import RunOrder, completes, feasible_runs
from gresp.designs.request import DesignRequest, TooFewRuns, check_size
from gresp.runs.labels import cells, stretches
from gresp.space import DesignSpace
from gresp.space.filling import fill, spread
from gresp.space.region import distinct

_SPARE_PLOTS, _GRID = 3, 20
_USUAL_SIZE = 4  # runs in a further plot


def split_plot(kind: str | None, request: DesignRequest) -> RunOrder:
    """With no `kind` it is optimal, if the runs and the plots are enough for that."""
    space, hard = request.space, np.isin(request.space.names, request.hard)
    if not (space.free & hard).any():
        raise GmblError(
            f"--hard {request.hard[0]}: that factor is held. Give it a range or levels."
        )
    if not space.holding(request.hard, space.sample(1, request.rng)[0]).free.any():
        raise GmblError("A split plot needs a factor that is easy to change. Drop a --hard.")
    try:
        if kind in (None, "optimal", "fill"):
            settings, plots = _by_stratum(kind, replace(request, blocks=1))
        else:
            settings, plots = _parted(kind, request)
    except TooFewRuns as error:
        raise GmblError(f"{error} Raise --runs, or use --kind fill.") from None
    return _in_order(request, settings, plots)


def _by_stratum(kind: str | None, request: DesignRequest) -> tuple[Floats, Ints]:
    space, rng = request.space, request.rng
    hard = np.isin(space.names, request.hard)
    pool = _on_a_grid(space, pool_of(space, rng))
    earlier = pool[:0] if request.earlier is None else request.earlier
    firsts = np.unique(stretches(earlier[:, hard]), return_index=True)[1]
    of_wholes = replace(request, space=_of_hard_factors(request), earlier=earlier[firsts][:, hard])
    least = least_runs(of_wholes)
    number = request.plots or _usual_plots(least, request)
    fits = number >= least and completes(request, request.runs or math.inf)
    if kind == "optimal" and number < least and not len(earlier):
        raise GmblError(
            f"The second-order model needs at least {least} whole plots. Raise --plots, or use "
            "--kind factorial or fill."
        )
    if is_optimal := kind == "optimal" or (kind is None and (fits or len(earlier))):
        chosen = best_among(distinct(pool[:, hard]), replace(of_wholes, runs=number))
        within = least_runs(request) - least + SPARE_RUNS
    else:
        chosen = spread(of_wholes.space, pool[:, hard], number, earlier[firsts][:, hard])
        within = 3 * space.dimension
    wholes = pool[[np.abs(pool[:, hard] - row).sum(axis=1).argmin() for row in chosen]]
    runs = request.runs or number * (1 + math.ceil(within / number))
    _check_sizes(runs, number)
    plots = np.arange(runs) % number
    if is_optimal:
        return within_plots(replace(request, runs=runs), wholes, plots), plots
    settings = earlier
    for whole, size in zip(wholes, np.bincount(plots).tolist(), strict=True):
        more = fill(space.holding(request.hard, whole), size, rng, settings)
        settings = np.vstack([settings, more])
    return settings[len(earlier) :], np.sort(plots)


def _on_a_grid(space: DesignSpace, settings: Floats) -> Floats:
    """Nobody wants to set 174.96 for one plot and 175 for the next."""
    rounded = space.from_unit(np.round(space.to_unit(settings) * _GRID) / _GRID)
    rounded, found = space.repair(np.where(space.categorical, settings, rounded))
    return space.tidy(np.where(found[:, None], rounded, settings))


def _of_hard_factors(request: DesignRequest) -> DesignSpace:
    space = request.space
    rules = [rule for rule in space.constraints if set(rule.weights) <= set(request.hard)]
    return DesignSpace([f for f in space.factors if f.name in request.hard], rules)


def _usual_plots(terms: int, request: DesignRequest) -> int:
    if request.runs and request.earlier is not None:
        return max(request.runs // _USUAL_SIZE, 1)
    return min(terms + _SPARE_PLOTS, max(request.runs // 2, 1) if request.runs else MOST_PLOTS)


def _parted(kind: str, request: DesignRequest) -> tuple[Floats, Ints]:
    settings = feasible_runs(kind, replace(request, blocks=1))
    kinds = cells(settings[:, np.isin(request.space.names, request.hard)])
    sizes = np.bincount(kinds)
    usual = (
        2 * len(sizes)
        if kind == "factorial" and not request.runs
        else np.clip(sizes // 2, 1, 2).sum()
    )
    number = request.plots or int(usual)
    if number < len(sizes):
        raise GmblError(
            f"A {kind} design has {len(sizes)} settings of {listed(request.hard)}, and each needs "
            "a whole plot. Raise --plots, or use --kind optimal."
        )
    copies, rest = divmod(number, len(sizes))
    if kind == "factorial" and not (request.runs or rest):  # Each plot has all the corners.
        _check_sizes(copies * len(settings), number)
        plots = kinds + len(sizes) * np.arange(copies)[:, None]
        return np.tile(settings, (copies, 1)), plots.ravel()
    _check_sizes(len(settings), number)
    shares, plots = np.ones(len(sizes), int), np.zeros(len(settings), int)
    for _ in range(number - len(sizes)):
        shares[(sizes / (shares + 1)).argmax()] += 1
    for place, share in enumerate(shares.tolist()):
        rows = kinds == place
        parts = np.arange(sizes[place]) % share
        if share > 1 and len(distinct(settings[rows])) > 1:
            parts = split(request.space, settings[rows], share, request.rng)
        plots[rows] = shares[:place].sum() + parts
    return settings, plots


def _check_sizes(runs: int, plots: int) -> None:
    check_size(runs)
    if plots >= runs:
        raise GmblError(
            f"{count(plots, 'whole plot')} need more than {count(runs, 'run')}, or nothing would "
            "vary within them. Lower --plots, or add runs."
        )


def _in_order(request: DesignRequest, settings: Floats, plots: Ints) -> RunOrder:
    """Plots with the same hard factors go to different blocks."""
    rng, firsts = request.rng, np.unique(plots, return_index=True)[1]
    if request.blocks > 1 and 2 * request.blocks > len(firsts):
        raise GmblError(
            f"{request.blocks} blocks are too many for {count(len(firsts), 'whole plot')}, as a "
            "plot tells little unless its block has another. Lower --blocks, or raise --plots."
        )
    kinds = cells(settings[firsts][:, np.isin(request.space.names, request.hard)])
    blocks = request.dealt(len(firsts))[np.argsort(np.argsort(kinds, kind="stable"))][plots]
    places = rng.permutation(len(firsts))[plots]
    order = np.lexsort([rng.permutation(len(plots)), places, blocks])
    return RunOrder(settings[order], blocks[order], plots=stretches(plots[order, None]))
