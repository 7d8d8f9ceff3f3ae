"""How `loocv`, `test`, `search` and `report` show a model's error."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from gmbl.cli.shell.output import RowPrinter, format_number, notices, print_json, show_section
from gmbl.data.text import Cell, count
from gmbl.files import only_over
from gmbl.reports.sections import Block, Section, Table

if TYPE_CHECKING:
    from gmbl import Dataset
    from gmbl.inspection.evaluation import Evaluation
    from gmbl.inspection.scores import Score

# A label, which may depend on the output, and a score for each output if there are any.
Line: TypeAlias = "tuple[str | Callable[[Score], str], list[Score] | None]"

_FIGURES = ("rmse", "mae", "r2", "auc", "accuracy", "log_loss", "brier")
_RANKS_WELL, _FEW_FOUND = 0.7, 0.5  # an auc, and a recall
_ROWS_AT_A_TIME = 20_000
# A table with a prediction, or a single line, which holds no rows.
EARLIER_RESIDUALS = only_over("a file of residuals", rb"[^\0\r\n]*(_pred\b|\s*\Z)")


def guess(score: Score) -> str:
    """The label of a baseline."""
    return f"predicting the {'mean' if score.accuracy is None else 'commonest class'}"


def evaluation_lines(label: str, evaluation: Evaluation) -> list[Line]:
    return [
        (label, evaluation.scores),
        ("with copies left out together", evaluation.without_copies),
        (guess, evaluation.baseline),
    ]


def score_table(lines: Sequence[Line]) -> Table:
    """For each output, a row for each line."""
    given = [[(label, score) for score in scores] for label, scores in lines if scores]
    labelled = [pair for of_output in zip(*given, strict=True) for pair in of_output]
    figures = [f for f in _FIGURES if any(getattr(s, f) is not None for _, s in labelled)]
    rows = [
        [s.name, label if isinstance(label, str) else label(s), *(figure(s, f) for f in figures)]
        for label, s in labelled
    ]
    return Table(["output", "", *figures], rows)


def figure(score: Score, name: str) -> str:
    value = getattr(score, name)
    return (
        format_number(value, 4) if value is not None and name in ("rmse", "mae") else _share(value)
    )


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:z.4f}"


def class_blocks(
    scores: list[Score],
    baseline: list[Score] | None,
    thresholds: Mapping[str, float],
    advises: bool = True,
    gives_options: bool = True,
) -> Iterator[Block]:
    """Each class's precision and recall, and a word where accuracy hides a good ranking."""
    for ours, plain in zip(scores, baseline or scores, strict=True):
        if not (ours.precision and ours.recall and plain.precision and plain.recall):
            continue
        columns = ours.precision, ours.recall, plain.precision, plain.recall
        rows = [[name, *(_share(each.get(name)) for each in columns)] for name in ours.recall]
        yield ""
        yield Table(
            [ours.name, "precision", "recall", "baseline precision", "baseline recall"], rows
        )
        recalls = {name: value for name, value in ours.recall.items() if value is not None}
        missed = min(recalls, key=recalls.__getitem__, default="")
        if chosen := [f"{c} from {p:g} on" for c, p in thresholds.items() if c in ours.recall]:
            yield f"By its probability, a row is called {', and '.join(chosen)}."
        elif advises and (ours.auc or 0) >= _RANKS_WELL and recalls.get(missed, 1) < _FEW_FOUND:
            from shlex import quote

            share = (1 - (plain.accuracy or 0)) / max(len(recalls) - 1, 1)
            option = f", as with --threshold {quote(f'{missed}={share:.2g}')}" * gives_options
            yield (
                f"The model ranks rows well (auc {ours.auc:.2f}), which accuracy hides: {missed} "
                f"is seldom the likeliest class, so {recalls[missed]:.0%} of its rows are found. "
                f"To find more, act on a lower probability{option}."
            )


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
