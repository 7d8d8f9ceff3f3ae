"""How `loocv`, `test`, `search` and `report` show a model's error."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from gmbl.cli.shell.output import RowPrinter, notices, print_json, show_section
from gmbl.data.text import Cell, count
from gmbl.files import only_over
from gmbl.reports.sections import Block, Section

if TYPE_CHECKING:
    from gmbl import Dataset
    from gmbl.inspection.evaluation import Evaluation
    from gmbl.inspection.score_tables import Line

_ROWS_AT_A_TIME = 20_000
# A table with a prediction, or a single line, which holds no rows.
EARLIER_RESIDUALS = only_over("a file of residuals", rb"[^\0\r\n]*(_pred\b|\s*\Z)")


def evaluation_lines(label: str, evaluation: Evaluation) -> list[Line]:
    from gmbl.inspection.score_tables import baseline_label

    return [
        (label, evaluation.scores),
        ("with copies left out together", evaluation.without_copies),
        (baseline_label, evaluation.baseline),
    ]


def report_evaluation(
    evaluation: Evaluation, dataset: Dataset, residuals: str | None, as_json: bool
) -> bool:
    """Give what `--residuals` and `--json` ask for. True if the report for people is to follow."""
    notices(evaluation.notices)
    if residuals:
        _write_residuals(residuals, dataset, evaluation)
    if as_json and residuals != "-":
        print_json(evaluation.to_json())
    return not as_json and residuals != "-"


def show_evaluation(title: str, evaluation: Evaluation, thresholds: Mapping[str, float]) -> None:
    from gmbl.inspection.score_tables import class_blocks, score_table

    name = "the tuned model" if evaluation.tuned else str(evaluation.gmstring)
    blocks: list[Block] = [score_table(evaluation_lines(name, evaluation))]
    if evaluation.without_copies:
        blocks += [
            "",
            f"Exact copies of other rows: {evaluation.copies:,}. A row's copy gives its answer "
            "away, so expect the second figure for rows that are new.",
        ]
    blocks += class_blocks(evaluation.scores, evaluation.baseline, thresholds)
    show_section(Section(f"{title}, over {count(evaluation.rows, 'row')}", blocks), width=None)


def _write_residuals(path: str, dataset: Dataset, evaluation: Evaluation) -> None:
    from gmbl.data.write import write_csv

    parts = _residual_parts(dataset, evaluation)
    if path == "-":
        printer = RowPrinter()
        for names, columns in parts:
            printer.print_columns(names, columns)
    else:
        write_csv(path, parts, EARLIER_RESIDUALS)


def _residual_parts(
    dataset: Dataset, evaluation: Evaluation
) -> Iterator[tuple[list[str], list[list[Cell]]]]:
    """Names and columns, some rows at a time: as text, rows take many times their own memory."""
    answers = evaluation.predictions.columns()
    for start in range(0, len(evaluation.indices), _ROWS_AT_A_TIME):
        part = slice(start, start + _ROWS_AT_A_TIME)
        names, cells = dataset.take(evaluation.indices[part]).echo()
        yield [*names, *answers], [*cells, *(column[part].tolist() for column in answers.values())]
