"""Whole plots that no column names.

With `--hard`, they are the runs in a row that keep those factors. Without it, the layout may
suggest them, and then the results must differ between them by more than any fit explains:

    the runs that                                               and what stands for their error
    have one level of a factor in one replicate                 that factor differs by replicate
    stand in a row and keep some factors, as others do later    those that keep the same differ
    stand in a row and keep three factors or more               most high interactions are large
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.text import listed
from gresp.analysis.terms import TermModel, independent, terms_of
from gresp.runs.labels import (
    MOST_GROUPS,
    cells,
    is_constant_within,
    is_labelled,
    next_label,
    only_count,
    stretches,
)
from gresp.runs.problem import Cells, Problem
from gresp.spec import GroupBy
from gresp.surfaces.observations import Observations

_FEWEST_PLOTS, _FEWEST_LEFT = 6, 3  # and those left over to measure their error
_MOST_FACTORS, _MOST_RUNS = 12, 2000
_CHANCE, _CHANCE_IF_UNREPEATED = 0.02, 0.001  # that plots are found where there are none


class Plots(NamedTuple):
    """`kept` are the factors that stay constant. `replicate` is one that only numbers the repeats
    of the whole experiment, and so is a block.
    """

    labels: Ints
    kept: list[str]
    replicate: str | None = None
    is_repeated: bool = True


def plots_of_hard_factors(problem: Problem) -> dict[str, Floats]:
    """The study's groups, completed by what its hard factors imply."""
    runs, names = problem.experiments, problem.hard
    groups = dict(runs.groups)
    if not names or not len(runs):
        return groups
    hard = cells(runs.settings[:, [problem.space.names.index(name) for name in names]])
    outer = [labels for name, labels in _replicates(problem).items() if name not in names]
    plots = stretches(np.column_stack([hard, *outer]))
    if outer and plots.max() > len(plots) / 1.5:  # The rows are in some other order.
        plots = cells(hard, *outer)
    if name := plot_column(problem):
        return groups | {name: np.where(np.isnan(groups[name]), -1.0 - plots, groups[name])}
    return groups | {plots_name(names): plots.astype(float)}


def plot_column(problem: Problem) -> str | None:
    """The first of the study's groups within which its hard factors stay constant."""
    runs = problem.experiments
    hard = runs.settings[:, np.isin(problem.space.names, problem.hard)]
    for name in problem.spec.by_name(GroupBy) if problem.hard else ():
        labels, known = runs.groups[name], ~np.isnan(runs.groups[name])
        if not known.any() or cells(labels[known], hard[known]).max() == cells(labels[known]).max():
            return name
    return None


def new_plots(problem: Problem, count: int, running: Sequence[Cells] = ()) -> list[Cells]:
    """For each of so many further whole plots, its label in their column, if there is one."""
    if not (name := plot_column(problem)):
        return [{}] * count
    used = [*problem.table.column(name).labels(verbatim=True)[1]]
    used += [str(run[name]) for run in running if name in run]
    return [{name: next_label(used, later)} for later in range(count)]


def plots_name(kept: list[str]) -> str:
    return f"whole plots of {listed(kept, 4)}"


def suggested_plots(problem: Problem) -> list[Plots]:
    """By the layout alone."""
    settings, names = problem.experiments.settings, problem.space.names
    if len(names) > _MOST_FACTORS or not 2 * _FEWEST_PLOTS <= len(settings) <= _MOST_RUNS:
        return []
    known = {
        cells(np.nan_to_num(each, nan=-1)).max() for each in problem.experiments.groups.values()
    }
    found: dict[bytes, Plots] = {}
    for plots in _layouts(problem):
        sizes = np.bincount(plots.labels)
        is_even = sizes.max() <= 2 * np.median(sizes) and (sizes > 1).mean() > 0.8
        if is_even and _FEWEST_PLOTS <= len(sizes) <= MOST_GROUPS and len(sizes) - 1 not in known:
            firsts = np.unique(plots.labels, return_index=True)[1]
            found.setdefault(firsts[plots.labels].tobytes(), plots)
    return list(found.values())


def borne_out(
    problem: Problem, suggested: list[Plots], results: list[Observations]
) -> Plots | None:
    """Of those between which some response differs too much, the clearest of the most even."""
    clear = []
    for plots in suggested:
        chance = min(_chance(problem, plots, runs) for runs in results)
        most = _CHANCE if plots.is_repeated else _CHANCE_IF_UNREPEATED
        if chance * len(suggested) * len(results) < most:
            clear.append((np.ptp(np.bincount(plots.labels)) > 1, chance, plots))
    return min(clear, key=lambda each: each[:2])[2] if clear else None


def _replicates(problem: Problem) -> dict[str, Ints]:
    """The block, the groups, and each factor that nobody declared and that only numbers repeats."""
    runs, found = problem.experiments, {}
    for column, factor in enumerate(problem.space.factors):
        values = runs.settings[:, column]
        if factor.block:
            found[factor.name] = cells(values)
        elif problem.spec.factors[factor.name].origin == "runs" and np.ptp(values):
            labels = problem.table.column(factor.name).labels()[1]
            is_counter = only_count(labels) and all(np.bincount(cells(values)) > 3)
            if is_labelled(factor.name, labels) and (is_counter or factor.categorical):
                found[factor.name] = cells(values)
    return found | {name: cells(np.nan_to_num(each, nan=-1)) for name, each in runs.groups.items()}


def _layouts(problem: Problem) -> Iterator[Plots]:
    settings, replicates = problem.experiments.settings, _replicates(problem)
    columns = {
        name: values
        for name, values in zip(problem.space.names, settings.T, strict=True)
        if name not in replicates and np.ptp(values)
    }
    replicate = next((name for name in replicates if name in problem.spec.factors), None)
    if problem.spec.block:
        replicate = None
    for outer in replicates.values() if len(columns) > 1 else ():
        for name, values in columns.items():
            if not is_constant_within(values, outer):
                yield Plots(cells(outer, values), [name], replicate)
    slowest = sorted(columns, key=lambda name: np.count_nonzero(np.diff(columns[name])))
    for count in range(1, len(slowest) + 1):
        kept = np.column_stack([columns[name] for name in slowest[:count]])
        labels = stretches(np.column_stack([kept, *replicates.values()]))
        names = [name for name in columns if is_constant_within(columns[name], labels)]
        kinds = cells(*(columns[name] for name in names)).max()
        if labels[-1] - kinds >= _FEWEST_LEFT:
            yield Plots(labels, names, replicate)
        elif len(names) > 2 and all(len(np.unique(columns[name])) <= 3 for name in names):
            yield Plots(labels, names, replicate, is_repeated=False)


def _chance(problem: Problem, plots: Plots, runs: Observations) -> float:
    """Of the F-test of the plots as fixed effects, beside all that the factors may do."""
    from gresp.analysis.regression import Error, f_test

    rows = np.flatnonzero(~np.isnan(runs.values))
    if len(rows) < 2 * _FEWEST_PLOTS:
        return 1.0
    model = TermModel(problem.space, problem.experiments.settings[rows])
    rows, replicates = rows[model.used], _replicates(problem)
    effects = [e for e in model.effects if replicates.keys().isdisjoint(e.factors)]
    fixed = [*replicates.values()]
    if plots.is_repeated:
        kept = [problem.space.names.index(name) for name in plots.kept]
        fixed.append(cells(problem.experiments.settings[:, kept]))
    if len(terms := terms_of(effects)) > len(rows):
        terms = terms_of(effect for effect in effects if effect.main)
    roots = np.sqrt(runs.weights[rows])[:, None]
    y = roots[:, 0] * (runs.values[rows] - runs.values[rows].mean())
    # A drift would set plots apart too.
    known = [model.matrix(terms), rows[:, None], *(_indicators(labels[rows]) for labels in fixed)]
    higher = [] if plots.is_repeated else model.three_factor_effects()
    higher = [effect for effect in higher if set(effect.factors) <= set(plots.kept)]
    between = [model.matrix(terms_of(higher)), _indicators(plots.labels[rows])]
    chosen, basis = independent(roots * np.hstack([*known, *between]))
    squares = (y @ basis) ** 2
    within, df = float(y @ y - squares.sum()), len(y) - len(chosen)
    squares = np.sort(squares[np.array(chosen) >= sum(part.shape[1] for part in known)])
    if not plots.is_repeated:  # The larger half may be true interactions.
        squares = squares[: (len(squares) + 1) // 2]
    if len(squares) < _FEWEST_LEFT or df < 2 or within <= 1e-12 * (y @ y):
        return 1.0
    return f_test("", len(squares), squares.sum(), Error((within / df) ** 0.5, df)).p


def _indicators(labels: Ints) -> Floats:
    return (labels[:, None] == np.unique(labels)).astype(float)
