"""What a model does, in plain words, and which inputs matter to it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from gmbl.files import FilePath
from gmbl.gmstring.explain import explain_gmstring
from gmbl.gmstring.syntax import Gmstring
from gmbl.reports.sections import Result, Section
from gmbl.serial import Json, to_json

if TYPE_CHECKING:  # A gmstring alone is explained without numpy.
    from gmbl.inspection.importance import InputUse
    from gmbl.search.report import SearchReport


class Explanation(list[str], Result):
    """A list of lines about the model. It prints with the `inputs` and parts of the `report`."""

    def __init__(
        self,
        lines: Iterable[str] = (),
        inputs: Sequence[InputUse] = (),
        report: SearchReport | None = None,
        notices: Sequence[str] = (),
    ) -> None:
        super().__init__(lines)
        self.inputs, self.report, self._notices = inputs, report, notices

    @property
    def notices(self) -> Sequence[str]:
        return self._notices

    def sections(self) -> list[Section]:
        sections = [Section(self[0], self[1:])]
        if self.inputs:
            from gmbl.search.report import inputs_section

            sections.append(inputs_section(self.inputs))
        if report := self.report:
            sections.append(report.leaders_section("The search's best gmstrings"))
            if report.added:
                sections.append(Section("Error on added rows", list(report.added.sentences())))
        return sections

    def to_json(self) -> Json:
        """Without the keys that there are no data or no search for."""
        keys: Json = {"explanation": list(self), "inputs": self.inputs}
        if report := self.report:
            keys |= {key: getattr(report, key) for key in ("measure", "leaderboard", "added")}
        return {key: to_json(value) for key, value in keys.items() if value}


def explain(
    model: FilePath,
    *,
    neighbors: int | None = None,
    width: float | None = None,
    scales: Sequence[float | None] | None = None,
) -> Explanation:
    """Explain a model without its data. With them, call `Model.explain`.

    Args:
        model: A gmstring such as "L24:93--9", or the name of a model file.
        neighbors, width, scales: Replace these parts of a gmstring, as for `Model`.
    """
    if not names_a_file(model):
        gmstring = Gmstring.parse(os.fspath(model)).override(neighbors, width, scales)
        return Explanation(explain_gmstring(gmstring))
    from gmbl.gmstring.predictor import with_overrides
    from gmbl.storage.modelfile import ModelFile

    saved = ModelFile.read(model)
    predictor = with_overrides(saved.predictor, neighbors, width, scales)
    report = saved.report if predictor is saved.predictor else None
    return Explanation(predictor.explain(saved.schema), report.inputs if report else (), report)


def names_a_file(model: FilePath) -> bool:
    """No gmstring has a dot or a slash."""
    name = os.fspath(model)
    return name is not model or os.path.exists(name) or any(mark in name for mark in "./\\")
