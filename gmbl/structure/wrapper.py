"""What the models of this package leave to the committee that they wrap."""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Self

from gmbl.arrays import Bools, Floats, Ints
from gmbl.committee.committee import Committee
from gmbl.committee.parts import Part
from gmbl.data.schema import Schema
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.predictor import Nearby, Predictor
from gmbl.engine.rows import Rows


@dataclass(frozen=True)
class Wrapper(Part, Predictor):
    committee: Committee

    @classmethod
    def import_kinds(cls) -> None:
        for name in ("recurring", "second_model", "structured"):
            import_module(f"{__package__}.{name}")

    @property
    def has_seen_outputs(self) -> bool:
        return self.committee.has_seen_outputs

    def bounds(self, memory: Rows) -> Floats:
        return self.committee.bounds(memory)

    def ignored(self, memory: Rows) -> Ints:
        return self.committee.ignored(memory)

    def with_ignored(self, schema: Schema, x: Floats, y: Floats, marks: Bools) -> Self:
        return replace(self, committee=self.committee.with_ignored(schema, x, y, marks))

    def leave_out(self, memory: Rows, rows: Ints, exclusion: Exclusion) -> Floats:
        return self.committee.leave_out(memory, rows, exclusion)

    def intervals_left_out(
        self, memory: Rows, rows: Ints, exclusion: Exclusion, level: float
    ) -> Floats:
        return self.committee.intervals_left_out(memory, rows, exclusion, level)

    def neighbors(self, memory: Rows, queries: Floats, count: int) -> Nearby:
        return self.committee.neighbors(memory, queries, count)

    def seconds_per_query(self, memory: Rows) -> float:
        return self.committee.seconds_per_query(memory)

    def to_json(self) -> dict[str, Any]:
        return {"committee": self.saved_form()}
