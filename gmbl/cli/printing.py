"""How `loocv` and `test` print an error, and `predict` and `neighbors` a stream of answers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from gmbl.cli.shell import output
from gmbl.data.text import Cell

if TYPE_CHECKING:
    from gmbl import Evaluation, Neighbors, Prediction
    from gmbl.data.queries import Batch


def show_evaluation(evaluation: Evaluation, residuals: str | None, as_json: bool) -> None:
    output.notices(evaluation.notices)
    if evaluation.has_seen_outputs and (as_json or residuals == "-"):
        output.notices([evaluation.flattery])
    if residuals == "-":
        printer = output.RowPrinter()
        for names, columns in evaluation.residual_tables():
            printer.print_columns(names, columns)
        return
    if residuals:
        evaluation.save_residuals(residuals)
    output.show(evaluation, as_json)


class Answers:
    """Prints each batch as it comes, and counts the queries' troubles for one notice at the end."""

    def __init__(self, bare: bool = False) -> None:
        self.asked, self.troubles = 0, Counter[str]()
        self.has_blanks = self._has_bad_lines = False
        self._printer, self._bare = output.RowPrinter(), bare

    def print(
        self,
        batch: Batch,
        result: Prediction | Neighbors,
        names: Sequence[str],
        columns: Sequence[Sequence[Cell]],
    ) -> None:
        output.notices(result.remarks)
        if batch.fault:
            output.error(batch.fault)
        if self._bare:
            self._printer.print_bare(columns)
        else:
            self._printer.print_columns(names, columns)
        self.asked += len(batch) + batch.blanks
        if result.troubles:
            self.troubles += result.troubles
        self.has_blanks |= bool(batch.blanks)
        self._has_bad_lines |= bool(batch.fault)

    def end(self) -> None:
        """Each bad line of a pipe has had its message and its empty answer already."""
        from gmbl.inspection.prediction import query_notices

        output.notices(query_notices(self.troubles))
        if self._has_bad_lines:
            raise click.exceptions.Exit(1)
