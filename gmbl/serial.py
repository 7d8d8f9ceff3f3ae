"""Typed objects to JSON and back, by their fields' annotations: the one serialiser of both tools.

A dataclass or a named tuple is an object with a key for each field. A field that is added with a
default needs no further code, and older files still open. Field names are the format, and must
stay; `saved_as` gives a field another key, or none. A class checks what its types cannot say in
`__post_init__`, as files may have been edited.
"""

import math
import sys
import typing
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, NamedTuple

from gmbl.errors import GmblError

Json = dict[str, Any]

_NO_MATCH = object()
_LARGEST_WHOLE = 2**62


class NewerFormat(GmblError):
    """The JSON has a kind or a setting that this release does not know. The message names it."""


class Tagged:
    """A dataclass that is saved as its `kind` and the fields that differ from their defaults.

    So a field may be of any of its type's subclasses, and a new kind is one class. Each direct
    subclass of `Tagged` has its own set of kinds. An unknown setting is refused, not skipped.
    """

    kind: ClassVar[str]
    _kinds: ClassVar[dict[str, type["Tagged"]]]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if Tagged in cls.__bases__:
            cls._kinds = {}
        if "kind" in vars(cls):
            cls._kinds[cls.kind] = cls

    @classmethod
    def import_kinds(cls) -> None:
        """Import the modules of further kinds. It is called when one is not known yet."""

    def saved_form(self) -> Json:
        values = ((field, getattr(self, field.name)) for field in _fields(type(self)))
        return {"kind": self.kind} | {f.key: to_json(v) for f, v in values if v != f.default}


def saved_as(key: str | None) -> dict[str, str | None]:
    """The `metadata` of a field with another key. With None it is not saved."""
    return {"key": key}


def to_json(value: Any) -> Any:
    """Strict JSON, in which NaN and infinity are null. An object's own `to_json` is heeded."""
    if isinstance(value, Tagged):
        return value.saved_form()
    if hasattr(value, "to_json"):
        return to_json(value.to_json())
    if _is_record(type(value)):
        return fields_to_json(value)
    if hasattr(value, "tolist"):  # numpy
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(to_json, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def fields_to_json(record: Any) -> Json:
    return {field.key: to_json(getattr(record, field.name)) for field in _fields(type(record))}


def from_json(expected: Any, value: Any, key: str) -> Any:
    """`value` as the annotated type `expected`. An error names the `key` that it stands under."""
    for choice in _choices(expected):
        if (found := _matching(choice, value, key)) is not _NO_MATCH:
            return found
    raise GmblError(f'"{key}" cannot be {value!r:.40}')


def fields_from_json(kind: Any, value: Json, **arguments: Any) -> Any:
    """The dataclass or named tuple `kind`. `arguments` are for fields that are not saved."""
    for name, key, default in _fields(kind):
        if key in value:
            arguments[name] = from_json(_hints(kind)[name], value[key], key)
        elif default is MISSING:
            raise GmblError(f'"{key}" is missing')
    return kind(**arguments)


def _matching(expected: Any, value: Any, key: str) -> Any:
    if expected is float:  # Data may reach the largest float, but a setting would overflow.
        largest = sys.float_info.max if key in ("low", "high") else 9e307
        return float(value) if type(value) in (int, float) and abs(value) <= largest else _NO_MATCH
    if expected is int:
        return value if type(value) is int and abs(value) < _LARGEST_WHOLE else _NO_MATCH
    if expected in (bool, str, NoneType, Any):
        return value if expected in (type(value), Any) else _NO_MATCH
    origin, inner = typing.get_origin(expected), typing.get_args(expected)
    if origin is Literal:
        return value if value in inner else _NO_MATCH
    if isinstance(value, list) and origin in (tuple, list, Sequence):
        types = inner if origin is tuple and ... not in inner else inner[:1] * len(value)
        if len(types) == len(value):
            items = [from_json(kind, item, key) for kind, item in zip(types, value, strict=True)]
            return items if origin is list else tuple(items)
    elif isinstance(value, list) and origin is None and list in expected.__bases__:
        return expected(from_json(expected.__orig_bases__[0], value, key))
    elif isinstance(value, dict) and origin in (dict, Mapping):
        return {name: from_json(inner[1], item, key) for name, item in value.items()}
    elif isinstance(value, dict) and origin is None:
        if issubclass(expected, Tagged):
            return _tagged(expected, value)
        if _is_record(expected):
            return fields_from_json(expected, value)
    return _NO_MATCH


def _tagged(expected: type[Tagged], value: Json) -> Any:
    if not isinstance(name := value.get("kind"), str):
        raise GmblError('"kind" is missing')
    if name not in expected._kinds:
        expected.import_kinds()
    if (kind := expected._kinds.get(name)) is None:
        raise NewerFormat(f"a part of the kind {name!r:.40}")
    if not issubclass(kind, expected):
        return _NO_MATCH
    found = fields_from_json(kind, value)
    if unknown := value.keys() - {"kind", *(field.key for field in _fields(kind))}:
        raise NewerFormat(f"the setting {min(unknown)!r:.40}")
    return found


@cache  # A model's trees have thousands of numbers.
def _choices(expected: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(expected) in (UnionType, typing.Union)
    return typing.get_args(expected) if is_union else (expected,)


class _Field(NamedTuple):
    name: str
    key: str
    default: Any


def _is_record(kind: type) -> bool:
    return is_dataclass(kind) or hasattr(kind, "_field_defaults")


def _saved_fields(kind: Any) -> list[_Field]:
    if not is_dataclass(kind):
        return [
            _Field(name, name, kind._field_defaults.get(name, MISSING)) for name in kind._fields
        ]
    return [
        _Field(f.name, key, f.default if f.default_factory is MISSING else f.default_factory())
        for f in fields(kind)
        if f.init and (key := f.metadata.get("key", f.name))
    ]


_fields: Any = cache(_saved_fields)
_hints: Any = cache(typing.get_type_hints)
