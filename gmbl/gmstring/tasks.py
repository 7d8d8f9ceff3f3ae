"""The compiled path, for large jobs. Importing it loads numba.

Queries are put in tree order and cut into tasks for the workers. A task is swept where that pays,
walked for the rest, and solved.

Many rows at one point would each have to read all the others. But they differ only in the row
(w, y) that they leave out, and removing one row from a least-squares fit is a rank-one change:

    prediction = (N - w y) / (D - w),  with the same N and D for all of them

So two of them are solved, and the others follow.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.schema import Input
from gmbl.engine.kdtree.build import LEAF, GrowingTree, Metric, build_tree, make_metric
from gmbl.engine.kdtree.query import NO_EXCLUSION, NOBODY, exclusion_in, nearest_rows
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.jit import compile_ahead
from gmbl.engine.runtime.threads import short_slices
from gmbl.engine.runtime.workers import parallel_map, with_rows
from gmbl.gmstring.cost import compiled_cost
from gmbl.gmstring.local_fit import Estimates, Moments, solve_moments
from gmbl.gmstring.node_moments import node_moments
from gmbl.gmstring.plan import Job, Plan, Queries, linear_terms, make_plan
from gmbl.gmstring.sums import Batch, MassRule, TreeRows, solve
from gmbl.gmstring.sweep import CELL_QUERIES, features_for, grid_boxes, sweep
from gmbl.gmstring.syntax import Gmstring
from gmbl.gmstring.walk import walk

# In nominal seconds.
_A_TASK = 0.03
_WORTH_A_PROGRESS_BAR = 1.0

_SUMS_A_TASK = 250_000
_CELLS_AT_ONCE = 100_000


def fit_compiled(job: Job, queries: Queries) -> list[Floats]:
    """What `fit_in_numpy` gives."""
    index = _index_for(job, len(queries))
    if index.has_repeats and not job.estimates and not (job.exclusion and job.exclusion.ordered):
        return [_means_of_repeats(job, queries, lambda some: _in_tasks(job, index, some)[0])]
    return _in_tasks(job, index, queries)


def nearest_compiled(job: Job, points: Floats, count: int) -> tuple[Ints, Floats]:
    """Rows and squared distances, nearest first."""
    return nearest_rows(_index_for(job, len(points)).growing, points, count, _metric(job.plan))


def compile_kernels() -> None:
    """Compile the exact mode's kernels side by side, for a caller that will need them all."""
    x = np.linspace(0, 1, 300)[:, None]

    def job(text: str) -> Job:
        memory = Rows(x[:9], x[:9], [Input("x", high=1.0)])
        return Job(memory, make_plan(memory, Gmstring.parse(text)))

    linear = job("L01:9")
    compile_ahead(
        lambda: _do_task(job("A80:9"), x),
        lambda: _do_task(job("A01:9"), x),
        lambda: solve(linear.plan, _new_batch(linear, _index_for(linear), x)),
        lambda: GrowingTree(x),
    )


class _Index:
    """A kd-tree over the columns that a plan uses, with the outputs and weights in its order."""

    def __init__(self, memory: Rows, plan: Plan, growing: GrowingTree | None = None) -> None:
        if growing is None:
            whole = len(plan.columns) == memory.x.shape[1]
            points = memory.x if whole else memory.x[:, plan.columns]
            growing = GrowingTree(points, _shaping_metric(memory, plan))
        self.growing, tree = growing, growing.tree
        outputs = memory.y.shape[1]
        self.outputs: Floats = np.empty((outputs, len(memory)))
        for block in short_slices(0, len(memory), 1 + _CELLS_AT_ONCE // outputs):
            self.outputs[:, block] = memory.y[tree.order[block]].T
        self.unit_weight = unit = memory.median_weight()
        self.weights = np.empty(0) if memory.weight is None else memory.weight[tree.order] / unit
        sample = np.sort(self.outputs[:, :: len(memory) // 100 + 1])
        self.typical_y = sample[:, sample.shape[1] // 2].copy()
        is_point = (tree.low == tree.high)[:, plan.scales > 0].all(axis=1)
        self.has_repeats = bool((is_point & (tree.left != LEAF)).any())
        self._lock = threading.Lock()

    def caught_up(self, memory: Rows, plan: Plan, queries: int) -> "_Index":
        """This index with the rows added since, or a new one if that serves the queries better."""
        if len(memory) == self.growing.built:
            return self
        with self._lock:
            new = slice(len(self.growing), len(memory))
            points, metric = memory.x[new, plan.columns], _shaping_metric(memory, plan)
            if (growing := self.growing.grown(points, queries, metric)) is not self.growing:
                return _Index(memory, plan, growing)
            if spare := growing.tree.points.shape[1] - self.outputs.shape[1]:
                self.outputs = np.pad(self.outputs, ((0, 0), (0, spare)))
                self.weights = np.pad(self.weights, (0, 0 if memory.weight is None else spare))
            self.outputs[:, new] = memory.y[new].T
            if memory.weight is not None:
                self.weights[new] = memory.weight[new] / self.unit_weight
        return self


def _index_for(job: Job, queries: int = 0) -> _Index:
    memory, plan = job.memory, job.plan
    key = ("index", plan.columns.tobytes(), _split_scales(memory, plan).tobytes())
    slot = memory.cached(key, lambda: [_Index(memory, plan)], lasting=True)
    slot[0] = index = slot[0].caught_up(memory, plan, queries)
    return index


def _metric(plan: Plan) -> Metric:
    return make_metric(plan.scales * plan.per_unit, plan.categorical)


def _shaping_metric(memory: Rows, plan: Plan) -> Metric:
    return make_metric(_split_scales(memory, plan) * plan.per_unit, plan.categorical)


def _split_scales(memory: Rows, plan: Plan) -> Floats:
    """Rough scales to shape the tree by, so that a search's similar models share one."""
    counts = plan.scales > 0
    if len(memory) <= 2000:
        return counts.astype(np.float64)
    steps = np.log2(np.where(counts, plan.scales, 1) / plan.scales.max()) / 2
    return np.where(counts, 4.0 ** np.ceil(steps), 0)


def _in_tasks(job: Job, index: _Index, queries: Queries) -> list[Floats]:
    if len(queries) == 1:
        return list(parallel_map(_do_task, job, [queries])[0])
    order = _near_ones_together(job, index.growing, queries)
    seconds = compiled_cost(job.memory, job.plan.gmstring).query
    step = max(int(_A_TASK / seconds), min(CELL_QUERIES, len(queries) // 8))
    step = max(1, min(step, _SUMS_A_TASK // math.prod(job.shape)))
    parts = [slice(at, at + step) for at in range(0, len(order), step)]
    label = "Predicting" if seconds * len(queries) > _WORTH_A_PROGRESS_BAR else None
    queries = queries[order]
    done = parallel_map(_do_task, job, [queries[part] for part in parts], label)
    results = [np.empty((len(queries), *first.shape[1:])) for first in done[0]]
    for part, pieces in zip(parts, done, strict=True):
        for result, piece in zip(results, pieces, strict=True):
            result[order[part]] = piece
    return results


def _near_ones_together(job: Job, growing: GrowingTree, queries: Queries) -> Ints:
    if job.exclusion is None:
        few = len(queries) <= CELL_QUERIES
        return np.arange(len(queries)) if few else build_tree(queries, _metric(job.plan)).order
    if len(queries) == len(growing) and (np.diff(queries) == 1).all():
        return growing.tree.order
    return with_rows(len(queries), growing.positions(queries).argsort, -1, "stable")


def _do_task(job: Job, queries: Queries) -> tuple[Floats, ...]:
    plan, index, metric = job.plan, _index_for(job), _metric(job.plan)
    growing, tree = index.growing, index.growing.tree
    rows = TreeRows(tree.points, index.outputs, index.weights, plan.basis, plan.per_unit)
    exclusion = NO_EXCLUSION if job.exclusion is None else exclusion_in(growing, job.exclusion)
    rule = MassRule(plan.decay, plan.width, plan.neighbors, plan.rounding)
    batch = _new_batch(job, index, queries)

    if plan.decay < math.inf and (features := features_for(plan.basis, job.shape[2])):
        sweep_with = partial(sweep, tree, metric, exclusion, rows, rule, features)
        moments = node_moments(job, growing, rows, metric, index.typical_y)
        if moments is None:
            sweep_with(None, _own_boxes(batch.points), batch)
        else:
            boxes = grid_boxes(plan, job.memory.low[plan.columns], batch.points)
            with _part(batch, by_cell := np.lexsort(boxes[:, 0].T)) as part:
                sweep_with(moments, boxes[by_cell], part)
            if not batch.swept.all():
                with _part(batch, np.flatnonzero(~batch.swept)) as part:
                    sweep_with(None, _own_boxes(part.points), part)
    walk(tree, metric, exclusion, rows, rule, batch)

    means, shaky = solve(plan, batch._replace(sums=batch.sums.copy()) if job.estimates else batch)
    if plan.tree_mode == "S" and (shaky := shaky & batch.swept).any():
        # A walk measures from the nearest row, which keeps more digits than a cell's origin.
        batch.swept[:] = False
        with _part(batch, np.flatnonzero(shaky)) as part:
            walk(tree, metric, exclusion, rows, rule, part)
            means[shaky] = solve(plan, part._replace(sums=part.sums.copy()))[0]
    if not job.estimates:
        return (means,)
    at_query = linear_terms(plan.basis, batch.points, batch.origin, plan.per_unit)
    estimates = solve_moments(plan, Moments(batch.sums, at_query, batch.origin_y, batch.radius))
    return Estimates(*estimates).at_weight(job.memory.median_weight() / index.unit_weight)


def _new_batch(job: Job, index: _Index, queries: Queries) -> Batch:
    count, growing = len(queries), index.growing
    if job.exclusion is None:
        own, points = np.full(count, NOBODY), np.array(queries, order="C")
    else:
        own = growing.positions(queries)
        points = np.array(growing.tree.points.T[own], order="C")
    return Batch(
        points=points,
        own=own,
        swept=np.zeros(count, bool),
        origin=points.copy(),
        origin_y=index.typical_y[None].repeat(count, axis=0),
        radius=np.ones(count),
        sums=np.zeros((count, *job.shape)),
    )


def _own_boxes(points: Floats) -> Floats:
    return points[:, None].repeat(2, axis=1)


@contextmanager
def _part(batch: Batch, which: Ints) -> Iterator[Batch]:
    """A copy of some of the queries, which is written back afterwards."""
    part = Batch._make(field[which] for field in batch)
    yield part
    for field, changed in zip(batch, part, strict=True):
        field[which] = changed


def _means_of_repeats(job: Job, queries: Queries, means: Callable[[Queries], Floats]) -> Floats:
    """`means(queries)`, from only a few queries of each kind. Not for ordered rows.

    With p the prediction for the heaviest row 1 of a kind, and the pull g = w (y - p), row i gets
    p + (g_1 - g_i) / (D - w_i). The row whose pull differs most tells D with the least rounding.
    """
    order, starts = with_rows(len(queries), _sorted_by_kind, job, queries)
    queries, kinds = (
        queries[order],
        np.arange(len(starts)).repeat(np.diff(starts, append=len(order))),
    )
    result = np.empty((len(order), job.memory.y.shape[1]))
    result[order] = first = means(queries[starts])[kinds]
    if job.exclusion is None:
        return result

    memory = job.memory
    w = np.ones((len(order), 1)) if memory.weight is None else memory.weight[queries, None]
    w = w / w[starts][kinds]
    pull = w * (memory.y[queries] - first)
    change = np.nan_to_num(pull[starts][kinds] - pull)
    is_most = abs(change) == np.maximum.reduceat(abs(change), starts)[kinds]
    second = np.maximum.reduceat(is_most * np.arange(len(order))[:, None], starts)
    kind, output = np.nonzero(np.take_along_axis(change, second, 0))
    if len(kind):
        chosen = second[kind, output]
        solved, places = with_rows(len(chosen), partial(np.unique, return_inverse=True), chosen)
        moved = means(queries[solved])[places, output] - first[chosen, output]
        gain = np.zeros(second.shape)  # 1 / (D - w) of the second row
        gain[kind, output] = np.clip(moved / change[chosen, output], 0, 1)
        gain = gain[kinds]
        result[order] += change * gain / np.maximum(1 + gain * (w[second, 0][kinds] - w), 1e-300)
    return result


def _sorted_by_kind(job: Job, queries: Queries) -> tuple[Ints, Ints]:
    """An order of the queries, by kind and then the heaviest first, and where each kind starts.

    Queries are of a kind if they are at one point, and either in one group or each alone in its.
    """
    plan, weight = job.plan, job.memory.weight
    keys = [*job.points(queries).T[(plan.scales > 0) | (plan.basis.size > 1)]]
    if job.exclusion is not None and (groups := job.exclusion.groups) is not None:
        keys.append(np.where(np.bincount(groups)[groups[queries]] > 1, groups[queries], -1))
    lightness = [] if weight is None or job.exclusion is None else [-weight[queries]]
    order = np.lexsort(lightness + keys)
    differs = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0)
    return order, np.flatnonzero(np.append(True, differs))
