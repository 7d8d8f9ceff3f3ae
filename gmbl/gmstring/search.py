"""The search over plain gmstrings: those of a pattern, or all of them.

A small pattern is raced whole, and a large one is climbed: first with a sample of the rows as
memory if they are many. The best few are then scored exactly. Work is counted in the nominal
seconds of the engine's cost model, so the result is the same on any machine and any threads.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gmbl.data.schema import Schema
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.workers import on_cluster
from gmbl.errors import GmblError
from gmbl.gmstring.climb import Climber
from gmbl.gmstring.pattern import (
    FIRST_SCALE,
    SMOOTH,
    TIME,
    Pattern,
    Point,
    gmstring_at,
    inputs_used,
)
from gmbl.gmstring.race import Race, Track
from gmbl.gmstring.syntax import MAX_TERMS, WIDTHS, Gmstring
from gmbl.inspection.scores import check_metric, loss_scale
from gmbl.inspection.screening import inputs_by_promise
from gmbl.report import reporter

_WHOLE = 2_500  # patterns of up to so many gmstrings are raced whole
_NUMPY_ROWS = 20_000  # up to so many, a search with no pattern needs no compiled kernel
# Nominal seconds of one core at effort 1 with no pattern: in numpy on 3,000 rows, and at most.
_NUMPY_SECONDS, _MOST_SECONDS = 0.38, 9.5
_PATTERN_EFFORT = 12.0
_FEWEST_ROWS = 200  # on a track, if the data have so many
_EXPLORING_ROWS = 25_000  # of memory for the first of two climbs
_FINAL_ROWS = 250_000  # of memory at the end, at effort 1 with no pattern
_FINALISTS = 5
_PLACES = 10


@dataclass(frozen=True)
class Entry:
    gmstring: Gmstring
    loss: float  # the mean of `row_losses`
    error: float  # the same for people to read; see `Leaderboard.measure`
    rows: int  # how many were scored


@dataclass
class Leaderboard:
    """`entries` are the best first, and were all scored on the same rows."""

    entries: list[Entry] = field(default_factory=list)
    measure: str = "rmse"  # or mae, in the output's units; or "relative ..." to its spread
    tried: int = 0  # different gmstrings that were raced
    work: int = 0  # leave-one-out predictions that were made
    notices: list[str] = field(default_factory=list)

    @property
    def best(self) -> Entry:
        return self.entries[0]


class _OutOfWork(Exception):
    pass


class _Stopped(Exception):
    pass


def search_gmstrings(
    memory: Rows,
    schema: Schema,
    pattern: str | None,
    exclusion: Exclusion,
    *,
    metric: str = "rmse",
    max_inputs: int | None = None,
    seed: int = 0,
    effort: float = 1.0,
    should_stop: Callable[[], bool] | None = None,
    board: Leaderboard | None = None,
) -> Leaderboard:
    """The best gmstrings of `pattern`, or of all, by leave-one-out error.

    The work is counted, not timed, and grows with `effort`. `board` is kept up to date, so that
    it has the best so far after a KeyboardInterrupt. `should_stop` is asked between rounds, once
    there is an entry. With no pattern, tables of moderate size need no compiled kernel.
    """
    check_metric(metric)
    inputs = len(schema.inputs)
    space = Pattern.parse("???:{?}" if pattern is None else pattern, inputs)
    space = _for_data(space, schema, exclusion.ordered)
    most = _most_inputs(space, max_inputs)
    if pattern is None and len(memory) <= _NUMPY_ROWS:
        memory = Rows(memory.x, memory.y, memory.inputs, busy=False, weight=memory.weight)
    else:
        memory.busy = True
        if set(space.slots[SMOOTH]) - set("09") and not on_cluster():
            from gmbl.gmstring.tasks import compile_kernels

            compile_kernels()

    random = np.random.default_rng(seed)
    scale, rows = loss_scale(schema, memory.y), np.arange(len(memory))
    whole = Track(memory, schema, exclusion, metric, scale, rows, frugal=pattern is None)
    search = _Search(whole, space, most, random, should_stop, board or Leaderboard())
    work = _work_for(memory, pattern is not None, effort)
    with suppress(_Stopped):
        if space.size <= _WHOLE:
            search.race_all(work.seconds)
        else:
            search.climb(work)
    return search.board


class _Work(NamedTuple):
    seconds: float  # nominal, of one core
    climbs: list[int]  # the rows of memory in each
    final: int  # the rows of memory for the finalists
    patience: int  # jumps that may fail


def _work_for(memory: Rows, has_pattern: bool, effort: float) -> _Work:
    """Without a pattern the result is only a leaderboard, so it gets a small part of a search."""
    rows, inputs = memory.x.shape
    usual = 3e-6 * (rows * min(inputs, 8)) ** 1.5 * max(inputs / 8, 1) ** 0.5
    seconds = effort * min(_MOST_SECONDS, max(usual, 0.05 * inputs, 0.15))
    if not memory.busy:
        seconds = min(seconds, effort * _NUMPY_SECONDS * max(rows / 3_000, 1))
        # A sample has to hold several rows of each class.
        sample = max(int(1_300 * max(seconds, _NUMPY_SECONDS) ** 0.5), 5 * memory.y.shape[1])
        return _Work(seconds, [rows if rows <= 1.5 * sample else sample], rows, patience=3)
    final = rows if has_pattern else min(rows, int(_FINAL_ROWS * max(effort, 0.1)))
    climbs = [rows] if rows <= 2 * _EXPLORING_ROWS else [_EXPLORING_ROWS, final]
    if has_pattern:
        return _Work(_PATTERN_EFFORT * max(seconds, effort), climbs, final, patience=12)
    return _Work(seconds, climbs, climbs[-1], patience=3)


class _Search:
    def __init__(
        self,
        data: Track,
        pattern: Pattern,
        most_inputs: int,
        random: np.random.Generator,
        should_stop: Callable[[], bool] | None,
        board: Leaderboard,
    ) -> None:
        self.data = data
        self.pattern = pattern
        self.most_inputs = most_inputs
        self.random = random
        self.should_stop = should_stop
        self.board = board
        self.tried: set[Hashable] = set()

    def race_all(self, seconds: float) -> None:
        points = (p for p in self.pattern.points() if inputs_used(p) <= self.most_inputs)
        gmstrings = self._within_limit([gmstring_at(point) for point in points])
        full = self._track(len(self.data.memory))
        race = Race(self._shortened(full, seconds), confidence=2.5)
        rivals = [race.enter(gmstring) for gmstring in gmstrings]
        expected = sum(rival.cost.of(len(race.track) // 8) for rival in race.runners.values())
        with self._watching(race, "Racing", expected):
            race.run(rivals)
        self._final(race, full, seconds / 4)

    def climb(self, work: _Work) -> None:
        data, share = self.data, 0.8 * work.seconds / len(work.climbs)
        promising = inputs_by_promise(data.memory, data.scale)
        starts: list[Point] = []
        for size in work.climbs:
            full = self._track(size)
            race = Race(self._shortened(full, share), confidence=1.5)
            climber = Climber(race, self.pattern, promising, self.most_inputs, limit=share / 10)
            with self._watching(race, "Climbing", share, firm=True):
                climber.search(starts, work.patience, self.random)
            if not race.standings():
                raise _too_many_terms()
            starts = [climber.points[runner] for runner in race.standings()[:_FINALISTS]]
        if work.final < len(data.memory):
            self.board.notices.append(f"gmstrings were compared on {work.final:,} of the rows")
        self._final(
            race, full if work.final == size else self._track(work.final), 0.2 * work.seconds
        )

    def _final(self, race: Race, full: Track, seconds: float) -> None:
        """Score the best few exactly, and on all rows if the work allows."""
        finalists = race.standings(_FINALISTS)
        gmstrings = [runner.gmstring for runner in finalists]
        has_more_rows = len(full.memory) > len(race.track.memory)
        if has_more_rows and WIDTHS["1"] < (best := gmstrings[0]).width < WIDTHS["9"]:
            gmstrings.append(replace(best, width=best.width / 2))  # for rows that lie denser
        count = int(seconds / sum(full.cost(gmstring).query for gmstring in gmstrings))
        inexact = any(runner.in_mode_f for runner in finalists + race.standings()[:_PLACES])
        if inexact or has_more_rows or len(race.track) < min(count, len(full)):
            race = Race(replace(full, rows=full.rows[: max(count, _FEWEST_ROWS)]), 0, exact=True)
            finalists = [race.enter(gmstring) for gmstring in gmstrings]
        with self._watching(race, "Scoring finalists", seconds):
            race.finish(dict.fromkeys(finalists))

    @contextmanager
    def _watching(
        self, race: Race, label: str, seconds: float, firm: bool = False
    ) -> Iterator[None]:
        """Show progress and keep the board. If `firm`, leave the block when the work is used up."""
        board, spent = self.board, 0.0
        work = race.work

        def before_round(cost: float) -> None:
            nonlocal spent
            self._publish(race)
            if board.entries and self.should_stop and self.should_stop():
                raise _Stopped
            if firm and spent + cost / 2 > seconds and race.standings():
                raise _OutOfWork
            advance(min(cost, max(seconds - spent, 0.0)))
            spent += cost

        race.before_round = before_round
        try:
            with reporter().task(label, seconds) as advance, suppress(_OutOfWork):
                yield
        finally:
            self._publish(race)
            board.work += race.work - work
            self.tried.update(race.runners)
            board.tried = len(self.tried)

    def _publish(self, race: Race) -> None:
        """List the winner and those behind it, but none that is ahead only by luck."""
        if not (runners := race.standings()[:_PLACES]):
            return
        track = race.track
        entries: list[Entry] = []
        for runner in runners:
            loss = runner.loss / runner.handicap
            if not (track.frugal and entries) or loss >= entries[-1].loss:
                entries.append(Entry(runner.gmstring, loss, track.error(loss), len(track)))
        self.board.measure, self.board.entries = track.measure, entries

    def _track(self, size: int) -> Track:
        """With `size` random rows as memory, and all that can be scored as its rows."""
        data, rows = self.data, len(self.data.memory)
        if size < rows:
            kept = np.sort(self.random.choice(rows, size, replace=False))
            data = replace(data, memory=data.memory.take(kept), exclusion=data.exclusion.take(kept))
        order = self.random.permutation(size)
        labels = data.exclusion.labels(np.arange(size))
        # Until a row of a second group comes, none has an earlier row to learn from.
        others = np.flatnonzero(labels != labels[:1])
        if not len(others):
            raise GmblError("a search needs two rows or more, and two groups if there are groups")
        return replace(
            data, rows=order[order >= others[0]] if "W" in self.pattern.slots[TIME] else order
        )

    def _shortened(self, track: Track, seconds: float) -> Track:
        """With so few rows that the work pays for some 60 typical gmstrings on all of them."""
        inputs = len(track.schema.inputs)
        numeric = np.flatnonzero(~track.memory.categorical)[:6].tolist()
        model, used = ("L", numeric) if numeric else ("A", list(range(6)))
        scales = tuple(1.0 if index in used else None for index in range(inputs))
        typical = track.cost(Gmstring(model, 0.25, 0, scales=scales)).query
        count = max(_FEWEST_ROWS, int(seconds / (60 * typical)))
        return replace(track, rows=track.rows[:count])

    def _within_limit(self, gmstrings: list[Gmstring]) -> list[Gmstring]:
        kept = [each for each in gmstrings if each.terms(self.data.schema) <= MAX_TERMS]
        if not kept:
            raise _too_many_terms()
        if len(kept) < len(gmstrings):
            self.board.notices.append(f"gmstrings of over {MAX_TERMS:,} terms were not tried")
        return kept


def _for_data(pattern: Pattern, schema: Schema, ordered: bool) -> Pattern:
    """In mode W for rows in time order, and with constant inputs unused where that is allowed."""
    slots = list(pattern.slots)
    if ordered:
        slots[TIME] = "W"
    for slot, column in enumerate(schema.inputs, start=FIRST_SCALE):
        if len(column.levels) < 2 and column.low == column.high and "-" in slots[slot]:
            slots[slot] = "-"
    return Pattern(tuple(slots))


def _most_inputs(pattern: Pattern, max_inputs: int | None) -> int:
    scales = pattern.slots[FIRST_SCALE:]
    if max_inputs is None:
        return len(scales)
    if max_inputs < (forced := sum("-" not in slot for slot in scales)):
        raise GmblError(
            f"at most {max_inputs} inputs may be used, but the pattern needs {forced}; "
            "allow more, or let inputs be unused, as in L40:{(-9)}"
        )
    return max_inputs


def _too_many_terms() -> GmblError:
    return GmblError(
        f"the pattern's gmstrings have over {MAX_TERMS:,} terms on these data; "
        "allow a lower model or fewer inputs"
    )
