"""What `predict` and `neighbors` share: a model and its queries, a batch at a time."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from gmbl.cli.loading import Options, load_model, sheets
from gmbl.cli.shell import output
from gmbl.report import reporter

if TYPE_CHECKING:
    from gmbl import Dataset, Model
    from gmbl.data.queries import Batch


def load_with_queries(options: Options) -> tuple[Model, Iterator[Batch]]:
    if bool(options["query"]) == (options["queries"] is not None):
        raise click.UsageError('Give either --query "1 2 3" or --queries FILE.')

    def try_first_batch(dataset: Dataset) -> None:
        if not _is_stream(options["queries"]):
            next(_read(options, dataset, [False] * len(dataset.schema.inputs)))

    model = load_model(options, try_first_batch)
    return model, _watched(options, model)


def _is_stream(path: str | None) -> bool:
    """A pipe can be read only once, and may stay silent for long."""
    return path is not None and (path == "-" or (os.path.exists(path) and not os.path.isfile(path)))


def _read(options: Options, dataset: Dataset, used: Sequence[bool]) -> Iterator[Batch]:
    from gmbl.data.queries import beside, from_texts

    if options["query"]:
        return from_texts(options["query"], dataset.schema, used)
    return beside(dataset, options["queries"], used, options["encoding"], sheets(options)[1])


def _watched(options: Options, model: Model) -> Iterator[Batch]:
    unwatched = output.on_terminal() or _is_stream(options["queries"])
    with nullcontext() if unwatched else reporter().task("queries answered", 0) as advance:
        for batch in _read(options, model.dataset, model.predictor.needed):
            yield batch
            if advance:
                advance(len(batch))
