"""Where hill climbing starts in a pattern, and the steps that it can take there."""

from collections.abc import Iterator

from gmbl.model.pattern import FIRST_SCALE, MODEL, NEIGHBORS, SMOOTH, TIME, TREE, Pattern, Point

_CODES = "-0123456789"
_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 32)


def starts(pattern: Pattern, promising: list[int], most: int) -> Iterator[Point]:
    """A few kinds of model on ever more of the promising inputs."""
    forced = [i for i in promising if "-" not in pattern.slots[FIRST_SCALE + i]]
    free = [i for i in promising if i not in forced and pattern.slots[FIRST_SCALE + i] != "-"]
    room = min(len(free), most - len(forced))
    for size in sorted({0, room, *(size for size in _SIZES if size < room)}):
        used = {*forced, *free[:size]}
        scales = "".join("9" if i in used else "-" for i in range(len(promising)))
        smooth = 5 + (len(used) > 1) + (len(used) > 3) + (len(used) > 12)
        heads = ["L90", "A05", f"L{smooth}9", f"A{smooth - 2}1"] if used else ["A90"]
        for head in heads:
            yield nearest(pattern, f"{head}SN{scales}")


def nearest(pattern: Pattern, wish: Point) -> Point:
    """The point of the pattern with the closest character in each place."""
    point = "".join(map(_closest, pattern.slots, wish))
    if point in pattern:
        return point
    return max(pattern.heads(), key=lambda head: head[MODEL] == point[MODEL]) + point[TREE:]


def head_moves(pattern: Pattern, point: Point) -> Iterator[Point]:
    """Another model, width, number of neighbors or mode, with the same scales."""
    slots = pattern.slots
    for smooth in {*_around(slots[SMOOTH], point[SMOOTH], 2), *("753" * (point[SMOOTH] in "09"))}:
        yield changed(point, {SMOOTH: smooth})
        if point[SMOOTH] in "09":
            yield changed(point, {SMOOTH: smooth, NEIGHBORS: slots[NEIGHBORS][-1]})
    if point[SMOOTH] != "9":
        for count in {*_around(slots[NEIGHBORS], point[NEIGHBORS], 1), *"049"}:
            yield changed(point, {NEIGHBORS: count})
    for model in slots[MODEL].replace(point[MODEL], ""):
        # A higher polynomial needs more rows, so it is tried with a wider kernel.
        side = 1 if "ALCEQ".index(model) > "ALCEQ".index(point[MODEL]) else -1
        for smooth in (point[SMOOTH], _step(slots[SMOOTH], point[SMOOTH], side)):
            yield changed(point, {MODEL: model, SMOOTH: smooth})
    for slot in (TREE, TIME):
        yield from (changed(point, {slot: mode}) for mode in slots[slot])


def scale_moves(pattern: Pattern, point: Point, index: int) -> Iterator[Point]:
    """One input brought in, dropped, or given more or less weight."""
    slot = FIRST_SCALE + index
    allowed, code = pattern.slots[slot], point[slot]
    if code in "-0":
        wishes = "-079" if point[SMOOTH] != "9" else "-9"
    else:
        wishes = "-0" + "".join(_around(allowed, code, 1))
    for wish in wishes:
        yield changed(point, {slot: _closest(allowed, wish)})
    if code == "9" and point[SMOOTH] != "9":
        yield changed(_shifted(point, -1), {slot: "9"})  # past 9, by lowering all else


def swaps(pattern: Pattern, point: Point, index: int) -> Iterator[Point]:
    """An unused input in the place of each used one."""
    slot = FIRST_SCALE + index
    for other in range(FIRST_SCALE, len(point)) if point[slot] == "-" else ():
        if point[other] != "-":
            yield changed(point, {slot: _closest(pattern.slots[slot], point[other]), other: "-"})


def tidied(pattern: Pattern, point: Point) -> Point:
    """The same model with its largest scale as near to 9 as the pattern allows."""
    if point[MODEL] == "A":  # it has no regression for an input of scale 0 to be in
        lean = point[:FIRST_SCALE] + point[FIRST_SCALE:].replace("0", "-")
        point = lean if lean in pattern else point
    if point[SMOOTH] == "9":
        scales = "".join("-" if code == "-" else "9" for code in point[FIRST_SCALE:])
        plain = changed(point[:FIRST_SCALE], {NEIGHBORS: "0"}) + scales
        return plain if plain in pattern else point
    while "0" < max(point[FIRST_SCALE:], default="0") < "9" and point[SMOOTH] != "8":
        if (raised := _shifted(point, +1)) not in pattern:
            break
        point = raised
    return point


def changed(point: Point, codes: dict[int, str]) -> Point:
    return "".join(codes.get(slot, code) for slot, code in enumerate(point))


def _shifted(point: Point, by: int) -> Point:
    """The width and every scale doubled or halved, which changes no mass."""
    slots = [slot for slot in (SMOOTH, *range(FIRST_SCALE, len(point))) if point[slot] > "0"]
    return changed(point, {slot: str(max(int(point[slot]) + by, 1)) for slot in slots})


def _closest(allowed: str, wish: str) -> str:
    if wish in allowed:
        return wish
    if wish not in _CODES:
        return allowed[0]
    digits = allowed.lstrip("-") or allowed  # whoever wishes for a digit wants the input used
    return min(digits, key=lambda code: abs(_CODES.index(code) - _CODES.index(wish)))


def _step(allowed: str, code: str, by: int) -> str:
    return allowed[min(max(allowed.index(code) + by, 0), len(allowed) - 1)]


def _around(allowed: str, code: str, reach: int) -> list[str]:
    return [_step(allowed, code, by) for by in range(-reach, reach + 1) if by]
