"""Tuned models as earlier releases saved them, in today's form.

Version 1 of the model file had no kinds, and gave a member one weight for each output where those
differed. Such a committee becomes a blend for each output.
"""

from typing import Any

Json = dict[str, Any]


def committee_from_version_1(old: Json, outputs: int) -> Json:
    """Raises KeyError, IndexError, TypeError or ValueError if it is damaged."""
    (columns,) = {len(member["weights"]) for member in old["members"]}
    if columns not in (1, outputs) or len(old["spreads"]) != outputs:
        raise ValueError("its weights or spreads do not match its outputs")
    shared = [slice(outputs)] if columns == 1 else [slice(at, at + 1) for at in range(outputs)]
    blends = [
        {
            "kind": "blend",
            "outputs": list(range(outputs)[own]),
            # The first stays in any case: it takes up what the rounded weights leave over.
            "members": [
                _member(each, at, own)
                for place, each in enumerate(old["members"])
                if each["weights"][at] or not place
            ],
            "spreads": [None if each is None else _spread(each) for each in old["spreads"][own]],
        }
        for at, own in enumerate(shared)
    ]
    return {"kind": "committee", "inputs": old["inputs"], "blends": blends}


def with_second_model_apart(saved: Json) -> Json:
    """In release 0.2, the committee of a series held a second one for later rows."""
    if saved.get("kind") != "committee" or not isinstance(saved.get("timeline"), dict):
        return saved
    first, timeline = dict(saved), dict(saved["timeline"])
    del first["timeline"]
    parts = {"later": first.pop("later", None), "margin": timeline.pop("margin", 0.0)}
    return {"kind": "second model", "committee": first, "timeline": timeline, **parts}


def _member(old: Json, weight: int, outputs: slice) -> Json:
    trend = None if old["trend"] is None else _trend(old["trend"])
    fit = trend if old["local"] is None else _local(old["local"]) | {"trend": trend}
    member = {"kind": "member", "fit": fit, "weight": old["weights"][weight]}
    if old["sharpness"]:
        return member | {"transform": {"kind": "softmax", "sharpness": old["sharpness"]}}
    if old["logarithms"]:
        origins, units = map(list, zip(*old["logarithms"][outputs], strict=True))
        return member | {"transform": {"kind": "logarithm", "origins": origins, "units": units}}
    return member


def _trend(old: Json) -> Json:
    curves = [{**curve, "kind": "curve"} for curve in old["curves"]]
    basis = {"kind": "basis", "curves": curves, "products": old["products"]}
    return {"kind": "trend", "basis": basis, "ridges": old["ridges"]}


def _local(old: Json) -> Json:
    axes, model = [{**axis, "kind": "axis"} for axis in old["axes"]], dict(old["fit"])
    if "noise" in model:
        model["kind"] = "kriging"
    else:
        model["kind"], model["rank"] = "polynomial", model.pop("neighbor")
    metric = {"kind": "metric", "axes": axes, "mixing": old["mixing"]}
    return {"kind": "local", "metric": metric, "neighbors": old["reach"], "model": model}


def _spread(old: Json) -> Json:
    same = {key: old[key] for key in ("local", "everywhere", "levels", "multiples")}
    average = None if old["average"] is None else _local(old["average"])
    return same | {"kind": "spread", "average": average, "ensemble": old["discord"]}
