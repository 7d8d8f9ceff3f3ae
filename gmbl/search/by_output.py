"""The search for outputs that are known in different rows: one search for each, and one report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from gmbl.data.dataset import Dataset
from gmbl.data.text import count, find_name, listed
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.inspection.importance import input_uses
from gmbl.search.report import KINDS_OF_ROWS, SearchReport
from gmbl.search.settings import Options
from gmbl.structure.by_output import ByOutput

Search = Callable[[Dataset, Options, Predictor | None], SearchReport]

_SCORES = ("scores", "holdout", "baseline", "holdout_baseline", "last_value")
_AT_ONCE = 1e-3  # seconds, after Ctrl-C


def search_by_output(
    search: Search, dataset: Dataset, options: Options, start: Predictor | None
) -> SearchReport:
    """Outputs that follow each other and have the same gaps are searched together."""
    schema = dataset.schema
    gaps = [np.isnan(dataset.y[:, columns.start]).tobytes() for columns in schema.output_slices()]
    runs = [list(run) for _, run in groupby(range(len(gaps)), gaps.__getitem__)]
    is_alike = isinstance(start, ByOutput) and start.counts == tuple(map(len, runs))
    starts = start.models if isinstance(start, ByOutput) and is_alike else [None] * len(runs)
    names = [output.name for output in schema.outputs]
    for name in (name for name in options.bounds if find_name(names, name) is None):
        raise GmblError(f"there are bounds for {name}, but the outputs are {listed(names)}")
    reports: list[SearchReport] = []
    for run, earlier in zip(runs, starts, strict=True):
        own = replace(schema.of_outputs(run), keeps_output_gaps=False)
        part = dataset.conform(own, dataset.blank)
        if len(part) < 2:
            raise GmblError(
                f"{names[run[0]]} has {count(len(part), 'value')}, and needs two or more"
            )
        bounds = {k: v for k, v in options.bounds.items() if find_name(names, k) in run}
        is_hurried = any(report.interrupted for report in reports)
        seconds = _AT_ONCE if is_hurried else options.seconds and options.seconds / len(runs)
        report = search(part, replace(options, bounds=bounds, seconds=seconds), earlier)
        if not report.tuned:  # cut short before it had a committee
            report = search(part, replace(options, bounds=bounds, seconds=_AT_ONCE), None)
            report = replace(report, interrupted=True)
        reports.append(report)
    return _joined(reports, dataset)


def _joined(reports: Sequence[SearchReport], dataset: Dataset) -> SearchReport:
    models: Any = tuple(report.predictor for report in reports)
    model = ByOutput(models, tuple(len(report.schema.outputs) for report in reports))
    figures: dict[str, Any] = {name: _side_by_side(reports, name) for name in _SCORES}
    for name in KINDS_OF_ROWS:
        kinds = [getattr(report, name) for report in reports]
        lists = {key: _side_by_side(kinds, key) for key in ("scores", "baseline", "last_value")}
        figures[name] = replace(kinds[0], **lists) if all(kinds) else None
    rows = listed([f"{y.name} {each.rows:,}" for each in reports for y in each.schema.outputs])
    notices = [f"each output uses the rows that have it: {rows}"]
    verdicts = [report.beats_mean for report in reports if report.beats_mean is not None]
    return replace(
        reports[0],
        predictor=model,
        schema=dataset.schema,
        rows=len(dataset),
        scored_rows=max(report.scored_rows for report in reports),
        holdout_rows=max(report.holdout_rows for report in reports),
        wild_rows=sum(report.wild_rows for report in reports),
        beats_mean=any(verdicts) if verdicts else None,
        inputs=input_uses(Rows.of(dataset), model),
        interrupted=any(report.interrupted for report in reports),
        notices=[*dict.fromkeys(notices + [text for each in reports for text in each.notices])],
        held_out=None,
        **figures,
    )


def _side_by_side(parts: Sequence[Any], name: str) -> list[Any] | None:
    lists = [getattr(part, name, None) or [] for part in parts]
    return [score for scores in lists for score in scores] if all(lists) else None
