"""A committee's members at work on one memory, and their blend."""

import threading

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.rows import Rows
from gmbl.engine.tuned.member import MemberFit
from gmbl.engine.tuned.queries import Queries
from gmbl.engine.tuned.space import Space
from gmbl.model.committee import Committee, Kriging, Local, Member

_SMALL_JOB = 0.15  # seconds of numpy; loading numba takes a few times as long
_NUMPY_FACTOR = 12


def seconds_per_query(member: Member, rows: int) -> float:
    """A rough cost of the compiled path. It only plans work, so that no plan depends on a clock."""
    nanoseconds = 500.0
    if local := member.local:
        axes, reach = len(local.axes), min(local.reach, rows)
        nanoseconds += min(rows, 100_000) * (1.5 + axes / 6) + reach * (10 + axes)
        if isinstance(local.fit, Kriging):
            nanoseconds += reach**2 * (2 + axes / 12 + reach / 80)
        else:
            nanoseconds += reach * len(local.fit.terms) * (0.4 + len(local.fit.terms) / 60)
        nanoseconds += reach * 2.5 * len(member.trend.curves) if member.trend else 0
    return nanoseconds * 1e-9


def is_compiled(memory: Rows, members: tuple[Member, ...], queries: int) -> bool:
    seconds = queries * sum(seconds_per_query(member, len(memory)) for member in members)
    return memory.busy or seconds * _NUMPY_FACTOR > _SMALL_JOB


class Panel:
    def __init__(self, memory: Rows, members: tuple[Member, ...]) -> None:
        self.memory = memory
        self.fits = [MemberFit(member, memory) for member in members]
        self.weights = np.array([member.weights for member in members])[:, None, :]
        # The member whose distance says which rows are a query's neighbors.
        local = [fit for fit in self.fits if fit.space]
        self.leader = max(local, key=lambda fit: sum(fit.member.weights), default=None)
        self._spaces: dict[Local, Space] = {}
        self._lock = threading.Lock()

    @classmethod
    def of(cls, memory: Rows, committee: Committee) -> "Panel":
        """Kept with the memory, and brought up to date when rows have been added."""
        members = committee.members
        panel = memory.cached(members, lambda: cls(memory, members), lasting=True)
        with panel._lock:
            for fit in panel.fits:
                fit.catch_up()
        return panel

    def space_for(self, local: Local) -> Space:
        """The memory's rows in coordinates that are no member's."""
        with self._lock:
            space = self._spaces.setdefault(local, Space(local))
            space.extend(self.memory.x)
        return space

    def votes(self, queries: Queries, compiled: bool) -> Floats:
        """(members, queries, outputs)"""
        return np.array(
            [fit.predict(queries, fit.smoothing(queries, compiled), compiled) for fit in self.fits]
        )

    def votes_and_echo(self, queries: Queries, compiled: bool) -> tuple[Floats, Floats]:
        """With the blend of the members' echoes: (queries, probes, 1 or outputs)."""
        votes, echo = [], 0.0
        for fit, weight in zip(self.fits, self.weights, strict=True):
            smoothing = fit.smoothing(queries, compiled)
            votes.append(fit.predict(queries, smoothing, compiled))
            echo = echo + fit.echo(smoothing)[:, :, None] * weight
        return np.array(votes), np.asarray(echo)

    def blend(self, votes: Floats) -> Floats:
        return blend(votes, self.weights)


def blend(votes: Floats, weights: Floats) -> Floats:
    """Members that all agree give exactly their value, though weights add up to 1 only roughly."""
    return votes[0] + ((votes - votes[0]) * weights).sum(axis=0)


def discord(votes: Floats, weights: Floats) -> Floats:
    """The deviation of the votes about their blend."""
    return np.hypot.reduce((votes - blend(votes, weights)) * np.sqrt(weights), axis=0, initial=0.0)
