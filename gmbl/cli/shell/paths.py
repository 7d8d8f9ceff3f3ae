"""Parameter types for files, and the checks made on them before any work starts."""

import os
from collections.abc import Iterable
from typing import Any

import click

from gmbl.errors import GmblError


class _File(click.Path):
    def __init__(self, allow_dash: bool) -> None:
        super().__init__(readable=False, allow_dash=allow_dash)
        self.name = "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # An empty name is most often a shell variable that was never set.
        if value == "" or (value == "-" and not self.allow_dash):
            self.fail(f"give the name of a file, not {value!r}.", param, ctx)
        return super().convert(value, param, ctx)


class InputFile(_File):
    """A file to read. Its reader reports a missing file, so that this exits with 1."""

    def __init__(self, allow_dash: bool = True) -> None:
        super().__init__(allow_dash)


class OutputFile(_File):
    """A file to replace. `updates` names the one input parameter that may be the same file."""

    def __init__(self, updates: str | None = None, allow_dash: bool = False) -> None:
        super().__init__(allow_dash)
        self.updates = updates


def check_files(ctx: click.Context, argfiles: Iterable[str]) -> None:
    """Refuse two readers of standard input, and outputs that are inputs or cannot be written."""
    given = [(p, ctx.params[p.name]) for p in ctx.command.params if ctx.params.get(p.name or "")]
    inputs = {param.name: path for param, path in given if isinstance(param.type, InputFile)}
    if list(inputs.values()).count("-") > 1:
        raise click.UsageError("Only one file can come from standard input (-).", ctx)
    for param, path in given:
        if isinstance(param.type, OutputFile) and path != "-":
            others = [other for name, other in inputs.items() if name != param.type.updates]
            _check_output(path, [*others, *argfiles])


def _check_output(path: str, inputs: list[str]) -> None:
    from gmbl.files import refuse_overwrite

    refuse_overwrite(path, inputs)
    folder = os.path.dirname(path) or "."
    if os.path.isdir(path):
        raise GmblError(f"{path} is a folder. Give the name of a file.")
    if os.path.isfile(path) and any(os.path.samestat(os.stat(path), os.stat(fd)) for fd in (1, 2)):
        raise GmblError(f"{path} is where this command's own output goes. Choose another file.")
    if not os.path.isdir(folder):
        raise GmblError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise GmblError(f"Cannot write {path}: permission denied. Choose another place.")
