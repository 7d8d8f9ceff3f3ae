"""The saved form of a tuned model, which is a tree of parts.

A part is a frozen dataclass. It is saved as its `kind` and those fields that differ from their
defaults. So a field that is added with a default, or a new kind of part, needs no new version of
the model file. The names of kinds and fields are the file's format, and must stay.
"""

import typing
from collections.abc import Iterable, Iterator
from dataclasses import MISSING, fields
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from types import NoneType, UnionType
from typing import Any, ClassVar

from gmbl.committee import fits
from gmbl.data.schema import Schema
from gmbl.errors import GmblError

_KINDS: dict[str, type["Part"]] = {}


class NewerPart(GmblError):
    """The file has a kind or a field that this release does not know."""


class Part:
    kind: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    def saved_form(self) -> dict[str, Any]:
        values = ((field, getattr(self, field.name)) for field in fields(self))
        changed = {field.name: _plain(value) for field, value in values if value != field.default}
        return {"kind": self.kind} | changed

    def check(self, schema: Schema) -> None:
        """Raise unless the settings can work on these columns. Files may have been edited."""
        for part in _parts_in(getattr(self, field.name) for field in fields(self)):
            part.check(schema)


def require(condition: object, key: str) -> None:
    if not condition:
        raise GmblError(f'the tuned model has impossible "{key}"')


def rounded(values: Iterable[float]) -> tuple[float, ...]:
    """Six digits are more than tuning can tell, and keep a model file short."""
    return tuple(float(f"{value:.6g}") for value in values)


def from_json(expected: Any, value: Any, key: str) -> Any:
    """`value` as the annotated type `expected`."""
    for choice in typing.get_args(expected) if isinstance(expected, UnionType) else (expected,):
        if choice is float and type(value) in (int, float) and abs(value) < 1e308:
            return float(value)
        if choice is type(value) and choice in (int, bool, str, NoneType):
            if choice is not int or abs(value) < 2**62:
                return value
        elif isinstance(value, list) and typing.get_origin(choice) is tuple:
            inner = typing.get_args(choice)[0]
            return tuple(from_json(inner, each, key) for each in value)
        elif (
            isinstance(value, dict)
            and isinstance(choice, type)
            and issubclass(choice, Part)
            and issubclass(kind := _kind_of(value), choice)
        ):
            return _part(kind, value)
    raise GmblError(f'"{key}" cannot be {value!r:.40}')


def _kind_of(value: dict[str, Any]) -> type[Part]:
    if not isinstance(name := value.get("kind"), str):
        raise GmblError('"kind" is missing')
    if name not in _KINDS:
        for module in iter_modules(fits.__path__):
            if not module.name.endswith("_kernels"):  # they would load numba
                import_module(f"{fits.__name__}.{module.name}")
    if name not in _KINDS:
        raise NewerPart(f"a part of the kind {name!r:.40}")
    return _KINDS[name]


def _part(kind: type[Part], value: dict[str, Any]) -> Part:
    for field in fields(kind):
        if field.name not in value and field.default is MISSING:
            raise GmblError(f'"{field.name}" is missing')
    given = value.keys() - {"kind"}
    for name in given - {field.name for field in fields(kind)}:
        raise NewerPart(f"the setting {name!r:.40}")
    return kind(**{name: from_json(_hints(kind)[name], value[name], name) for name in given})


_hints: Any = cache(typing.get_type_hints)


def _plain(value: Any) -> Any:
    if isinstance(value, Part):
        return value.saved_form()
    return [_plain(each) for each in value] if isinstance(value, tuple) else value


def _parts_in(values: Iterable[Any]) -> Iterator[Part]:
    for value in values:
        if isinstance(value, Part):
            yield value
        elif isinstance(value, tuple):
            yield from (each for each in value if isinstance(each, Part))
