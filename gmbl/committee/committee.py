"""A committee: the tuned model that the default search finds.

It is settings alone. Every fit is worked out from the rows in memory, so a row that is added
changes the next prediction. A query goes this way:

    inputs -> columns (gaps filled, more derived) -> each member's vote -> blend -> limits

A query with a gap that the members have not met is answered by the mean over plausible values.
"""

import hashlib
import math
import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.committee.blend import Blend
from gmbl.committee.columns import Derived, Difference, widened_schema
from gmbl.committee.fitted import FittedCommittee
from gmbl.committee.intervals import IntervalModel
from gmbl.committee.member import Member, Queries
from gmbl.committee.outliers import OutlierByValue, Outliers
from gmbl.committee.parts import Part, require
from gmbl.data.bounds import Bounds
from gmbl.data.schema import Schema
from gmbl.data.sentinels import is_sentinel
from gmbl.data.text import count
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.predictor import Fits, Nearby, Predictor
from gmbl.engine.rows import FARTHEST, Rows
from gmbl.family import FAMILIES, NORMAL


@dataclass(frozen=True)
class Limit(Part):
    """Possible values. One that was `inferred` lapses when a row crosses it."""

    kind = "limit"
    output: int
    low: float | None = None
    high: float | None = None
    inferred: bool = False

    @classmethod
    def of(cls, output: int, bounds: Bounds, inferred: bool = False) -> "Limit":
        low, high = (side if math.isfinite(side) else None for side in bounds)
        return cls(output, low, high, inferred)

    @property
    def bounds(self) -> Bounds:
        return Bounds(
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )

    def check(self, schema: Schema) -> None:
        require(0 <= self.output < len(schema.outputs), "output")
        require(self.bounds.low < self.bounds.high, "low")


@dataclass(frozen=True)
class Committee(Part, Predictor):
    """Members count the `derived` columns on from the `inputs`.

    If it `drops_codes`, a row has no weight if its output is a far-off sentinel such as 9999.
    Without `outliers`, it believes all other rows.
    """

    kind = "committee"
    inputs: int
    blends: tuple[Blend, ...]
    derived: tuple[Derived, ...] = ()
    fills_gaps: bool = False
    limits: tuple[Limit, ...] = ()
    outliers: Outliers | None = None
    wild_rows: tuple[OutlierByValue, ...] = ()
    drops_codes: bool = False

    @cached_property
    def used(self) -> tuple[bool, ...]:
        used = set().union(*map(self.sources, self.members))
        return tuple(index in used for index in range(self.inputs))

    @property
    def members(self) -> list[Member]:
        return [member for blend in self.blends for member in blend.members]

    @property
    def has_seen_outputs(self) -> bool:
        return any(member.fit.has_seen_outputs for member in self.members)

    def sources(self, member: Member) -> set[int]:
        """The inputs behind the columns that a member uses."""
        inputs, derived = self.inputs, self.derived
        columns = member.fit.inputs
        return {i for c in columns for i in ((c,) if c < inputs else derived[c - inputs].sources)}

    def predict(
        self, memory: Rows, queries: Floats, level: float | None = None, gradient: bool = False
    ) -> Fits:
        if level is None and not gradient:
            fitted = self.fitted(memory)
            if (means := fitted.plain_means(queries)) is not None:
                return Fits(means.clip(*fitted.bounds) if self.limits else means)
        return self._fits(memory, Queries(queries), level, gradient)

    def intervals_left_out(
        self, memory: Rows, rows: Ints, exclusion: Exclusion, level: float
    ) -> Floats:
        queries = Queries(memory.x[rows], rows, exclusion, refits=False)
        return self._fits(memory, queries, level, False).reaches

    def _fits(self, memory: Rows, queries: Queries, level: float | None, gradient: bool) -> Fits:
        known = self._answerable(memory, queries.x)
        # Something is always asked, so that the parts have their shapes.
        asked = queries.part(known) if known.any() else Queries(memory.x[:1])
        fitted, parts = self.fitted(memory), dict[str, Floats]()
        if level is None:
            parts["mean"] = fitted.predict(asked, "Predicting")
        else:
            parts["mean"], gain, features = fitted.error_features(
                asked, self.spreads(memory.schema)
            )
            for column, spread in self.spreads(memory.schema).items():
                widths = spread.widths(features.of_column(column), gain[:, column], level)
                for name, width in widths.items():
                    parts.setdefault(name, np.full(gain.shape, np.nan))[:, column] = width
            for name in ("margin", "mean_margin", "noise", "skew"):
                parts.setdefault(name, np.full(gain.shape, np.nan))
        if gradient:
            parts["slope"], slope_gain = fitted.gradients(asked, with_gain=level is not None)
            if level is not None:
                parts["slope_margin"] = slope_gain * (parts["margin"] / np.hypot(1, gain))[:, None]
        parts["mean"] = parts["mean"].clip(*self.bounds(memory))
        whole = {
            name: np.full((len(known), *part.shape[1:]), np.nan) for name, part in parts.items()
        }
        for name, part in parts.items():
            whole[name][known] = part[: known.sum()]
        return Fits(**whole)

    def leave_out(self, memory: Rows, rows: Ints, exclusion: Exclusion) -> Floats:
        if not len(rows):
            return np.empty((0, memory.y.shape[1]))
        queries = Queries(memory.x[rows], rows, exclusion)
        return self.fitted(memory).predict(queries, "Leaving rows out").clip(*self.bounds(memory))

    def neighbors(self, memory: Rows, queries: Floats, count: int) -> Nearby:
        """By the distance and masses of the local fit of most weight, if there is one."""
        rows = np.full((len(queries), count), -1)
        distances, masses = np.full((2, len(queries), count), np.nan)
        if (known := self._answerable(memory, queries)).any():
            found = self.fitted(memory).neighbors(Queries(queries[known]), count)
            rows[known], distances[known], masses[known] = found
        return Nearby(rows, distances, masses)

    def bounds(self, memory: Rows) -> Floats:
        needs_rows = any(limit.inferred for limit in self.limits)
        return self.fitted(memory).bounds if needs_rows else self.bounds_of(memory.schema, None)

    def bounds_of(self, schema: Schema, extent: Floats | None) -> Floats:
        """`extent` has the least and the greatest of the rows' outputs."""
        slices = schema.output_slices()
        bounds = np.array([[-np.inf], [np.inf]]).repeat(slices[-1].stop, axis=1)
        for limit in self.limits:
            column = slices[limit.output].start
            bounds[:, column] = limit.bounds
            if limit.inferred and extent is not None:
                bounds[:, column] = limit.bounds.holding(extent[:, column])
        return bounds

    def ignored(self, memory: Rows) -> Ints:
        if self.outliers and len(memory) > self.outliers.judged:
            return self.fitted(memory).ignored
        # Without the members, which take long to fit.
        return memory.cached(("marked", self.digest), lambda: self.marked(memory.x, memory.y))

    def marked(self, x: Floats, y: Floats) -> Ints:
        """The rows that it was told to give no weight."""
        marked = is_sentinel(y, y) if self.drops_codes else np.zeros(len(y), bool)
        if self.outliers:
            marked |= self.outliers.among(x, y)
        if self.wild_rows:
            marked |= OutlierByValue.among(self.wild_rows, x, y)
        return np.flatnonzero(marked)

    def with_ignored(self, schema: Schema, x: Floats, y: Floats, marks: Bools) -> "Committee":
        rows = np.flatnonzero(marks.any(axis=1))
        outliers = Outliers.of(x, y, rows) if self.outliers or self.wild_rows else None
        return replace(self, outliers=outliers, wild_rows=())

    def fitted(self, memory: Rows) -> FittedCommittee:
        """Kept with the memory, and brought up to date when rows have been added."""
        lock, kept = memory.cached(self.digest, _nothing_fitted, True)
        for fitted in kept:
            if len(fitted.x) == len(memory):
                return fitted
        with lock:
            fitted = kept.pop() if kept else FittedCommittee(memory, self)
            fitted.catch_up()  # if Ctrl-C cuts this short, it is not kept
            kept.append(fitted)
        return fitted

    def spreads(self, schema: Schema) -> dict[int, IntervalModel]:
        """By their outputs' columns."""
        return {
            schema.output_slices()[output].start: spread
            for blend in self.blends
            for output, spread in zip(blend.outputs, blend.spreads, strict=False)
            if spread
        }

    def seconds_per_query(self, memory: Rows) -> float:
        size, width = memory.y.shape
        fits = [member.fit for member in self.members]
        return sum(fit.seconds(size, 1, width) - fit.seconds(size, 0, width) for fit in fits)

    def explain(self, schema: Schema) -> list[str]:
        if not any(self.used):
            return ["A tuned model that uses no input: it predicts the mean of all rows."]
        opening = f"A tuned model: a committee of {count(len(self.members), 'member')}."
        return [opening, *self.explain_members(schema), *self.explain_columns(schema, self.used)]

    def explain_columns(self, schema: Schema, counts: tuple[bool, ...]) -> list[str]:
        """`counts` are the inputs that it uses, or that a model around it does."""
        names = [column.name for column in schema.inputs]
        used = [name for name, is_used in zip(names, counts, strict=True) if is_used]
        lines = [f"Inputs: {', '.join(used)}."]
        columns = sorted({c - self.inputs for member in self.members for c in member.fit.inputs})
        derived = [self.derived[column] for column in columns if column >= 0]
        if made := [each.describe(names) for each in derived if isinstance(each, Difference)]:
            lines.append(f"Made from them: {', '.join(made)}.")
        if unused := [name for name in names if name not in used]:
            lines.append(f"Unused: {', '.join(unused)}.")
        for blend in self.blends:
            if (family := FAMILIES[blend.family]) is not NORMAL:
                name = schema.outputs[blend.outputs[0]].name
                lines.append(f"{name} is of the {family.name} family: {family.words}.")
        for limit in self.limits:
            until = ", until a row says otherwise" if limit.inferred else ""
            lines.append(
                f"{schema.outputs[limit.output].name} is {limit.bounds.describe()}{until}."
            )
        return lines

    def summary(self) -> str:
        if not any(self.used):
            return "the mean of all rows"
        members = [member for member in self.members if member.weight]
        leader = max(members, key=lambda member: member.weight).describe()
        return f"a blend of {len(members)} fits, led by {leader}" if len(members) > 1 else leader

    def explain_members(self, schema: Schema) -> list[str]:
        names, lines = [column.name for column in schema.inputs], []
        for blend in self.blends:
            if len(self.blends) > 1:
                lines.append(
                    f"For {', '.join(y.name for y in schema.of_outputs(blend.outputs).outputs)}:"
                )
            for member in (each for each in blend.members if each.weight):
                inputs = [names[index] for index in sorted(self.sources(member))]
                some = ", ".join(inputs) if len(inputs) <= 3 else count(len(inputs), "input")
                where = f", in {some}" if 0 < len(inputs) < sum(self.used) else ""
                lines.append(f"  {member.weight:4.0%}  {member.describe()}{where}")
        return lines

    def to_json(self) -> dict[str, Any]:
        return {"committee": self.saved_form()}

    def check(self, schema: Schema) -> None:
        require(self.inputs == len(schema.inputs), "inputs")
        outputs = [output for blend in self.blends for output in blend.outputs]
        require(outputs == list(range(len(schema.outputs))), "outputs")
        for part in filter(None, (*self.derived, *self.limits, self.outliers)):
            part.check(schema)
        for blend in self.blends:
            blend.check(widened_schema(schema, self.derived))

    @cached_property
    def digest(self) -> bytes:
        """Of all that its fits depend on. Hashing thousands of splits at each call is slow."""
        members = [
            (blend.outputs, blend.members, blend.pool, blend.family) for blend in self.blends
        ]
        marks = self.outliers, self.wild_rows, self.drops_codes
        settings = members, self.derived, self.used, self.limits, marks
        return hashlib.sha256(repr(settings).encode()).digest()

    def _answerable(self, memory: Rows, queries: Floats) -> Bools:
        with np.errstate(over="ignore", invalid="ignore"):
            away = abs(memory.to_unit(queries) - 0.5)
        usable = (away <= FARTHEST + 0.5) | (np.isnan(queries) & self.fills_gaps)
        return np.asarray(usable[:, np.array(self.used, dtype=bool)].all(axis=1))


def _nothing_fitted() -> tuple[threading.Lock, list[FittedCommittee]]:
    return threading.Lock(), []
