"""A gmstring bound to the columns and ranges of a memory."""

import math
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.basis import Basis, make_basis
from gmbl.engine.rows import FARTHEST, Rows
from gmbl.errors import GmblError
from gmbl.model.gmstring import MAX_TERMS, Gmstring, count_terms

NEGLIGIBLE = 1e-16  # of the largest mass
TIE = 1e-9  # relative difference of equal distances
FLAT = 1e-9  # a direction with no more variance than this gets slope 0
FLAT_GLOBAL = 1e-18
LEAST_REACH = 1e-9  # the width that stands in for smooth 0
MANY_ROWS = 30_000  # with fewer, modes M and F are exact, and numpy is quick for any one query


class Plan(NamedTuple):
    """Arrays have one entry for each used input."""

    columns: Ints
    categorical: Bools
    per_unit: Floats  # 1 / range
    scales: Floats
    basis: Basis
    width: float
    decay: float  # the kernel mass is exp(-decay * distance**2); infinite without a kernel
    neighbors: int
    rounding: float  # distances closer than this are equal
    tree_mode: str

    @property
    def is_global(self) -> bool:
        """Whether all rows have the same mass for any query."""
        return self.width == math.inf or not self.scales.any()


def make_plan(memory: Rows, gmstring: Gmstring, model: str | None = None) -> Plan:
    """`model` asks for other terms with the gmstring's masses."""
    model = model or gmstring.model
    columns = gmstring.used_columns(memory.inputs)
    used = [memory.inputs[column] for column in columns]
    terms = count_terms(model, used)
    if terms > MAX_TERMS:
        raise GmblError(
            f"model {model} on these {len(used)} inputs has {terms:,} terms, and the limit is "
            f"{MAX_TERMS:,}; use fewer inputs ('-' in the gmstring) or a simpler model"
        )
    levels = tuple(len(spec.levels) if spec.kind == "category" else 0 for spec in used)
    scales = np.array([gmstring.scales[column] for column in columns], dtype=np.float64)
    index = np.array(columns, dtype=np.int64)
    power = 0.5 if gmstring.model == "A" else 1.0
    return Plan(
        columns=index,
        categorical=memory.categorical[index],
        per_unit=memory.per_unit[index],
        scales=scales,
        basis=make_basis(model, levels),
        width=gmstring.width or LEAST_REACH,
        decay=power / gmstring.width**2 if gmstring.width else math.inf,
        neighbors=min(gmstring.neighbors, len(memory)),
        rounding=math.hypot(*(scales * memory.rounding[index])),
        tree_mode=gmstring.tree if len(memory) >= MANY_ROWS else "S",
    )


def answerable(memory: Rows, plan: Plan, points: Floats) -> Bools:
    """Which points have every used input, and lie near enough to the data."""
    with np.errstate(over="ignore"):
        unit = (points - memory.low[plan.columns]) * plan.per_unit
    return np.asarray((abs(unit - 0.5) <= FARTHEST + 0.5).all(axis=1))
