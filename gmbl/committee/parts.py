"""The saved form of a tuned model, which is a tree of parts.

A part is a frozen dataclass, which `gmbl.serial` saves. A field that is added with a default, or a
new kind of part, needs no new version of the model file.
"""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from gmbl.committee import fits
from gmbl.data.schema import Schema
from gmbl.errors import GmblError
from gmbl.serial import Tagged


class Part(Tagged):
    @classmethod
    def import_kinds(cls) -> None:
        for module in iter_modules(fits.__path__):
            if not module.name.endswith("_kernels"):  # they would load numba
                import_module(f"{fits.__name__}.{module.name}")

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


def _parts_in(values: Iterable[Any]) -> Iterator[Part]:
    for value in values:
        if isinstance(value, Part):
            yield value
        elif isinstance(value, tuple):
            yield from (each for each in value if isinstance(each, Part))
