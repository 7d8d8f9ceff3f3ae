"""How `loocv`, `test` and `search` show a model's error."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from gmbl.cli.shell.output import RowPrinter, heading, notices, print_json, say, show_table
from gmbl.data.text import Cell, count

if TYPE_CHECKING:
    from gmbl import Dataset
    from gmbl.api.evaluation import Evaluation
    from gmbl.search.scores import Score

_FIGURES = ("rmse", "mae", "r2", "accuracy")
_ROWS_AT_A_TIME = 20_000


def show_scores(kinds: dict[str, list[Score]], baseline: list[Score]) -> None:
    """For each output, a line for each kind of score and one for predicting without inputs."""
    labelled: list[tuple[str, Score]] = []
    for index, plain in enumerate(baseline):
        labelled += [(label, scores[index]) for label, scores in kinds.items()]
        guess = "the mean" if plain.accuracy is None else "the commonest class"
        labelled.append((f"predicting {guess}", plain))
    figures = [f for f in _FIGURES if any(getattr(s, f) is not None for _, s in labelled)]
    rows: list[list[Cell]] = [
        [score.name, label, *(_figure(score, name) for name in figures)]
        for label, score in labelled
    ]
    show_table(["output", "", *figures], rows, digits=4)


def _figure(score: Score, name: str) -> Cell:
    value = getattr(score, name)
    return value if value is None or name in ("rmse", "mae") else f"{value:z.4f}"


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


def show_evaluation(title: str, evaluation: Evaluation) -> None:
    name = "the tuned model" if evaluation.tuned else str(evaluation.gmstring)
    heading(f"{title}, over {count(evaluation.rows, 'row')}")
    kinds = {name: evaluation.scores}
    if evaluation.without_copies:
        kinds["with copies left out together"] = evaluation.without_copies
    show_scores(kinds, evaluation.baseline)
    if evaluation.without_copies:
        say()
        say(
            f"Exact copies of other rows: {evaluation.copies:,}. A row's copy gives its answer "
            "away, so expect the second figure for rows that are new."
        )


def _write_residuals(path: str, dataset: Dataset, evaluation: Evaluation) -> None:
    from gmbl.data.write import write_csv

    parts = _residual_parts(dataset, evaluation)
    if path == "-":
        printer = RowPrinter()
        for names, columns in parts:
            printer.print_columns(names, columns)
    else:
        write_csv(path, parts)


def _residual_parts(
    dataset: Dataset, evaluation: Evaluation
) -> Iterator[tuple[list[str], list[list[Cell]]]]:
    """Names and columns, some rows at a time: as text, rows take many times their own memory."""
    answers = evaluation.predictions.columns()
    for start in range(0, len(evaluation.indices), _ROWS_AT_A_TIME):
        part = slice(start, start + _ROWS_AT_A_TIME)
        names, cells = dataset.take(evaluation.indices[part]).echo()
        yield [*names, *answers], [*cells, *(column[part].tolist() for column in answers.values())]
