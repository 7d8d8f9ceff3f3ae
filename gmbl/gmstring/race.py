"""Racing (Maron and Moore 1993; Moore and Lee 1994): stop scoring rivals that are clearly losing.

The *track* is a sample of rows in random order, each predicted with itself left out. A champion
has been scored on all of it. Each rival is scored on ever longer beginnings of it, and compared
with the champion row by row. After m rows with differences d, and with r rows still to come,

    its total excess = sum(d) + r mean(d)  ±  r std(d) sqrt(1/m + 1/r)

A rival that is clearly ahead runs to the end at once, and if it wins, all the others are judged
anew against it.

Squared errors have heavy tails, which mislead a plain paired test in two ways. A champion that
fails on a few rows looks too good in a sample without them, so every rival is also scored on the
champion's worst rows. A rival with one huge error has too much variance ever to be "clearly"
worse, so it is also tested with its excess capped, which can only flatter it.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.schema import Schema
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.workers import parallel_map
from gmbl.gmstring.cost import SMALL_JOB, Cost, least_cost, numpy_cost
from gmbl.gmstring.plan import MANY_ROWS
from gmbl.gmstring.predictor import GmstringPredictor
from gmbl.gmstring.syntax import MODELS, TREE_MODES, Gmstring
from gmbl.inspection.scores import row_losses

_FIRST_ROWS = 32
_GROWTH = 2.5
_INDIFFERENCE = 0.004  # a gain below this share of the loss is not worth racing for
_HARD_ROWS, _HARD = 16, 6.0  # at most so many rows, with so many times the mean loss
_CAP = 4.0  # times the champion's mean loss
_NO_LOSS = 1e-12  # below this, a loss is rounding
_WORST_LOSS = 1e100  # stands for no answer, and can still be squared
_NO_PLACES = np.empty(0, dtype=np.int64)


@dataclass(frozen=True)
class Track:
    """All that a worker needs to score a gmstring. `rows` are in random order.

    Unless its memory is `busy`, scoring takes no compiled kernel.
    """

    memory: Rows
    schema: Schema
    exclusion: Exclusion
    metric: str
    scale: Floats
    rows: Ints
    frugal: bool  # an input has to gain more than the luckiest useless one would

    def __len__(self) -> int:
        return len(self.rows)

    def losses(self, task: tuple[Gmstring, Ints]) -> Floats:
        """A gmstring's leave-one-out loss at some places of `rows`, times the row's weight."""
        gmstring, places = task
        rows = self.rows[places]
        fitted = GmstringPredictor(gmstring).leave_out(self.memory, rows, self.exclusion)
        losses = row_losses(self.schema, self.memory.y[rows], fitted, self.metric, self.scale)
        if self.memory.weight is not None:
            weights = self.memory.relative_weights(self.rows)
            losses = losses * (weights[places] / weights.mean())
        return np.fmin(losses, _WORST_LOSS)

    @property
    def penalty(self) -> float:
        """The share of the loss that an input must save: about the best of so many by chance."""
        return 2 * math.log(max(len(self.schema.inputs), 1)) / len(self) if self.frugal else 0.0

    def cost(self, gmstring: Gmstring) -> Cost:
        refits = self.exclusion.ordered or self.exclusion.groups is not None
        return (least_cost if self.memory.busy else numpy_cost)(self.memory, gmstring, refits)

    @property
    def measure(self) -> str:
        """What `error` gives."""
        outputs = self.schema.outputs
        if all(output.classes for output in outputs):
            return "relative Brier score"
        return self.metric if len(outputs) == 1 else f"relative {self.metric}"

    def error(self, loss: float) -> float:
        """A mean loss in the output's units, or for several outputs as a share of their spread."""
        error = math.sqrt(loss) if self.measure.endswith("rmse") else loss
        return error * float(self.scale[0]) if self.measure == self.metric else error


class Runner:
    """Its losses are raised by the share `penalty` for each input that it uses."""

    def __init__(self, gmstring: Gmstring, cost: Cost, in_mode_f: bool, penalty: float) -> None:
        self.gmstring = gmstring
        self.complexity = _complexity(gmstring)
        self.cost, self.in_mode_f = cost, in_mode_f
        self.handicap = 1 + penalty * self.complexity[0]
        self.losses: Floats = np.empty(0)  # on the first rows of the track
        self.further: dict[int, float] = {}  # on single later ones, by place
        self.loss = self._rounded = math.inf  # the mean of `losses`

    def also_called(self, gmstring: Gmstring) -> None:
        """Take the name of a gmstring with the same `_behaviour`, if it is simpler."""
        if (complexity := _complexity(gmstring)) < self.complexity:
            self.gmstring, self.complexity = gmstring, complexity

    def as_scored(self) -> Gmstring:
        return replace(self.gmstring, tree="F") if self.in_mode_f else self.gmstring

    def record(self, losses: Floats, further: Ints) -> None:
        """Add the losses on the next rows of the track, which end with those at `further`."""
        following, rest = np.split(losses * self.handicap, [len(losses) - len(further)])
        self.further.update(zip(further.tolist(), rest.tolist(), strict=True))
        self.losses = np.concatenate([self.losses, following])
        self.loss = float(self.losses.mean())
        self._rounded = float(f"{max(self.loss, _NO_LOSS):.8e}")

    def rank(self) -> tuple[Any, ...]:
        """Sorts by loss, and where that is equal but for rounding, by simplicity."""
        return self._rounded, self.complexity


def _behaviour(gmstring: Gmstring) -> Hashable:
    """Equal for gmstrings that give the same predictions, such as L40:99 and L30:88."""
    scales, width = gmstring.scales, gmstring.width
    neighbors = 0 if math.isinf(width) else gmstring.neighbors
    unit = width or max((scale for scale in scales if scale), default=1.0)
    relative = [None if scale is None else scale / unit for scale in scales]
    if gmstring.model == "A":
        relative = [scale or None for scale in relative]
    return gmstring.model, width == 0, neighbors, gmstring.tree, gmstring.time, tuple(relative)


def _complexity(gmstring: Gmstring) -> tuple[Any, ...]:
    """Fewer inputs are simpler, then a lower polynomial, a wider kernel and full scales."""
    return (
        len(gmstring.scales) - gmstring.scales.count(None),
        MODELS.index(gmstring.model),
        -gmstring.width,
        gmstring.neighbors,
        TREE_MODES.index(gmstring.tree),
        gmstring.time,
        [-2.0 if scale is None else 1 - scale for scale in reversed(gmstring.scales)],
    )


class Gap(NamedTuple):
    """How much more than the champion a rival would lose on the whole track."""

    mean: float
    standard_error: float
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
        key = _behaviour(gmstring)
        if key in self.runners:
            self.runners[key].also_called(gmstring)
        else:
            cost = fast = self.track.cost(gmstring)
            if self._may_approximate and gmstring.tree == "S":
                fast = self.track.cost(replace(gmstring, tree="F"))
            in_mode_f = 2 * fast.of(len(self.track)) < cost.of(len(self.track))
            self.runners[key] = Runner(
                gmstring, fast if in_mode_f else cost, in_mode_f, self.track.penalty
            )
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
        return [best, *sorted(gaps, key=lambda r: gaps[r].mean + gaps[r].standard_error)][:count]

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
            ahead = [r for r in alive if scored and gaps[r].mean + gaps[r].standard_error < 0]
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
        mean, error = (known + left * sample.mean()) / total, noise * sample.std()
        least = (known + left * capped.mean()) / total - self.confidence * noise * capped.std()
        return Gap(mean, error, max(least, mean - self.confidence * error))

    def _advance(self, runners: list[Runner], hard: Ints) -> None:
        """Score each on more rows: at least so many that the call is worth making."""
        steps = []
        for runner in runners:
            depth = len(runner.losses)
            depth += int(
                max(_FIRST_ROWS, depth * (_GROWTH - 1), runner.cost.call / runner.cost.query)
            )
            depth = len(self.track) if depth > 0.7 * len(self.track) else depth
            extra = [place for place in hard[hard >= depth].tolist() if place not in runner.further]
            steps.append((runner, depth, np.array(extra, dtype=np.int64)))
        self._score(steps)

    def _score(self, steps: list[tuple[Runner, int, Ints]]) -> None:
        """Score each runner up to a depth, and at some further places."""
        steps = [step for step in steps if step[1] > len(step[0].losses)]
        pieces = [
            self._pieces(np.concatenate([np.arange(len(runner.losses), depth), extra]), runner.cost)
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

    def _pieces(self, places: Ints, cost: Cost) -> list[Ints]:
        """Tasks that keep several workers busy, each long enough to be worth its call."""
        seconds = len(places) * cost.query
        count = 2 * int(math.sqrt(seconds / cost.call) / 3)
        if not self.track.memory.busy:  # each must be a small job, and needs no more than that
            count = math.ceil(4 * seconds / SMALL_JOB)
        return np.array_split(places, min(len(places), count) or 1)


def _has_a_chance(rival: Runner, champion: Runner, gap: Gap) -> bool:
    if gap.least < -_INDIFFERENCE * champion.loss - _NO_LOSS:
        return True
    may_tie = gap.least <= 1e-9 * champion.loss + _NO_LOSS
    return may_tie and rival.complexity < champion.complexity


def _hard_places(champion: Runner) -> Ints:
    hard = np.flatnonzero(champion.losses > _HARD * champion.loss)
    return hard[np.argsort(-champion.losses[hard], kind="stable")[:_HARD_ROWS]]
