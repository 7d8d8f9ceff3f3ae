"""The model file: small versioned JSON with columns and settings, but no rows.

A .gmbl file has one inside it, beside the rows.

Every release must open the files of all earlier ones. man/modelfile.md describes it, and
tests/storage/version1 holds examples that must not be changed.
"""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from gmbl.data.dataset import Dataset
from gmbl.data.formats import bundle, is_bundle
from gmbl.data.schema import Input, Schema
from gmbl.engine.predictor import Predictor
from gmbl.errors import GmblError
from gmbl.files import FilePath, not_replaced
from gmbl.gmstring.predictor import GmstringPredictor
from gmbl.gmstring.syntax import Gmstring
from gmbl.inspection.scores import check_metric, checked_thresholds
from gmbl.search.report import SearchReport
from gmbl.serial import Json, NewerFormat, fields_from_json, fields_to_json, from_json, saved_as
from gmbl.storage.migration import committee_from_version_1, with_second_model_apart
from gmbl.storage.profile import DataProfile

FORMAT = "gmbl model"
VERSION = 2
MAX_BYTES = 64 * 2**20

_LIST_OF_NUMBERS = re.compile(r"\[\n[-+.,\de\s]+\]")  # each goes on one line


@dataclass(frozen=True)
class Scoring:
    """How the model's rows are left out and scored."""

    group: str | None  # the column whose groups are left out together
    time: bool  # the rows are in time order
    metric: str
    weight: str | None = None  # the column of the rows' precisions
    horizon: int | None = None  # how many rows ahead it was tuned for

    def __post_init__(self) -> None:
        check_metric(self.metric)
        if self.horizon is not None and self.horizon < 1:
            raise GmblError(f'"horizon" cannot be {self.horizon}')


@dataclass(frozen=True)
class ModelFile:
    """The first three fields are read by `read`, as each needs those before it."""

    schema: Schema = field(metadata=saved_as(None))
    predictor: Predictor = field(metadata=saved_as(None))
    report: SearchReport | None = field(metadata=saved_as(None))
    scoring: Scoring = field(metadata=saved_as("validation"))
    thresholds: dict[str, float] = field(default_factory=dict)
    profile: DataProfile | None = field(default=None, compare=False, metadata=saved_as("census"))
    blank: tuple[str, ...] = ()  # inputs that only hold their places
    window: int | None = None  # It predicts from only the latest so many rows.
    # Of the rows in a .gmbl file:
    searched: int | None = None  # how many of the first were there at the search
    lineage: int | None = None  # a checksum of those that it began with

    def __post_init__(self) -> None:
        if set(self.blank) - {part.name for part in self.schema.inputs if part == part.blanked()}:
            raise GmblError('"blank" names a column that is no blank input')
        if (self.window is not None and self.window < 1) or (self.searched or 0) < 0:
            raise GmblError('"window" or "searched" is too small')

    def searched_rows(self, data: Dataset, are_own: bool = True) -> int:
        """How many of the first rows of `data` the search knew. It is all, if none were added."""
        if self.report is None:
            return len(data)
        if are_own and self.searched is not None:
            return min(self.searched, len(data))
        has_more = self.report.rows < len(data)
        if has_more and (not self.profile or self.profile.begins(data, self.predictor)):
            return self.report.rows
        return len(data)

    @classmethod
    def read(cls, path: FilePath) -> "ModelFile":
        document = _document(path)
        try:
            schema = _schema(document)
            predictor = _predictor(_object(document, "model"), schema, document["version"])
            saved = fields_from_json(cls, document, schema=schema, predictor=predictor, report=None)
            thresholds = checked_thresholds(schema, saved.thresholds)
            saved = replace(saved, thresholds=thresholds)
            return replace(saved, report=_report(document, saved))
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
            **fields_to_json(self.schema),
            "inputs": list(map(_input_json, self.schema.inputs)),
            "search": self.report and fields_to_json(self.report),
            **fields_to_json(self),
        }
        text = json.dumps(document, indent=1, allow_nan=False)
        return _LIST_OF_NUMBERS.sub(lambda found: "".join(found[0].split()), text) + "\n"


def window_in(path: FilePath) -> object:
    """Of the model in this file, if it is one."""
    with suppress(GmblError):
        return _document(path).get("window")
    return None


def refuse_foreign(path: FilePath) -> None:
    """A model replaces only a model or an empty file: anything else is likely a slip."""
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


def _object(parent: Json, key: str) -> Json:
    if key not in parent:
        raise GmblError(f'"{key}" is missing')
    return from_json(Json, parent[key], key)


def _input_json(part: Input) -> Json:
    """A category has levels, and any other input a range."""
    foreign = ("low", "high") if part.kind == "category" else ("levels",)
    return {key: value for key, value in fields_to_json(part).items() if key not in foreign}


def _schema(document: Json) -> Schema:
    schema: Schema = fields_from_json(Schema, document)
    for part, saved in zip(schema.inputs, document["inputs"], strict=True):
        for key in ("kind", "levels") if part.kind == "category" else ("kind", "low", "high"):
            if key not in saved:  # A default would pass for the input's own.
                raise GmblError(f'"{key}" is missing')
        if part.low > part.high:
            raise GmblError(f"the range of {part.name!r} runs backwards")
    names = [part.name for part in schema.inputs + schema.outputs]
    labels = [part.levels for part in schema.inputs] + [part.classes for part in schema.outputs]
    if not schema.outputs or any(len(set(each)) < len(each) for each in (names, *labels)):
        raise GmblError("it needs an output, and a different name for each column and level")
    return schema


def _report(document: Json, saved: ModelFile) -> SearchReport | None:
    if document.get("search") is None:
        return None
    report: SearchReport = fields_from_json(
        SearchReport,
        _object(document, "search"),
        predictor=saved.predictor,
        schema=saved.schema,
        horizon=saved.scoring.horizon or (1 if saved.scoring.time else None),
        thresholds=saved.thresholds,
    )
    report.check()
    return report


def _predictor(model: Json, schema: Schema, version: int) -> Predictor:
    if "committee" not in model:
        return GmstringPredictor(_gmstring(_object(model, "gmstring"), schema))
    from gmbl.committee.committee import Committee

    saved = _object(model, "committee")
    if version == 1:
        try:
            saved = committee_from_version_1(saved, len(schema.outputs))
        except KeyError as error:
            raise GmblError(f'"{error.args[0]}" is missing') from None
        except (IndexError, TypeError, ValueError):
            raise GmblError("the tuned model has impossible settings") from None
    saved = with_second_model_apart(saved)
    kind: Any = Committee
    if saved.get("kind") != Committee.kind:
        from gmbl.structure.by_output import ByOutput
        from gmbl.structure.wrapper import Wrapper

        kind = Wrapper | ByOutput
    tuned = from_json(kind, saved, "committee")
    tuned.check(schema)
    assert isinstance(tuned, Predictor)
    return tuned


def _gmstring(saved: Json, schema: Schema) -> Gmstring:
    """JSON has no infinity, so the width of a global fit is null."""
    if absent := {"tree", "time", "scales"} - saved.keys():
        raise GmblError(f'"{min(absent)}" is missing')
    is_global = saved.get("width", 0) is None
    gmstring: Gmstring = fields_from_json(Gmstring, saved | {"width": 1} if is_global else saved)
    if len(gmstring.scales) != len(schema.inputs):
        raise GmblError(f"it has {len(gmstring.scales)} scales for {len(schema.inputs)} inputs")
    return replace(gmstring, width=math.inf) if is_global else gmstring
