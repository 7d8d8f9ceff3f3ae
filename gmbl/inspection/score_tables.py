"""Scores as tables and sentences, for every result that reports an error."""

from collections.abc import Callable, Iterator, Sequence

from gmbl.inspection.scores import CHECKS, CLASS_FIGURES, NUMBER_FIGURES, Score, Thresholds
from gmbl.reports.sections import Block, Table
from gmbl.reports.text import format_number

# A label, which may depend on the output, and a score for each output if there are any.
Line = tuple[str | Callable[[Score], str], list[Score] | None]

_FIGURES = tuple(dict.fromkeys([*NUMBER_FIGURES, *CHECKS, "auc", *CLASS_FIGURES]))
_IN_UNITS = ("rmse", "mae", "bias")  # of the output; the other figures are near 1
_RANKS_WELL, _FEW_FOUND = 0.7, 0.5  # an auc, and a recall


def baseline_label(score: Score) -> str:
    return f"predicting the {'mean' if score.accuracy is None else 'commonest class'}"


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
    return format_number(value, 4) if value is not None and name in _IN_UNITS else _share(value)


def in_words(score: Score, with_range: bool = False) -> str:
    low, high = score.range if with_range and score.range else (None, None)
    if score.accuracy is None:
        ends = f" ({format_number(low, 3)} to {format_number(high, 3)})" if low and high else ""
        return f"a typical miss (rmse) of {figure(score, 'rmse')}{ends}"
    ranking = "" if score.auc is None else f"an auc of {score.auc:.2f} with "
    ends = "" if low is None or high is None else f" ({low:.0%} to {high:.0%})"
    return f"{ranking}{score.accuracy:.1%} right{ends}"


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:z.4f}"


def class_blocks(
    scores: list[Score],
    baseline: list[Score] | None,
    thresholds: Thresholds,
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
            option = quote(f"{missed}={share:.2g}")
            example = f", as with --threshold {option}" if gives_options else ""
            yield (
                f"The model ranks rows well (auc {ours.auc:.2f}), which accuracy hides: {missed} "
                f"is seldom the likeliest class, so {recalls[missed]:.0%} of its rows are found. "
                f"To find more, act on a lower probability{example}."
            )
