"""A study as Python's keywords declare it. Each is turned into the option that it stands for."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, TypedDict

from gmbl.data.bounds import Limits
from gmbl.data.frames import make_table, split_columns
from gmbl.data.table import Table
from gmbl.data.text import format_number, listed, tidy
from gmbl.errors import GmblError
from gresp.spec.studyfile import Option, StudySpec
from gresp.spec.syntax import Attachment

Texts = str | Sequence[str]
Goals = Texts | Mapping[str, tuple[float, float] | None]
Rows = Any  # a dict, a list of dicts, a dict of columns, or a frame


class Declaration(TypedDict, total=False):
    """A factor is a tuple (low, high) or (low, high, step), a list of levels, or one value that is
    held. A table is a path, or rows.
    """

    factors: Mapping[str, Sequence[float | str] | float | str]
    log: Texts
    block: str
    responses: Texts
    ignore: Texts
    maximize: Goals
    minimize: Goals
    match: Mapping[str, float | tuple[float, float]]
    importance: Mapping[str, float]
    bounds: Mapping[str, Limits]
    subject_to: Texts
    exclude: Texts
    only_if: Texts
    candidates: Rows
    descriptors: Mapping[str, Rows]
    encoding: str
    sheet: str


def declared_spec(declaration: Declaration) -> StudySpec:
    if unknown := sorted(declaration.keys() - Declaration.__optional_keys__):
        known = listed(list(Declaration.__annotations__), 20)
        raise TypeError(f"Study has no keyword {unknown[0]!r}. A study is declared with {known}.")
    given: dict[str, Any] = {key: value for key, value in declaration.items() if value is not None}
    candidates, descriptors = given.pop("candidates", None), given.pop("descriptors", {})
    spec = StudySpec.from_options(option for item in given.items() for option in _options(*item))
    return replace(
        spec,
        candidates=None if candidates is None else _attachment(candidates, "candidates"),
        descriptors={
            tidy(name): _attachment(rows, f"the descriptors of {name}")
            for name, rows in descriptors.items()
        },
    )


def table_of(rows: Rows, what: str) -> Table:
    return make_table(what, *split_columns(rows, what, None))


def _options(keyword: str, value: Any) -> Iterator[Option]:
    option = {"factors": "factor", "responses": "response"}.get(keyword, keyword.replace("_", "-"))
    if not isinstance(value, Mapping):
        yield from ((option, text) for text in ([value] if isinstance(value, str) else value))
        return
    for name, detail in value.items():
        if detail is None:
            yield option, name
        elif isinstance(detail, str) or not isinstance(detail, Iterable):
            yield option, f"{name}={_text(detail)}"
        elif option == "factor" and not _is_range(detail):
            yield option, f"{name}={_levels(name, detail)}"
        else:
            yield option, f"{name}={':'.join(map(_text, detail))}"


def _is_range(values: Iterable[Any]) -> bool:
    return isinstance(values, tuple) and all(isinstance(value, Real) for value in values)


def _levels(name: str, values: Iterable[Any]) -> str:
    levels = list(map(_text, values))
    if any("|" in level for level in levels):
        raise GmblError(f"A level of {name} has a |, which separates levels. Rename it.")
    return "|".join(levels)


def _text(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return format_number(float(value))
    return "" if value is None else str(value)


def _attachment(rows: Rows, what: str) -> Attachment:
    if isinstance(rows, str | os.PathLike):
        return Attachment(os.fspath(rows))
    if getattr(getattr(rows, "index", None), "name", None):  # The levels may be pandas' index.
        rows = rows.reset_index()
    return Attachment(what, table_of(rows, what))
