"""Raced hill climbing through a pattern that is too large to try whole."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from gmbl.model.gmstring import MAX_TERMS
from gmbl.model.pattern import (
    FIRST_SCALE,
    MODEL,
    NEIGHBORS,
    SMOOTH,
    Pattern,
    Point,
    gmstring_at,
    inputs_used,
)
from gmbl.search.gmstrings import moves
from gmbl.search.gmstrings.racing import Race
from gmbl.search.gmstrings.runner import Runner
from gmbl.search.gmstrings.screening import inputs_by_promise

_INPUTS_AT_ONCE = 8


class Climber:
    """Its findings are the runners of `race`. Gmstrings that cost over `limit` are passed over."""

    def __init__(self, race: Race, pattern: Pattern, most_inputs: int, limit: float) -> None:
        self.race = race
        self.pattern = pattern
        self.most_inputs = most_inputs
        self.limit = limit
        self.promising = inputs_by_promise(race.track)
        self.points: dict[Runner, Point] = {}
        self._entered: dict[Point, Runner | None] = {}

    def search(self, starts: list[Point], patience: int, random: np.random.Generator) -> None:
        """Climb from the best start, then from random jumps until `patience` of them fail."""
        starts = starts or list(moves.starts(self.pattern, self.promising, self.most_inputs))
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
            return sorted(moves.head_moves(self.pattern, here))
        kinds = [moves.scale_moves] + [moves.swaps] * (inputs_used(here) == self.most_inputs)
        return chain.from_iterable(kind(self.pattern, here, i) for i in inputs for kind in kinds)

    def _jump(self, point: Point, random: np.random.Generator) -> Point:
        """A point that differs at random in model, width and neighbors, and in a scale or two."""
        near = self.promising[: 2 * inputs_used(point) + 4]
        slots = [
            FIRST_SCALE + i for i in random.permutation(near)[: random.integers(1, 3)].tolist()
        ]
        slots += [MODEL, SMOOTH, NEIGHBORS]
        choices = {slot: self.pattern.slots[slot] for slot in slots}
        return moves.changed(point, {s: c[random.integers(len(c))] for s, c in choices.items()})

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
                tidy = moves.tidied(self.pattern, point)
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
            yield moves.changed(here, codes)
