"""What a search found, in the order in which a user wants it: the error, the inputs, the model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from gmbl.cli.loading import Options
from gmbl.cli.scoring import Line, class_blocks, figure, guess, score_table
from gmbl.cli.shell.output import heading, say, show_section, show_table
from gmbl.data.formats import is_bundle
from gmbl.data.text import count, listed
from gmbl.reports.sections import Block, Section

if TYPE_CHECKING:
    from gmbl import Model
    from gmbl.inspection.importance import InputUse
    from gmbl.inspection.scores import Score
    from gmbl.storage.record import SearchRecord

_LEADERS, _INPUTS = 5, 20
_BAR = 30  # characters for the most important input
_LAST_VALUE = "repeating the last value"


def findings_json(model: Model, saved: str | None) -> dict[str, Any]:
    assert model.record and model.report
    return model.record.to_json() | {
        "tuned": model.tuned,
        "explanation": model.explain(),
        "interrupted": model.report.interrupted,
        "saved": saved,
    }


def show_findings(model: Model, options: Options, saved: str | None) -> None:
    record, report = model.record, model.report
    assert record and report
    expected = record.holdout or record.outputs, record.holdout_baseline or record.baseline
    blocks: list[Block] = [*expectations(model, record), *[""] * bool(record.holdout)]
    blocks += [score_table(error_lines(model, record)), "", *_methods(record)]
    blocks += class_blocks(*expected, model.thresholds, record.beats_mean is not False)
    show_section(Section("Error to expect", blocks), width=None)
    for text in verdicts(record):
        say()
        say(text, bold=True)
    show_inputs(record.inputs)
    heading("Chosen model" if model.tuned else f"Chosen model: {model.gmstring}")
    say(f"  It is {model.summary()}.")
    if options["spec"] is not None:
        show_leaders(
            record, f"Best gmstring: {record.gmstring}, of {report.leaderboard.tried:,} tried"
        )
    say()
    if report.interrupted:
        say("The search was interrupted. This is the best model so far.")
    _show_next_step(model, options, saved)


def error_lines(model: Model, record: SearchRecord, own: bool = True) -> list[Line]:
    """Each error that the search measured, followed by its rivals' on the same rows."""
    lines: list[Line] = []
    if later := record.later:
        lines += [(f"later rows, up to {later.rows_ahead:,} ahead", later.scores)]
        lines += [(guess, later.baseline), (_LAST_VALUE, later.last_value)]
    if record.holdout:
        label = f"holdout: {_held_rows(model)}" if later or model.time else "holdout"
        lines += [(label, record.holdout), (guess, record.holdout_baseline)]
        lines += [(_LAST_VALUE, record.last_value)]
    if own:
        lines += [("the search's own score", record.outputs)]
        lines += [] if record.holdout else [(guess, record.baseline)]
    return lines


def expectations(model: Model, record: SearchRecord) -> Iterator[str]:
    """A sentence for each output."""
    for index, score in enumerate(record.holdout or ()):
        rows = _held_rows(model) if record.later or model.time else "new rows"
        text = f"{_in_words(score)} on {rows}"
        if later := record.later:
            ahead = f"later rows, up to {later.rows_ahead:,} ahead"
            text = f"{_in_words(later.scores[index])} on {ahead}, and {text}"
        yield f"For {score.name}, expect {text}."


def verdicts(record: SearchRecord) -> Iterator[str]:
    """Where the model is no better than a guess."""
    if record.beats_mean is False:
        classes = all(score.accuracy is not None for score in record.outputs)
        yield (
            f"Nothing clearly beats the mean{' (the commonest class)' if classes else ''}. "
            "These inputs may not predict the output, or there may be too few rows to tell."
        )
    later = record.later
    rivalries = [("One would do as well by", record.holdout, record.last_value, _LAST_VALUE)]
    if later:
        opening = "On later rows, one would do as well by"
        rivalries += [
            (opening, later.scores, later.baseline, "predicting the mean"),
            (opening, later.scores, later.last_value, _LAST_VALUE),
        ]
    for opening, ours, theirs, rival in rivalries:
        pairs = zip(ours or (), theirs or (), strict=False)
        if beaten := [own.name for own, other in pairs if _loss(other) <= _loss(own)]:
            yield f"{opening} {rival} of {listed(beaten)}."


def wild_rows_remark(record: SearchRecord) -> str:
    rows = count(record.wild_rows, "row")
    return f"These errors leave out {rows} whose output is taken for a mistake." * bool(
        record.wild_rows
    )


def show_inputs(uses: Sequence[InputUse]) -> None:
    heading("Inputs that matter")
    if used := sorted((use for use in uses if use.used), key=lambda use: -use.importance):
        unit = _BAR / (used[0].importance or 1.0)
        rows = [(u.name, f"{u.importance:.0%}", "━" * round(u.importance * unit)) for u in used]
        show_table(["input", "share", ""], rows[:_INPUTS])
        if rest := used[_INPUTS:]:
            share = sum(use.importance for use in rest)
            say(f"  Together {share:.0%}: {listed([use.name for use in rest], 30)}")
    if unused := [use.name for use in uses if not use.used]:
        say(f"  Unused: {listed(unused, 30)}")


def show_leaders(record: SearchRecord, title: str) -> None:
    if record.leaderboard:
        heading(title)
        show_table(["gmstring", record.measure, "rows scored"], record.leaderboard[:_LEADERS], 4)


def _held_rows(model: Model) -> str:
    if not model.time:
        return "rows in between"
    return f"the next {model.horizon:,} rows" if (model.horizon or 1) > 1 else "the next row"


def _in_words(score: Score) -> str:
    if score.accuracy is None:
        return f"a typical miss (rmse) of {figure(score, 'rmse')}"
    ranking = "" if score.auc is None else f"an auc of {score.auc:.2f} with "
    return f"{ranking}{score.accuracy:.1%} right"


def _loss(score: Score) -> float:
    return score.rmse or score.brier or 0.0


def _methods(record: SearchRecord) -> Iterator[str]:
    if record.later:
        yield (
            "The rows seem to be in time order. For later rows, the model was tried on "
            f"{count(record.later.rows, 'row')} in blocks that knew only the earlier ones."
        )
    if record.holdout:
        yield (
            f"Each of the holdout's {count(record.holdout_rows, 'row')} was predicted by a search "
            "that it did not steer."
        )
    else:
        yield "There is no holdout. To measure the error on other rows, use 'gmbl test'."
    sample = (
        "" if record.scored_rows + record.wild_rows >= record.rows else f" of the {record.rows:,}"
    )
    yield (
        f"The search's own score is leave-one-out over {record.scored_rows:,}{sample} rows. "
        "It tends to flatter, as the model was chosen for it."
    )
    if record.wild_rows:
        yield wild_rows_remark(record)


def _show_next_step(model: Model, options: Options, saved: str | None) -> None:
    from shlex import join

    if saved:
        if is_bundle(saved):
            say(f"Saved to {saved}, with {contents(model)}. To use it, or to hand it on:")
            words = [saved]
        else:
            say(f"Saved to {saved}. To use it:")
            words = [options["data"], "--model", saved]
            words += ["--encoding", options["encoding"]] * (options["encoding"] != "utf-8")
            words += ["--sheet", options["sheet"]] * (options["sheet"] is not None)
        numeric = any(not output.classes for output in model.dataset.schema.outputs)
        say(f"  gmbl predict {join(words)} --queries FILE{' --interval' * numeric}", wrap=False)
        say(f"  gmbl report {join(words)} --out report.html", wrap=False)
    elif options["save"]:
        say(f"This model was not saved to {options['save']}.")
    elif model.tuned:
        say("To keep a model, add --save NAME.gmbl.")
    else:
        say(f"To use this model, give --gmstring '{model.gmstring}', or add --save NAME.gmbl.")


def contents(model: Model) -> str:
    """What a .gmbl file shows of the data."""
    data = model.dataset
    pairs = zip(data.schema.inputs, model.predictor.used, strict=True)
    names = [part.name for part, used in pairs if used and part.name not in data.blank]
    names += [*(y.name for y in data.schema.outputs), *filter(None, (data.group, data.weight))]
    return f"its {count(len(data), 'row')} in only the columns used ({listed(names, 30)})"
