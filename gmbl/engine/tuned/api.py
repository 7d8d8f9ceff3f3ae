"""Predicting with a committee: whole jobs, split into parts for the workers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.predictor import Fits
from gmbl.engine.rows import FARTHEST, Rows
from gmbl.engine.runtime.workers import parallel_map
from gmbl.engine.tuned import direct
from gmbl.engine.tuned.gradient import slopes
from gmbl.engine.tuned.panel import Panel, discord, is_compiled
from gmbl.engine.tuned.queries import Queries
from gmbl.engine.tuned.spread import multiple, typical_error
from gmbl.model.committee import Committee, Local

_PART = 128  # queries


class _Job(NamedTuple):
    memory: Rows
    committee: Committee
    compiled: bool
    groups: Ints | None
    ordered: bool

    def open(self, part: Queries) -> tuple[Panel, Queries]:
        queries = part._replace(groups=self.groups, ordered=self.ordered)
        return Panel.of(self.memory, self.committee), queries


def predict(
    memory: Rows,
    committee: Committee,
    points: Floats,
    level: float | None,
    gradient: bool,
    outputs: Sequence[slice] | None,
) -> Fits:
    known = _answerable(memory, committee, points)
    # Something is always asked, so that the parts have their shapes.
    queries = Queries(points[known] if known.any() else memory.x[:1])
    parts: dict[str, Floats] = {}
    if level is None:
        (parts["mean"],) = _run(_means, memory, committee, queries, "Predicting")
    else:
        parts["mean"], disagreement, gain = _run(_details, memory, committee, queries, "Predicting")
        columns = [each.start for each in outputs] if outputs else range(memory.y.shape[1])
        margin, deviation = np.full((2, *disagreement.shape), np.nan)
        for column, spread in zip(columns, committee.spreads, strict=False):
            if spread:
                nearby = nearby_errors(memory, committee, queries, spread.average)[:, column]
                typical = typical_error(spread, nearby, disagreement[:, column])
                margin[:, column] = typical * multiple(spread, level)
                deviation[:, column] = typical * multiple(spread, 0.95) / 1.959964
        # An error is the new observation's own noise, plus `gain` times that of the rows.
        own = 1 / np.hypot(1, gain)
        parts |= {"margin": margin, "mean_margin": margin * own * gain, "noise": deviation * own}
    if gradient:
        task, times = _slopes if level is None else _slopes_and_gain, 2 * sum(committee.used)
        parts["slope"], *gains = _run(task, memory, committee, queries, "Gradients", times)
        if level is not None:
            parts["slope_margin"] = gains[0] * (margin * own)[:, None]
    whole = {name: np.full((len(points), *part.shape[1:]), np.nan) for name, part in parts.items()}
    for name, part in parts.items():
        whole[name][known] = part[: known.sum()]
    return Fits(**whole)


def leave_out(
    memory: Rows, committee: Committee, rows: Ints, groups: Ints | None, ordered: bool
) -> Floats:
    if not len(rows):
        return np.empty((0, memory.y.shape[1]))
    queries = Queries(memory.x[rows], rows, groups, ordered)
    return _run(_means, memory, committee, queries, "Leaving rows out")[0]


def neighbors(
    memory: Rows, committee: Committee, points: Floats, count: int
) -> tuple[Ints, Floats, Floats]:
    """By the distance and masses of the leading member that has a local fit, if there is one."""
    rows = np.full((len(points), count), -1)
    distances, masses = np.full((2, len(points), count), np.nan)
    leader = Panel.of(memory, committee).leader
    for query in np.flatnonzero(_answerable(memory, committee, points)):
        if leader and leader.space:
            space, one = leader.space, Queries(points[query, None])
            located = space.locate(one)
            near = space.nearest(located, one, space.local.reach, False)
            _, squares, taper = direct.neighborhood(space.points, located, near)
            mass = np.zeros(len(memory))
            mass[near[near >= 0]] = direct.masses(squares, taper, space.local.fit)[near >= 0]
            offsets = space.points[:-1, : space.size].T - located[:, :-1]
        else:  # every row counts alike, so any distance will do
            used, mass = np.array(committee.used, dtype=bool), np.ones(len(memory))
            offsets = (memory.unit() - memory.to_unit(points[query]))[:, used]
            offsets = np.where(memory.categorical[used], offsets != 0, offsets)
        distance = np.sqrt((offsets**2).sum(axis=1))
        rows[query] = nearest = np.argsort(distance, kind="stable")[:count]
        distances[query], masses[query] = distance[nearest], mass[nearest] / mass.max()
    return rows, distances, masses


def nearby_errors(
    memory: Rows, committee: Committee, queries: Queries, average: Local | None
) -> Floats:
    """A local average of the sizes of the rows' leave-one-out errors, each found when needed."""
    if average is None:
        return np.zeros((len(queries.x), memory.y.shape[1]))
    errors = memory.cached(("errors", committee.members), lambda: np.full(memory.y.shape, np.nan))
    means = []
    for start in range(0, len(queries.x), 100 * _PART):
        part = queries.part(slice(start, start + 100 * _PART))
        near, shares = _run(_nearby, memory, committee, part, None, 1, average)
        needed = np.unique(near[near >= 0])
        needed = needed[np.isnan(errors[needed, 0])]
        errors[needed] = np.abs(
            leave_out(memory, committee, needed, None, False) - memory.y[needed]
        )
        means.append(np.nansum(shares[:, :, None] * errors[near], axis=1))
    return np.concatenate(means)


def _answerable(memory: Rows, committee: Committee, points: Floats) -> Bools:
    with np.errstate(over="ignore", invalid="ignore"):
        unit = memory.to_unit(points)[:, np.array(committee.used, dtype=bool)]
    return np.asarray((abs(unit - 0.5) <= FARTHEST + 0.5).all(axis=1))


def _run(
    task: Callable[..., tuple[Any, ...]],
    memory: Rows,
    committee: Committee,
    queries: Queries,
    label: str | None,
    fits_a_query: int = 1,
    *arguments: Any,
) -> list[Any]:
    count = len(queries.x)
    compiled = is_compiled(memory, committee.members, count * fits_a_query)
    job = _Job(memory, committee, compiled, queries.groups, queries.ordered)
    # Leaving rows out costs a pass over the memory for each part, so the parts grow with it.
    size = _PART if queries.rows is None else max(_PART, min(count // 8, len(memory) // 500))
    bare = queries._replace(groups=None)
    parts = [(bare.part(slice(at, at + size)), *arguments) for at in range(0, count, size)]
    results = parallel_map(task, job, parts, label if len(parts) > 1 else None)
    return [np.concatenate(each) for each in zip(*results, strict=True)]


def _means(job: _Job, task: tuple[Queries]) -> tuple[Floats]:
    panel, queries = job.open(*task)
    return (panel.blend(panel.votes(queries, job.compiled)),)


def _details(job: _Job, task: tuple[Queries]) -> tuple[Floats, Floats, Floats]:
    panel, queries = job.open(*task)
    votes, echo = panel.votes_and_echo(queries, job.compiled)
    return panel.blend(votes), discord(votes, panel.weights), np.sqrt((echo**2).mean(axis=1))


def _nearby(job: _Job, task: tuple[Queries, Local]) -> tuple[Ints, Floats]:
    panel, queries = job.open(task[0])
    return panel.space_for(task[1]).weigh(queries, job.compiled)


def _slopes(job: _Job, task: tuple[Queries]) -> tuple[Floats, ...]:
    return slopes(*job.open(*task), job.committee.used, job.compiled, with_gain=False)[:1]


def _slopes_and_gain(job: _Job, task: tuple[Queries]) -> tuple[Floats, ...]:
    return slopes(*job.open(*task), job.committee.used, job.compiled, with_gain=True)
