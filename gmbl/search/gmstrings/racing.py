"""Racing (Maron and Moore 1993; Moore and Lee 1994): stop scoring rivals that are clearly losing.

A champion has been scored on the whole track. Each rival is scored on ever longer beginnings of
it, and compared with the champion row by row. A rival that is clearly ahead runs to the end at
once, and if it wins, all the others are judged anew against it.

Squared errors have heavy tails, which mislead a plain paired test in two ways. A champion that
fails on a few rows looks too good in a sample without them, so every rival is also scored on the
champion's worst rows. A rival with one huge error has too much variance ever to be "clearly"
worse, so it is also tested with its excess capped, which can only flatter it.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Ints
from gmbl.engine.gmstring.cost import Cost
from gmbl.engine.plan import MANY_ROWS
from gmbl.engine.runtime.workers import parallel_map
from gmbl.model.gmstring import Gmstring
from gmbl.search.gmstrings.runner import NO_LOSS, Runner, behaviour
from gmbl.search.gmstrings.track import Track

FIRST_ROWS = 32
GROWTH = 2.5
INDIFFERENCE = 0.004  # a gain below this share of the loss is not worth racing for
_HARD_ROWS, _HARD = 16, 6.0  # at most so many rows, with so many times the mean loss
_CAP = 4.0  # times the champion's mean loss


class Gap(NamedTuple):
    """How much more than the champion a rival would lose on the whole track."""

    mean: float
    doubt: float  # the standard error
    least: float  # what it loses at least, with the race's confidence


class Race:
    """Remembers every loss, so no gmstring is scored twice on a row.

    `before_round` is told the cost of each round before it is run, and ends the race by raising.
    Unless `exact`, gmstrings are scored in tree mode F where that is much quicker.
    """

    def __init__(self, track: Track, confidence: float, exact: bool = False) -> None:
        self.track = track
        self._may_approximate = not exact and len(track.memory) >= MANY_ROWS
        self.confidence = confidence  # in standard errors
        self.before_round: Callable[[float], None] = lambda cost: None
        self.runners: dict[Hashable, Runner] = {}
        self.work = 0
        self._finishers: list[Runner] = []

    def enter(self, gmstring: Gmstring) -> Runner:
        """Gmstrings that predict alike share one runner, which is named after the simplest."""
        key = behaviour(gmstring)
        if key in self.runners:
            self.runners[key].also_called(gmstring)
        else:
            cost = fast = self.track.cost(gmstring)
            if self._may_approximate and gmstring.tree == "S":
                fast = self.track.cost(replace(gmstring, tree="F"))
            rough = 2 * fast.of(len(self.track)) < cost.of(len(self.track))
            self.runners[key] = Runner(gmstring, fast if rough else cost, rough, self.track.toll)
        return self.runners[key]

    def run(
        self, rivals: Iterable[Runner], champion: Runner | None = None, hasty: bool = False
    ) -> Runner:
        """The winner; or if `hasty`, the first rival that proves better than the champion."""
        pool = list(dict.fromkeys(rivals))
        if champion is None:
            self._advance(pool, _NO_PLACES)
            champion = min(pool, key=Runner.rank)
        self.finish([champion])
        while True:
            winner = self._challenge(champion, pool)
            if winner is champion or hasty:
                return winner
            champion = winner

    def finish(self, runners: Iterable[Runner]) -> None:
        """Score them on the whole track."""
        self._score([(runner, len(self.track), _NO_PLACES) for runner in runners])

    def finished(self, runner: Runner) -> bool:
        return len(runner.losses) == len(self.track)

    def standings(self, count: int = 0) -> list[Runner]:
        """The finished runners, best first. With `count`, the likeliest so many of all."""
        self._finishers.sort(key=Runner.rank)
        if not count:
            return self._finishers[:]
        best = self._finishers[0]
        gaps = self.gaps(best, (r for r in self.runners.values() if r is not best))
        return [best, *sorted(gaps, key=lambda r: gaps[r].mean + gaps[r].doubt)][:count]

    def gaps(self, champion: Runner, rivals: Iterable[Runner]) -> dict[Runner, Gap]:
        """For those rivals that have been scored on some rows."""
        hard = _hard_places(champion)
        return {rival: self._gap(rival, champion, hard) for rival in rivals if len(rival.losses)}

    def _challenge(self, champion: Runner, pool: list[Runner]) -> Runner:
        """The first rival to beat the champion on the whole track, or else the champion."""
        hard, alive, scored = _hard_places(champion), pool, False
        while True:
            leader = min([champion, *filter(self.finished, alive)], key=Runner.rank)
            if leader is not champion:
                return leader
            alive = [rival for rival in alive if not self.finished(rival)]
            gaps = self.gaps(champion, alive)
            alive = [r for r in alive if r not in gaps or _has_a_chance(r, champion, gaps[r])]
            if not alive:
                return champion
            ahead = [r for r in alive if scored and gaps[r].mean + gaps[r].doubt < 0]
            if ahead:
                self.finish([min(ahead, key=lambda rival: gaps[rival].mean)])
            else:
                self._advance(alive, hard)
            scored = not ahead

    def _gap(self, rival: Runner, champion: Runner, hard: Ints) -> Gap:
        """Hard rows count exactly (as no loss, until they are scored), and the rest by sample."""
        total, depth = len(self.track), len(rival.losses)
        excess = rival.losses - champion.losses[:depth]
        unseen = hard[hard >= depth]
        known = excess.sum() - champion.losses[unseen].sum()
        known += sum(rival.further.get(place, 0.0) for place in unseen.tolist())
        sample = np.delete(excess, hard[hard < depth])
        left = total - depth - len(unseen)
        if not left:
            return Gap(known / total, 0.0, known / total)
        # The error of taking the sample's mean for that of the rows that are left.
        noise = left * math.sqrt(1 / len(sample) + 1 / left) / total
        capped = np.minimum(sample, _CAP * champion.loss)
        mean, doubt = (known + left * sample.mean()) / total, noise * sample.std()
        least = (known + left * capped.mean()) / total - self.confidence * noise * capped.std()
        return Gap(mean, doubt, max(least, mean - self.confidence * doubt))

    def _advance(self, runners: list[Runner], hard: Ints) -> None:
        """Score each on more rows: at least so many that the call is worth making."""
        steps = []
        for runner in runners:
            depth = len(runner.losses)
            depth += int(
                max(FIRST_ROWS, depth * (GROWTH - 1), runner.cost.call / runner.cost.query)
            )
            depth = len(self.track) if depth > 0.7 * len(self.track) else depth
            extra = [place for place in hard[hard >= depth].tolist() if place not in runner.further]
            steps.append((runner, depth, np.array(extra, dtype=np.int64)))
        self._score(steps)

    def _score(self, steps: list[tuple[Runner, int, Ints]]) -> None:
        """Score each runner up to a depth, and at some further places."""
        steps = [step for step in steps if step[1] > len(step[0].losses)]
        pieces = [
            _pieces(np.concatenate([np.arange(len(runner.losses), depth), extra]), runner.cost)
            for runner, depth, extra in steps
        ]
        tasks = [(s[0], piece) for s, own in zip(steps, pieces, strict=True) for piece in own]
        self.before_round(sum(runner.cost.of(len(piece)) for runner, piece in tasks))
        work = [(runner.as_scored(), piece) for runner, piece in tasks]
        results = iter(parallel_map(Track.losses, self.track, work))
        for (runner, _, extra), own in zip(steps, pieces, strict=True):
            runner.record(np.concatenate([next(results) for _ in own]), extra)
            self.work += sum(map(len, own))
            if self.finished(runner):
                self._finishers.append(runner)


_NO_PLACES = np.empty(0, dtype=np.int64)


def _has_a_chance(rival: Runner, champion: Runner, gap: Gap) -> bool:
    if gap.least < -INDIFFERENCE * champion.loss - NO_LOSS:
        return True
    may_tie = gap.least <= 1e-9 * champion.loss + NO_LOSS
    return may_tie and rival.complexity < champion.complexity


def _hard_places(champion: Runner) -> Ints:
    hard = np.flatnonzero(champion.losses > _HARD * champion.loss)
    return hard[np.argsort(-champion.losses[hard], kind="stable")[:_HARD_ROWS]]


def _pieces(places: Ints, cost: Cost) -> list[Ints]:
    """Tasks that keep several workers busy, each long enough to be worth its call."""
    ratio = len(places) * cost.query / cost.call
    return np.array_split(places, min(len(places), 2 * int(math.sqrt(ratio) / 3)) or 1)
