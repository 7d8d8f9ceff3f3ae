import json
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pytest

from gmbl.errors import GmblError
from gmbl.serial import NewerFormat, Tagged, from_json, saved_as, to_json


class Shape(Tagged):
    pass


@dataclass(frozen=True)
class Circle(Shape):
    kind = "circle"
    radius: float
    inner: "Shape | None" = None


class Place(NamedTuple):
    at: tuple[float, float]
    side: Literal["left", "right"] = "left"


@dataclass
class Drawing:
    shapes: list[Shape] = field(metadata=saved_as("parts"))
    places: dict[str, Place | None] = field(default_factory=dict)
    count: int = 0
    cache: object = field(default=None, metadata=saved_as(None))


SAVED = {
    "parts": [{"kind": "circle", "radius": 2, "inner": {"kind": "circle", "radius": 1}}],
    "places": {"a": {"at": [0, 1], "side": "left"}, "b": None},
    "count": 0,
}


def test_objects_come_back_by_their_annotations():
    drawing = Drawing([Circle(2.0, Circle(1.0))], {"a": Place((0.0, 1.0)), "b": None})
    assert json.loads(json.dumps(to_json(drawing))) == SAVED
    assert from_json(Drawing, SAVED, "drawing") == drawing


def test_a_record_may_lack_a_field_with_a_default_or_have_a_later_one():
    assert from_json(Drawing, {"parts": [], "later": 1}, "drawing") == Drawing([])


def test_json_is_strict():
    assert to_json({"a": np.array([1, np.nan]), "b": (np.int64(2), np.inf)}) == {
        "a": [1, None],
        "b": [2, None],
    }


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"parts": [{"kind": "circle"}]}, '"radius" is missing'),
        ({"parts": [{"radius": 1}]}, '"kind" is missing'),
        ({"parts": {}}, '"parts" cannot be'),
        ({"count": True}, '"count" cannot be'),
        ({"count": 2**70}, '"count" cannot be'),
        ({"places": {"a": {"at": [0]}}}, '"at" cannot be'),
        ({"places": {"a": {"at": [0, float("nan")]}}}, '"at" cannot be'),
        ({"places": {"a": {"at": [0, 1], "side": "up"}}}, '"side" cannot be'),
    ],
)
def test_damage_is_named_by_its_key(change, cause):
    with pytest.raises(GmblError, match=cause):
        from_json(Drawing, SAVED | change, "drawing")


@pytest.mark.parametrize("shape", [{"kind": "blend"}, {"kind": "circle", "radius": 1, "hue": 2}])
def test_an_unknown_kind_or_setting_is_from_a_newer_release(shape):
    with pytest.raises(NewerFormat):
        from_json(Shape, shape, "shape")
