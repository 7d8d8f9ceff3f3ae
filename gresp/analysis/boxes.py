"""Boxes in a table where rows are dense or a column is high, by density factorization."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from gmbl.arrays import Bools, Floats
from gmbl.data.coding import blank_schema, code_table
from gmbl.data.roles import Roles, reason_to_ignore
from gmbl.data.schema import Input, Output
from gmbl.data.summary import reading_notices
from gmbl.data.table import Table
from gmbl.data.text import count, find_name, listed, quoted
from gmbl.errors import GmblError
from gresp.kernelml.region_estimator import DensityFactorization

MOST_COLUMNS = 20
FEWEST_ROWS = 10
MOST_BOXES = 8  # unless a count is given
LEAST_GAIN = 0.05
COVERED = 0.8  # of a normal cluster's rows
CLEAR = 4.5  # standard errors; the best of the many boxes tried reaches about 4 by chance


@dataclass(frozen=True)
class Points:
    """A table's complete rows. For a target with a level, `y` is 1 where a row has that level."""

    columns: tuple[Input, ...]
    x: Floats
    target: str | None
    y: Floats | None
    summary: str
    notices: list[str]


@dataclass(frozen=True)
class Box:
    """`low` and `high` are the extremes of the rows inside, so both ends belong to it."""

    low: Floats
    high: Floats
    rows: int
    mean: float | None  # of the target
    contrast: float  # standard errors by which that mean is on the wanted side of the others'


def read_points(table: Table, target: str | None, ignore: Sequence[str]) -> Points:
    name, level = target, None
    if target is not None and table.find(target) is None and "=" in target:
        name, level = target.split("=", 1)
    roles = _roles(table, [] if name is None else [table.index(name)], ignore, level is not None)
    coding = roles._replace(outputs=roles.outputs or roles.inputs[:1])  # it must have an output
    coded = code_table(table, coding, blank_schema(table, coding), widen=True)
    if len(coded.x) < FEWEST_ROWS:
        raise GmblError(
            f"{table.source} has {count(len(coded.x), 'complete row')}. Regions need at least "
            f"{FEWEST_ROWS}; --ignore leaves out a column with empty cells."
        )
    label, y = _target(coded.schema.outputs[0], coded.y, level) if roles.outputs else (None, None)
    names = listed([column.name for column in coded.schema.inputs], MOST_COLUMNS)
    summary = f"{table.source}: {count(len(coded.x), 'row')}; columns {names}"
    summary += "" if y is None else f"; target {label}, with a mean of {y.mean():.4g}"
    notices = reading_notices(table, roles, coded)
    return Points(coded.schema.inputs, coded.x, label, y, summary, notices)


def find_boxes(points: Points, low: bool, boxes: int | None, pad: float, seed: int) -> list[Box]:
    """The boxes that hold any rows: the clearest first, or with no target the fullest."""
    y = points.y if points.y is None or not low else -points.y
    # Few rows need more blur, or each would be a region of its own.
    smoothing = max(2.0, 12 / len(points.x) ** (1 / 3))
    estimator = DensityFactorization(boxes or MOST_BOXES, smoothing_parameter=smoothing, seed=seed)
    estimator.optimize(points.x, y, "mean", 200, min_gain=0 if boxes else LEAST_GAIN)
    if y is None:
        # A box spans 1.5 deviations of a normal cluster, which in many columns holds few rows.
        pad *= max(1.0, NormalDist().inv_cdf((1 + COVERED ** (1 / points.x.shape[1])) / 2) / 1.5)
    found = [
        Box(
            points.x[inside].min(axis=0),
            points.x[inside].max(axis=0),
            int(inside.sum()),
            None if points.y is None else float(points.y[inside].mean()),
            math.inf if y is None else _contrast(y, inside),
        )
        for inside in estimator.get_assignments(points.x, pad).T
        if inside.any()
    ]
    return sorted(found, key=lambda box: (-box.contrast, -box.rows))


def _roles(table: Table, outputs: list[int], ignore: Sequence[str], by_level: bool) -> Roles:
    ignored = dict.fromkeys(map(table.index, ignore), "")
    if ignored.keys() & outputs:
        raise GmblError(f"{table.names[outputs[0]]} cannot be both the --target and ignored.")
    inputs = []
    for position, column in enumerate(table.columns):
        if position in ignored or position in outputs:
            continue
        if reason := reason_to_ignore(table, position, False):
            ignored[position] = reason
        elif column.kind == "text":
            ignored[position] = "a box needs numbers"
        else:
            inputs.append(position)
    if not 1 <= len(inputs) <= MOST_COLUMNS:
        raise GmblError(
            f"{table.source} has {count(len(inputs), 'numeric column')} to draw boxes in. "
            f"Regions need 1 to {MOST_COLUMNS}; choose them with --ignore."
        )
    return Roles(inputs, outputs, ignored, set(outputs if by_level else ()))


def _target(output: Output, y: Floats, level: str | None) -> tuple[str, Floats]:
    if not output.classes:
        return output.name, y[:, 0]
    if level is None or (index := find_name(output.classes, level)) is None:
        fault = "holds words" if level is None else f"has no level {quoted(level)}"
        raise GmblError(
            f"{output.name} {fault}. Choose one of {listed(output.classes)} with "
            f"--target {output.name}=LEVEL."
        )
    return f"{output.name}={output.classes[index]}", y[:, index]


def _contrast(y: Floats, inside: Bools) -> float:
    if inside.all() or y.min() == y.max():
        return 0.0
    error = y.std() * math.sqrt(1 / inside.sum() + 1 / (~inside).sum())
    return float((y[inside].mean() - y[~inside].mean()) / error)
