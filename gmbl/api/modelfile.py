"""The model file: small versioned JSON with columns and settings, but no rows.

Every release must open the files of all earlier ones. man/modelfile.md describes it, and
tests/model/version1 holds examples that must not be changed.
"""

from __future__ import annotations

import json
import math
import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, get_args

from gmbl.api.migration import committee_from_version_1
from gmbl.committee.parts import NewerPart, from_json
from gmbl.data.schema import Input, Kind, Output, Schema
from gmbl.engine.gmstring import GmstringPredictor
from gmbl.engine.predictor import Predictor
from gmbl.errors import GmblError
from gmbl.files import FilePath, replace_atomically
from gmbl.model.gmstring import Gmstring

FORMAT = "gmbl model"
VERSION = 2
MAX_BYTES = 64 * 2**20

_NUMBER = (int, float)
_NONE = type(None)
_VALIDATION = ("group", "time", "metric", "weight", "horizon")
_LIST_OF_NUMBERS = re.compile(r"\[\n[-+.,\de\s]+\]")  # each goes on one line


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
    predictor: Predictor
    group: str | None = None  # the column whose groups are left out together
    time: bool = False  # the rows are in time order
    metric: str = "rmse"
    search: SearchRecord | None = None
    weight: str | None = None  # the column of the rows' precisions
    horizon: int | None = None  # how many rows ahead it was tuned for

    @classmethod
    def read(cls, path: FilePath) -> ModelFile:
        document = _document(path)
        try:
            schema = _schema(document)
            validation = _field(document, "validation", dict)
            return cls(
                schema,
                _predictor(_field(document, "model", dict), schema, document["version"]),
                _field(validation, "group", str, _NONE),
                _field(validation, "time", bool),
                _choice(validation, "metric", ("rmse", "mae")),
                _record(_field(document, "search", dict, _NONE), schema),
                _optional(validation, "weight", None, str, _NONE),
                _horizon(validation),
            )
        except NewerPart as error:
            raise GmblError(
                f"{path} was made by a newer release of gmbl, as it has {error}; upgrade gmbl"
            ) from None
        except GmblError as error:
            raise _damaged(path, error) from None

    def write(self, path: FilePath) -> None:
        document = {
            "format": FORMAT,
            "version": VERSION,
            "model": self.predictor.to_json(),
            "inputs": [_input_json(column) for column in self.schema.inputs],
            "outputs": [{"name": y.name, "classes": y.classes} for y in self.schema.outputs],
            "columns": self.schema.columns,
            "keeps_gaps": self.schema.keeps_gaps,
            "validation": {key: getattr(self, key) for key in _VALIDATION},
            "search": asdict(self.search) if self.search else None,
        }
        text = json.dumps(document, indent=1, allow_nan=False)
        text = _LIST_OF_NUMBERS.sub(lambda found: "".join(found[0].split()), text)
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
    keys = (
        ("name", "kind", "levels") if column.kind == "category" else ("name", "kind", "low", "high")
    )
    unusual = [key for key in ("sparse", "gap_codes") if getattr(column, key)]
    return {key: getattr(column, key) for key in (*keys, *unusual)}


def _schema(document: dict[str, Any]) -> Schema:
    inputs = tuple(_input(entry) for entry in _field(document, "inputs", list))
    outputs = tuple(
        Output(_field(entry, "name", str), _names(entry, "classes"))
        for entry in _field(document, "outputs", list)
    )
    names = [column.name for column in inputs] + [column.name for column in outputs]
    if not outputs or len(set(names)) < len(names):
        raise GmblError("it needs an output, and a different name for each column")
    keeps_gaps = _optional(document, "keeps_gaps", False, bool)
    return Schema(inputs, outputs, _names(document, "columns"), keeps_gaps)


def _input(entry: Any) -> Input:
    name, kind = _field(entry, "name", str), _choice(entry, "kind", get_args(Kind))
    sparse = _optional(entry, "sparse", False, bool)
    if kind == "category":
        return Input(name, kind, levels=_names(entry, "levels"), sparse=sparse)
    low, high = _number(entry, "low"), _number(entry, "high")
    if low > high:
        raise GmblError(f"the range of {name!r} runs backwards")
    codes = (
        _number({"gap_codes": c}, "gap_codes") for c in _optional(entry, "gap_codes", [], list)
    )
    return Input(name, kind, low, high, sparse=sparse, gap_codes=tuple(codes))


def _predictor(model: dict[str, Any], schema: Schema, version: int) -> Predictor:
    if "committee" not in model:
        return GmstringPredictor(_gmstring(_field(model, "gmstring", dict), schema))
    from gmbl.committee.committee import Committee

    saved = _field(model, "committee", dict)
    if version == 1:
        try:
            saved = committee_from_version_1(saved, len(schema.outputs))
        except KeyError as error:
            raise GmblError(f'"{error.args[0]}" is missing') from None
        except (IndexError, TypeError, ValueError):
            raise GmblError("the tuned model has impossible settings") from None
    committee: Committee = from_json(Committee, saved, "committee")
    committee.check(schema)
    return committee


def _gmstring(fields: dict[str, Any], schema: Schema) -> Gmstring:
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
    gmstring = Gmstring.parse(_field(search, "gmstring", str), len(schema.required_inputs()))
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


def _optional(parent: Any, key: str, default: Any, *types: type) -> Any:
    return _field(parent, key, *types) if key in parent else default


def _horizon(validation: dict[str, Any]) -> int | None:
    horizon: int | None = _optional(validation, "horizon", None, int, _NONE)
    if horizon is not None and not 0 < horizon < 2**62:
        raise GmblError(f'"horizon" cannot be {horizon}')
    return horizon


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
