"""The model file: small versioned JSON with columns and settings, but no rows.

Every later release must open version 1 whole. man/modelfile.md describes it, and
tests/model/version1 holds examples that must not be changed.
"""

from __future__ import annotations

import json
import math
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, get_args

from gmbl.data.schema import Input, Kind, Output, Schema
from gmbl.errors import GmblError
from gmbl.files import FilePath, replace_atomically
from gmbl.model.gmstring import Gmstring

if TYPE_CHECKING:
    from gmbl.model.recipe import Recipe

FORMAT = "gmbl model"
VERSION = 1
MAX_BYTES = 64 * 2**20

_NUMBER = (int, float)
_NONE = type(None)


@dataclass(frozen=True)
class SearchRecord:
    """What the search that chose a model reported. Scores are as in `gmbl search --json`."""

    gmstring: str  # the best plain one
    rows: int  # in the data at the time
    outputs: list[dict[str, Any]]
    holdout: list[dict[str, Any]] | None


@dataclass(frozen=True)
class ModelFile:
    schema: Schema
    recipe: Recipe
    group: str | None = None  # the column whose groups are left out together
    time: bool = False  # the rows are in time order
    metric: str = "rmse"
    search: SearchRecord | None = None

    @classmethod
    def read(cls, path: FilePath) -> ModelFile:
        document = _document(path)
        try:
            schema = _schema(document)
            validation = _field(document, "validation", dict)
            return cls(
                schema,
                _recipe(_field(document, "model", dict), schema),
                _field(validation, "group", str, _NONE),
                _field(validation, "time", bool),
                _choice(validation, "metric", ("rmse", "mae")),
                _record(_field(document, "search", dict, _NONE), schema),
            )
        except GmblError as error:
            raise _damaged(path, error) from None

    def write(self, path: FilePath) -> None:
        document = {
            "format": FORMAT,
            "version": VERSION,
            "model": _recipe_json(self.recipe),
            "inputs": [_input_json(column) for column in self.schema.inputs],
            "outputs": [{"name": y.name, "classes": y.classes} for y in self.schema.outputs],
            "columns": self.schema.columns,
            "validation": {"group": self.group, "time": self.time, "metric": self.metric},
            "search": asdict(self.search) if self.search else None,
        }
        text = json.dumps(document, indent=1, allow_nan=False)
        with replace_atomically(path) as file:
            file.write(text + "\n")


def refuse_foreign(path: FilePath) -> None:
    """A model replaces only a model or an empty file: anything else is likely a slip."""
    if not os.path.isfile(path):
        return
    with suppress(OSError, ValueError, RecursionError), open(path, "rb") as file:
        content = file.read(MAX_BYTES)
        document = json.loads(content) if content.strip() else {"format": FORMAT}
        if isinstance(document, dict) and document.get("format") == FORMAT:
            return
    raise GmblError(
        f"{path} exists and is not a model file, so it is not replaced. Choose another name, or "
        "delete the file first."
    )


def _document(path: FilePath) -> dict[str, Any]:
    """The JSON of a model file of a version that we can read."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES)
    except OSError as error:
        raise GmblError(f"cannot read the model file {path}: {error.strerror}") from None
    foreign = GmblError(f"{path} is not a model file; `gmbl search DATA --save FILE` makes one")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise (_damaged(path, error) if FORMAT.encode() in content else foreign) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise foreign
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise _damaged(path, "it has no valid version")
    if version > VERSION:
        raise GmblError(
            f"{path} was made by a newer release of gmbl (its format is version {version}, "
            f"and this release reads up to {VERSION}); upgrade gmbl"
        )
    return document


def _damaged(path: FilePath, cause: object) -> GmblError:
    return GmblError(
        f"the model file {path} is damaged: {cause}; restore it, or make a new one with "
        "`gmbl search DATA --save FILE`"
    )


def _input_json(column: Input) -> dict[str, Any]:
    if column.kind == "category":
        return {"name": column.name, "kind": column.kind, "levels": column.levels}
    return {"name": column.name, "kind": column.kind, "low": column.low, "high": column.high}


def _schema(document: dict[str, Any]) -> Schema:
    inputs = tuple(_input(entry) for entry in _field(document, "inputs", list))
    outputs = tuple(
        Output(_field(entry, "name", str), _names(entry, "classes"))
        for entry in _field(document, "outputs", list)
    )
    names = [column.name for column in inputs] + [column.name for column in outputs]
    if not outputs or len(set(names)) < len(names):
        raise GmblError("it needs an output, and a different name for each column")
    return Schema(inputs, outputs, _names(document, "columns"))


def _input(entry: Any) -> Input:
    name, kind = _field(entry, "name", str), _choice(entry, "kind", get_args(Kind))
    if kind == "category":
        return Input(name, kind, levels=_names(entry, "levels"))
    low, high = _number(entry, "low"), _number(entry, "high")
    if low > high:
        raise GmblError(f"the range of {name!r} runs backwards")
    return Input(name, kind, low, high)


def _recipe_json(recipe: Recipe) -> dict[str, Any]:
    if not isinstance(recipe, Gmstring):
        return {"committee": recipe.to_json()}
    fields = {
        "model": recipe.model,
        "width": None if math.isinf(recipe.width) else recipe.width,
        "neighbors": recipe.neighbors,
        "tree": recipe.tree,
        "time": recipe.time,
        "scales": recipe.scales,
    }
    return {"gmstring": fields}


def _recipe(model: dict[str, Any], schema: Schema) -> Recipe:
    if "committee" in model:
        from gmbl.model.committee import Committee

        return Committee.from_json(_field(model, "committee", dict), schema)
    fields = _field(model, "gmstring", dict)
    width, scales = _field(fields, "width", *_NUMBER, _NONE), _field(fields, "scales", list)
    if len(scales) != len(schema.inputs):
        raise GmblError(f"it has {len(scales)} scales for {len(schema.inputs)} inputs")
    return Gmstring(
        _field(fields, "model", str),
        math.inf if width is None else _number(fields, "width"),
        _field(fields, "neighbors", int),
        _field(fields, "tree", str),
        _field(fields, "time", bool),
        tuple(None if scale is None else _number({"scales": scale}, "scales") for scale in scales),
    )


def _record(search: dict[str, Any] | None, schema: Schema) -> SearchRecord | None:
    if search is None:
        return None
    gmstring = Gmstring.parse(_field(search, "gmstring", str), len(schema.inputs))
    outputs, holdout = _field(search, "outputs", list), _field(search, "holdout", list, _NONE)
    for entry in outputs + (holdout or []):
        _field(entry, "name", str)
        for figure in entry.keys() - {"name"}:
            _field(entry, figure, *_NUMBER, _NONE)
    return SearchRecord(str(gmstring), _field(search, "rows", int), outputs, holdout)


def _field(parent: Any, key: str, *types: type) -> Any:
    if not isinstance(parent, dict) or key not in parent:
        raise GmblError(f'"{key}" is missing')
    value = parent[key]
    if type(value) not in types or (type(value) is float and not math.isfinite(value)):
        raise GmblError(f'"{key}" cannot be {value!r:.40}')
    return value


def _number(parent: Any, key: str) -> float:
    value = _field(parent, key, *_NUMBER)
    try:
        return float(value)
    except OverflowError:
        raise GmblError(f'"{key}" is too large') from None


def _choice(parent: Any, key: str, choices: tuple[str, ...]) -> Any:
    if (value := _field(parent, key, str)) not in choices:
        raise GmblError(f'"{key}" is {value!r:.40}, and must be one of {", ".join(choices)}')
    return value


def _names(parent: Any, key: str) -> tuple[str, ...]:
    names = _field(parent, key, list)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise GmblError(f'"{key}" must be a list of different names')
    return tuple(names)
