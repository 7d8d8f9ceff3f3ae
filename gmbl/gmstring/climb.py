"""Raced hill climbing through a pattern that is too large to try whole (Moore and Lee, 1994).

1. A few kinds of model on ever more of the promising inputs race each other.
2. The winner races its neighbors, which differ in the model and its width, or in one input.
   Moves that help are also tried together.
3. At a peak, the climb starts again from random jumps, until several have failed.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from gmbl.gmstring.pattern import (
    FIRST_SCALE,
    MODEL,
    NEIGHBORS,
    SMOOTH,
    TIME,
    TREE,
    Pattern,
    Point,
    gmstring_at,
    inputs_used,
)
from gmbl.gmstring.race import Race, Runner
from gmbl.gmstring.syntax import MAX_TERMS

_INPUTS_AT_ONCE = 8
_CODES = "-0123456789"
_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 32)


class Climber:
    """Its findings are the runners of `race`. Gmstrings that cost over `limit` are passed over."""

    def __init__(
        self, race: Race, pattern: Pattern, promising: list[int], most_inputs: int, limit: float
    ) -> None:
        self.race = race
        self.pattern = pattern
        self.most_inputs = most_inputs
        self.limit = limit
        self.promising = promising
        self.points: dict[Runner, Point] = {}
        self._entered: dict[Point, Runner | None] = {}

    def search(self, starts: list[Point], patience: int, random: np.random.Generator) -> None:
        """Climb from the best start, then from random jumps until `patience` of them fail."""
        starts = starts or list(_starts(self.pattern, self.promising, self.most_inputs))
        costs = [self._cost(runner) for point in starts if (runner := self._runner(point))]
        if not costs:
            return
        self.limit = max(self.limit, 2 * min(costs))  # a pattern may allow nothing cheaper
        best, failures = self._climb(self.race.run(self._enter(starts)), turn=0), 0
        while failures < patience:
            failures += 1
            if rivals := self._enter(self._jump(self.points[best], random) for _ in range(6)):
                # Scales go first, or the first step would only undo the jump.
                peak = self._climb(self.race.run(rivals), turn=1)
                if peak.rank() < best.rank():
                    best, failures = peak, 0

    def _climb(self, champion: Runner, turn: int) -> Runner:
        """Go round the kinds of move until none helps. Turn 0 is the model and its width."""
        batches = [
            self.promising[start : start + _INPUTS_AT_ONCE]
            for start in range(0, len(self.promising), _INPUTS_AT_ONCE)
        ]
        turns = [[], *batches]
        idle = 0
        while idle < len(turns):
            better = self._step(champion, turns[turn % len(turns)])
            idle = idle + 1 if better is champion else 0
            champion, turn = better, turn + 1
        return champion

    def _step(self, champion: Runner, inputs: list[int]) -> Runner:
        """The first better neighbor, or several good moves together if that is better still."""
        here = self.points[champion]
        rivals = self._enter(self._moves(here, inputs))
        winner = self.race.run(rivals, champion, hasty=True)
        if winner is champion:
            return champion
        gaps = self.race.gaps(champion, rivals)
        good = sorted((r for r in gaps if gaps[r].mean < 0), key=lambda rival: gaps[rival].mean)
        blends = self._enter(_blends(here, [self.points[rival] for rival in good]))
        return self.race.run(blends, winner)

    def _moves(self, here: Point, inputs: list[int]) -> Iterable[Point]:
        if not inputs:
            return sorted(_head_moves(self.pattern, here))
        kinds = [_scale_moves] + [_swaps] * (inputs_used(here) == self.most_inputs)
        return chain.from_iterable(kind(self.pattern, here, i) for i in inputs for kind in kinds)

    def _jump(self, point: Point, random: np.random.Generator) -> Point:
        """A point that differs at random in model, width and neighbors, and in a scale or two."""
        near = self.promising[: 2 * inputs_used(point) + 4]
        slots = [
            FIRST_SCALE + i for i in random.permutation(near)[: random.integers(1, 3)].tolist()
        ]
        slots += [MODEL, SMOOTH, NEIGHBORS]
        choices = {slot: self.pattern.slots[slot] for slot in slots}
        return _changed(point, {s: c[random.integers(len(c))] for s, c in choices.items()})

    def _enter(self, points: Iterable[Point]) -> list[Runner]:
        """The runners of those points that are allowed and affordable."""
        runners = filter(None, map(self._runner, points))
        return [runner for runner in runners if self._cost(runner) <= self.limit]

    def _cost(self, runner: Runner) -> float:
        return runner.cost.of(len(self.race.track))

    def _runner(self, point: Point) -> Runner | None:
        if point not in self._entered:
            runner = None
            if point in self.pattern and inputs_used(point) <= self.most_inputs:
                tidy = _tidied(self.pattern, point)
                gmstring = gmstring_at(tidy)
                if gmstring.terms(self.race.track.schema) <= MAX_TERMS:
                    runner = self.race.enter(gmstring)
                    self.points.setdefault(runner, tidy)
            self._entered[point] = runner
        return self._entered[point]


def _blends(here: Point, good: list[Point]) -> Iterator[Point]:
    """The best 2, 3, 4... of the moves from here, made together."""
    codes: dict[int, str] = {}
    for point in good:
        move = {slot: code for slot, code in enumerate(point) if code != here[slot]}
        if not move.keys() & codes.keys():
            codes |= move
            yield _changed(here, codes)


def _starts(pattern: Pattern, promising: list[int], most: int) -> Iterator[Point]:
    """A few kinds of model on ever more of the promising inputs."""
    forced = [i for i in promising if "-" not in pattern.slots[FIRST_SCALE + i]]
    free = [i for i in promising if i not in forced and pattern.slots[FIRST_SCALE + i] != "-"]
    largest = min(len(free), most - len(forced))
    for size in sorted({0, largest, *(size for size in _SIZES if size < largest)}):
        used = {*forced, *free[:size]}
        scales = "".join("9" if i in used else "-" for i in range(len(promising)))
        smooth = 5 + (len(used) > 1) + (len(used) > 3) + (len(used) > 12)
        heads = ["L90", "A05", f"L{smooth}9", f"A{smooth - 2}1"] if used else ["A90"]
        for head in heads:
            yield _nearest(pattern, f"{head}SN{scales}")


def _nearest(pattern: Pattern, wish: Point) -> Point:
    """The point of the pattern with the closest character in each place."""
    point = "".join(map(_closest, pattern.slots, wish))
    if point in pattern:
        return point
    return max(pattern.heads(), key=lambda head: head[MODEL] == point[MODEL]) + point[TREE:]


def _head_moves(pattern: Pattern, point: Point) -> Iterator[Point]:
    """Another model, width, number of neighbors or mode, with the same scales."""
    slots = pattern.slots
    for smooth in {*_around(slots[SMOOTH], point[SMOOTH], 2), *("753" * (point[SMOOTH] in "09"))}:
        yield _changed(point, {SMOOTH: smooth})
        if point[SMOOTH] in "09":
            yield _changed(point, {SMOOTH: smooth, NEIGHBORS: slots[NEIGHBORS][-1]})
    if point[SMOOTH] != "9":
        for count in {*_around(slots[NEIGHBORS], point[NEIGHBORS], 1), *"049"}:
            yield _changed(point, {NEIGHBORS: count})
    for model in slots[MODEL].replace(point[MODEL], ""):
        # A higher polynomial needs more rows, so it is tried with a wider kernel.
        side = 1 if "ALCEQ".index(model) > "ALCEQ".index(point[MODEL]) else -1
        for smooth in (point[SMOOTH], _step(slots[SMOOTH], point[SMOOTH], side)):
            yield _changed(point, {MODEL: model, SMOOTH: smooth})
    for slot in (TREE, TIME):
        yield from (_changed(point, {slot: mode}) for mode in slots[slot])


def _scale_moves(pattern: Pattern, point: Point, index: int) -> Iterator[Point]:
    """One input brought in, dropped, or given more or less weight."""
    slot = FIRST_SCALE + index
    allowed, code = pattern.slots[slot], point[slot]
    if code in "-0":
        wishes = "-079" if point[SMOOTH] != "9" else "-9"
    else:
        wishes = "-0" + "".join(_around(allowed, code, 1))
    for wish in wishes:
        yield _changed(point, {slot: _closest(allowed, wish)})
    if code == "9" and point[SMOOTH] != "9":
        yield _changed(_shifted(point, -1), {slot: "9"})  # past 9, by lowering all else


def _swaps(pattern: Pattern, point: Point, index: int) -> Iterator[Point]:
    """An unused input in the place of each used one."""
    slot = FIRST_SCALE + index
    for other in range(FIRST_SCALE, len(point)) if point[slot] == "-" else ():
        if point[other] != "-":
            yield _changed(point, {slot: _closest(pattern.slots[slot], point[other]), other: "-"})


def _tidied(pattern: Pattern, point: Point) -> Point:
    """The same model with its largest scale as near to 9 as the pattern allows."""
    if point[MODEL] == "A":  # it has no regression for an input of scale 0 to be in
        lean = point[:FIRST_SCALE] + point[FIRST_SCALE:].replace("0", "-")
        point = lean if lean in pattern else point
    if point[SMOOTH] == "9":
        scales = "".join("-" if code == "-" else "9" for code in point[FIRST_SCALE:])
        plain = _changed(point[:FIRST_SCALE], {NEIGHBORS: "0"}) + scales
        return plain if plain in pattern else point
    while "0" < max(point[FIRST_SCALE:], default="0") < "9" and point[SMOOTH] != "8":
        if (raised := _shifted(point, +1)) not in pattern:
            break
        point = raised
    return point


def _changed(point: Point, codes: dict[int, str]) -> Point:
    return "".join(codes.get(slot, code) for slot, code in enumerate(point))


def _shifted(point: Point, by: int) -> Point:
    """The width and every scale doubled or halved, which changes no mass."""
    slots = [slot for slot in (SMOOTH, *range(FIRST_SCALE, len(point))) if point[slot] > "0"]
    return _changed(point, {slot: str(max(int(point[slot]) + by, 1)) for slot in slots})


def _closest(allowed: str, wish: str) -> str:
    if wish in allowed:
        return wish
    if wish not in _CODES:
        return allowed[0]
    digits = allowed.lstrip("-") or allowed  # whoever wishes for a digit wants the input used
    return min(digits, key=lambda code: abs(_CODES.index(code) - _CODES.index(wish)))


def _step(allowed: str, code: str, by: int) -> str:
    return allowed[min(max(allowed.index(code) + by, 0), len(allowed) - 1)]


def _around(allowed: str, code: str, steps: int) -> list[str]:
    return [_step(allowed, code, by) for by in range(-steps, steps + 1) if by]
