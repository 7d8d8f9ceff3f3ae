"""The model file: small versioned JSON with columns and settings, but no rows.

A .gmbl file has one inside it, beside the rows.

Every release must open the files of all earlier ones. man/modelfile.md describes it, and
tests/storage/version1 holds examples that must not be changed.
"""

from __future__ import annotations

import dataclasses
import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

from gmbl.data.formats import bundle, is_bundle
from gmbl.data.schema import Input, Kind, Output, Schema
from gmbl.engine.predictor import Predictor
from gmbl.errors import GmblError
from gmbl.files import FilePath, not_replaced
from gmbl.gmstring.predictor import GmstringPredictor
from gmbl.gmstring.syntax import Gmstring
from gmbl.inspection.scores import checked_thresholds
from gmbl.serial import NewerFormat, from_json
from gmbl.storage.fields import (
    NONE,
    NUMBER,
    Json,
    choice,
    field,
    names,
    number,
    numbers,
    optional,
    whole,
)
from gmbl.storage.migration import committee_from_version_1
from gmbl.storage.profile import Census
from gmbl.storage.record import SearchRecord

FORMAT = "gmbl model"
VERSION = 2
MAX_BYTES = 64 * 2**20

_VALIDATION = ("group", "time", "metric", "weight", "horizon")
_LIST_OF_NUMBERS = re.compile(r"\[\n[-+.,\de\s]+\]")  # each goes on one line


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
    thresholds: dict[str, float] = dataclasses.field(default_factory=dict)
    census: Census | None = dataclasses.field(default=None, compare=False)
    blank: tuple[str, ...] = ()  # inputs that only hold their places

    @classmethod
    def read(cls, path: FilePath) -> ModelFile:
        document = _document(path)
        try:
            schema = _schema(document)
            validation = field(document, "validation", dict)
            search = field(document, "search", dict, NONE)
            census = optional(document, "census", None, dict, NONE)
            horizon = optional(validation, "horizon", None, int, NONE)
            return cls(
                schema,
                _predictor(field(document, "model", dict), schema, document["version"]),
                field(validation, "group", str, NONE),
                field(validation, "time", bool),
                choice(validation, "metric", ("rmse", "mae")),
                None if search is None else SearchRecord.from_json(search, schema),
                optional(validation, "weight", None, str, NONE),
                None if horizon is None else whole(validation, "horizon", 1),
                _thresholds(optional(document, "thresholds", {}, dict), schema),
                None if census is None else Census.from_json(census),
                _blank(document, schema),
            )
        except NewerFormat as error:
            raise GmblError(
                f"{path} was made by a newer release of gmbl, as it has {error}; upgrade gmbl"
            ) from None
        except GmblError as error:
            raise _damaged(path, error) from None

    def text(self) -> str:
        document = {
            "format": FORMAT,
            "version": VERSION,
            "model": self.predictor.to_json(),
            "inputs": [_input_json(column) for column in self.schema.inputs],
            "outputs": [{"name": y.name, "classes": y.classes} for y in self.schema.outputs],
            "columns": self.schema.columns,
            "keeps_gaps": self.schema.keeps_gaps,
            "validation": {key: getattr(self, key) for key in _VALIDATION},
            "search": self.search and self.search.to_json(),
            "thresholds": self.thresholds,
            "census": self.census and self.census.to_json(),
            "blank": self.blank,
        }
        text = json.dumps(document, indent=1, allow_nan=False)
        return _LIST_OF_NUMBERS.sub(lambda found: "".join(found[0].split()), text) + "\n"


def refuse_foreign(path: FilePath) -> None:
    """A model replaces only a model or an empty file: anything else is likely a slip."""
    if is_bundle(path):
        return
    with suppress(OSError, ValueError, RecursionError), open(path, "rb") as file:
        content = file.read(MAX_BYTES)
        document = json.loads(content) if content.strip() else {"format": FORMAT}
        if isinstance(document, dict) and document.get("format") == FORMAT:
            return
    raise not_replaced(path, "exists and is not a model file")


def _document(path: FilePath) -> Json:
    """The JSON of a model file of a version that we can read."""
    try:
        with open(path, "rb") as file:
            content = bundle.read_settings(path) if is_bundle(path) else file.read(MAX_BYTES)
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


def _input_json(column: Input) -> Json:
    keys = (
        ("name", "kind", "levels") if column.kind == "category" else ("name", "kind", "low", "high")
    )
    unusual = [key for key in ("sparse", "gap_codes") if getattr(column, key)]
    return {key: getattr(column, key) for key in (*keys, *unusual)}


def _schema(document: Json) -> Schema:
    inputs = tuple(_input(entry) for entry in field(document, "inputs", list))
    outputs = tuple(
        Output(field(entry, "name", str), names(entry, "classes"))
        for entry in field(document, "outputs", list)
    )
    if not outputs or len({part.name for part in inputs + outputs}) < len(inputs + outputs):
        raise GmblError("it needs an output, and a different name for each column")
    keeps_gaps = optional(document, "keeps_gaps", False, bool)
    return Schema(inputs, outputs, names(document, "columns"), keeps_gaps)


def _input(entry: Any) -> Input:
    name, kind = field(entry, "name", str), choice(entry, "kind", get_args(Kind))
    sparse = optional(entry, "sparse", False, bool)
    if kind == "category":
        return Input(name, kind, levels=names(entry, "levels"), sparse=sparse)
    low, high = number(entry, "low"), number(entry, "high")
    if low > high:
        raise GmblError(f"the range of {name!r} runs backwards")
    return Input(name, kind, low, high, sparse=sparse, gap_codes=numbers(entry, "gap_codes"))


def _predictor(model: Json, schema: Schema, version: int) -> Predictor:
    if "committee" not in model:
        return GmstringPredictor(_gmstring(field(model, "gmstring", dict), schema))
    from gmbl.committee.committee import Committee

    saved = field(model, "committee", dict)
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


def _gmstring(fields: Json, schema: Schema) -> Gmstring:
    width, scales = field(fields, "width", *NUMBER, NONE), field(fields, "scales", list)
    if len(scales) != len(schema.inputs):
        raise GmblError(f"it has {len(scales)} scales for {len(schema.inputs)} inputs")
    return Gmstring(
        field(fields, "model", str),
        math.inf if width is None else number(fields, "width"),
        field(fields, "neighbors", int),
        field(fields, "tree", str),
        field(fields, "time", bool),
        tuple(None if scale is None else number({"scales": scale}, "scales") for scale in scales),
    )


def _thresholds(saved: Json, schema: Schema) -> dict[str, float]:
    return checked_thresholds(schema, {name: number(saved, name) for name in saved})


def _blank(document: Json, schema: Schema) -> tuple[str, ...]:
    blank = names(document, "blank") if "blank" in document else ()
    if set(blank) - {part.name for part in schema.inputs if part == part.blanked()}:
        raise GmblError('"blank" names a column that is no blank input')
    return blank
