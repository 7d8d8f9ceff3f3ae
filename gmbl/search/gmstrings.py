"""The search over plain gmstrings: those of a pattern, or all of them.

A small pattern is raced whole, and a large one is climbed: first with a sample of the rows as
memory if they are many. The best few are then scored exactly. Work is counted in the nominal
seconds of the engine's cost model, so the result is the same on any machine and any threads.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gmbl.data.schema import Schema
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.model.gmstring import MAX_TERMS, Gmstring
from gmbl.model.pattern import FIRST_SCALE, TIME, Pattern, Point, gmstring_at, inputs_used
from gmbl.report import reporter
from gmbl.search.climb import Climber
from gmbl.search.race import Race, Track
from gmbl.search.scores import check_metric, loss_scale

WHOLE = 2_500  # patterns of up to so many gmstrings are raced whole
MOST_SECONDS = 9.5  # nominal, of one core, at effort 1 with no pattern
PATTERN_EFFORT = 12.0
FEWEST_ROWS = 200  # on a track, if the data have so many
EXPLORING_ROWS = 25_000  # of memory for the first climb
FINAL_ROWS = 250_000  # of memory at the end, at effort 1 with no pattern
FINALISTS = 5
PLACES = 10


@dataclass(frozen=True)
class Entry:
    gmstring: Gmstring
    loss: float  # the mean of `row_losses`
    error: float  # the same for people to read; see `Leaderboard.measure`
    rows: int  # how many were scored

    def to_json(self) -> dict[str, Any]:
        return {"gmstring": str(self.gmstring), "error": self.error, "rows": self.rows}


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
    there is an entry.
    """
    check_metric(metric)
    inputs = len(schema.inputs)
    space = Pattern.parse("???:{?}" if pattern is None else pattern, inputs)
    space = _for_data(space, schema, exclusion.ordered)
    most = _most_inputs(space, max_inputs)
    memory.busy = True

    seconds = effort * _usual_seconds(len(memory), inputs)
    if pattern is not None:
        seconds = PATTERN_EFFORT * max(seconds, effort)
    random = np.random.default_rng(seed)
    scale = loss_scale(schema, memory.y)
    rows = np.arange(len(memory))
    whole = Track(memory, schema, exclusion, metric, scale, rows, frugal=pattern is None)
    search = _Search(whole, space, most, random, should_stop, board or Leaderboard())
    with suppress(_Stopped):
        if space.size <= WHOLE:
            search.race_all(seconds)
        elif pattern is None:
            search.climb(seconds, patience=3, most_rows=int(FINAL_ROWS * max(effort, 0.1)))
        else:
            search.climb(seconds, patience=12, most_rows=len(memory))
    return search.board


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

    def climb(self, seconds: float, patience: int, most_rows: int) -> None:
        """On large data, climb with part of the rows as memory, and then go on with more."""
        rows = len(self.data.memory)
        sizes = [rows] if rows <= 2 * EXPLORING_ROWS else [EXPLORING_ROWS, min(rows, most_rows)]
        starts: list[Point] = []
        for size in sizes:
            share, full = 0.8 * seconds / len(sizes), self._track(size)
            race = Race(self._shortened(full, share), confidence=1.5)
            climber = Climber(race, self.pattern, self.most_inputs, limit=share / 10)
            with self._watching(race, "Climbing", share, firm=True):
                climber.search(starts, patience, self.random)
            if not race.standings():
                raise _too_many_terms()
            starts = [climber.points[runner] for runner in race.standings()[:FINALISTS]]
        if sizes[-1] < rows:
            self.board.notices.append(f"gmstrings were compared on {sizes[-1]:,} of the rows")
        self._final(race, full, 0.2 * seconds)

    def _final(self, race: Race, full: Track, seconds: float) -> None:
        """Score the best few exactly, and on all rows if the work allows."""
        finalists = race.standings(FINALISTS)
        count = int(seconds / sum(full.cost(runner.gmstring).query for runner in finalists))
        approximate = any(runner.in_mode_f for runner in finalists + race.standings()[:PLACES])
        if approximate or len(race.track) < min(count, len(full)):
            race = Race(replace(full, rows=full.rows[: max(count, FEWEST_ROWS)]), 0, exact=True)
            finalists = [race.enter(runner.gmstring) for runner in finalists]
        with self._watching(race, "Scoring finalists", seconds):
            race.finish(finalists)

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
        if not (runners := race.standings()[:PLACES]):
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
        numeric = np.flatnonzero(~track.memory.categorical)[:6]
        scales = tuple(1.0 if index in numeric else None for index in range(inputs))
        typical = track.cost(Gmstring("L", 0.25, 0, scales=scales)).query
        count = max(FEWEST_ROWS, int(seconds / (60 * typical)))
        return replace(track, rows=track.rows[:count])

    def _within_limit(self, gmstrings: list[Gmstring]) -> list[Gmstring]:
        kept = [each for each in gmstrings if each.terms(self.data.schema) <= MAX_TERMS]
        if not kept:
            raise _too_many_terms()
        if len(kept) < len(gmstrings):
            self.board.notices.append(f"gmstrings of over {MAX_TERMS:,} terms were not tried")
        return kept


def _usual_seconds(rows: int, inputs: int) -> float:
    """0.2 for 500 rows of 3 inputs and 2 for 1,000 of 8: a small part of a default search."""
    wide = max(inputs / 8, 1) ** 0.5
    usual = 3e-6 * (rows * min(inputs, 8)) ** 1.5 * wide
    return min(MOST_SECONDS, max(usual, 0.05 * inputs, 0.15))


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
