"""The mixed models of groups or series at work on one memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import NormalDist

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.committee.outliers import agreeing, is_slip
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.predictor import Fits
from gmbl.structure.blend import KNOWN, LATER, NEW, MixedBlend
from gmbl.structure.mixed import FittedMixed, Forecast
from gmbl.structure.panel import Panel
from gmbl.structure.terms import TIME

_DRAWS = 8  # of plausible values for a query's gaps
_WILD_LEVEL = 0.999
_WILD_REACHES = 2.0, 5.0  # of that interval: if a slipped decimal point would explain it, or not

Ask = Callable[[FittedMixed], Forecast]  # some queries, put to any model
_Asked = tuple[int, Bools, Ask]  # a situation, and the queries that are in it


class FittedStructure:
    """It keeps those windows of an `earlier` fit that further rows leave unchanged."""

    def __init__(
        self, blends: Sequence[MixedBlend], panel: Panel, earlier: "FittedStructure | None" = None
    ) -> None:
        self.panel, self._blends = panel, blends
        self._has_offsets = any(not model.basis for blend in blends for model in blend.models)
        self._slices = panel.memory.schema.output_slices()
        self._fits: list[list[FittedMixed]] = (
            [[fit.on(panel) for fit in fits] for fits in earlier._fits]
            if earlier
            else [
                [FittedMixed(model, panel, columns) for model in blend.models]
                for blend, columns in zip(blends, self._slices, strict=True)
            ]
        )

    def predict(self, queries: Floats, level: float | None) -> Fits:
        fits = self._predict(queries, level)
        if level is None or not (gaps := self.panel.encoder.has_gaps(queries)).any():
            return fits
        draws = self.panel.encoder.draws(queries[gaps], _DRAWS)
        drawn = self._predict(np.concatenate(draws), None).mean.reshape(_DRAWS, gaps.sum(), -1)
        hidden = NormalDist().inv_cdf((1 + level) / 2) * drawn.std(axis=0, ddof=1)
        for margin in (fits.margin, fits.mean_margin):
            assert margin is not None
            margin[gaps] = np.hypot(margin[gaps], hidden)
        return fits

    def _predict(self, queries: Floats, level: float | None) -> Fits:
        panel, times = self.panel, self.panel.layout.times(queries)
        times[np.isnan(times)] = panel.latest + panel.layout.horizon  # it may be as late as any
        x, groups = panel.columns(queries, times), panel.find(queries)
        windows, later = panel.locate(groups, times)
        offsets = panel.committee.predict(panel.memory, queries).mean if self._has_offsets else None

        def ask(asking: Bools, fitted: FittedMixed) -> Forecast:
            own = None if offsets is None else offsets[asking]
            return fitted.predict(x[asking], windows[asking], own)

        cases = (KNOWN, (groups >= 0) & ~later), (NEW, groups < 0), (LATER, later)
        asked = [(each, asking, partial(ask, asking)) for each, asking in cases if asking.any()]
        return self.answer(len(queries), asked, level)

    def leave_out(
        self, rows: Ints, exclusion: Exclusion, lead: int, level: float | None = None
    ) -> Fits:
        """In time order, the rows of a series are left out in blocks of `lead` periods."""
        if exclusion.ordered and self.panel.layout.timeline:
            return self.answer(len(rows), list(self._from_earlier(rows, lead)), level)
        return self.answer(len(rows), list(self._from_others(rows, exclusion)), level)

    def _from_earlier(self, rows: Ints, lead: int) -> Iterator[_Asked]:
        panel = self.panel
        blocks = (panel.latest - panel.x[rows, TIME] + 0.5) // lead + 1
        origins = panel.latest + 0.25 - blocks * lead
        if (asking := origins >= panel.earliest).any():
            offsets = panel.forecast_offsets(rows[asking]) if self._has_offsets else None
            yield LATER, asking, from_origins(panel, rows[asking], origins[asking], offsets)

    def _from_others(self, rows: Ints, exclusion: Exclusion) -> Iterator[_Asked]:
        panel, labels = self.panel, exclusion.labels(np.arange(len(self.panel.x)))
        groups, in_order = panel.groups[panel.order], labels[panel.order]
        has_others = np.isin(
            panel.groups[rows], groups[1:][(np.diff(in_order) != 0) & (np.diff(groups) == 0)]
        )
        for situation, asking in ((KNOWN, has_others), (NEW, ~has_others)):
            if not len(own := rows[asking]):
                continue
            offsets = None
            if self._has_offsets and exclusion.groups is None:
                offsets = panel.offsets(own)
            elif self._has_offsets:
                offsets = panel.committee.leave_out(panel.memory, own, exclusion)
            ask = (
                among_others(own, labels, offsets)
                if situation == KNOWN
                else as_strangers(panel, own, offsets)
            )
            yield situation, asking, ask

    def answer(self, queries: int, asked: Sequence[_Asked], level: float | None = None) -> Fits:
        """A query that is in no situation gets NaN."""
        memory = self.panel.memory
        names = ("mean",) if level is None else ("mean", "margin", "mean_margin", "noise", "skew")
        parts = {name: np.full((queries, memory.y.shape[1]), np.nan) for name in names}
        for situation, asking, ask in asked:
            for output, columns in enumerate(self._slices):
                mix = self._blends[output].mixes[situation]
                voters = zip(self._fits[output], mix.weights, strict=True)
                forecast = mix.blended([ask(fit) for fit, weight in voters if weight])
                is_bare = level is None or memory.outputs[output].classes
                fits = Fits(forecast.mean) if is_bare else mix.intervals(forecast, level or 0)
                for name in names[:1] if is_bare else names:
                    parts[name][asking, columns] = getattr(fits, name)
        parts["mean"] = parts["mean"].clip(*self.panel.committee.bounds(memory))
        return Fits(**parts)

    def misses(self, rows: Ints) -> tuple[Floats, Bools]:
        """Each row's errors from the rest of its group, and which of those are wild."""
        fits, y = self.leave_out(rows, Exclusion(), 1, _WILD_LEVEL), self.panel.memory.y[rows]
        slipped, errors = is_slip(y, fits.mean, fits.reaches.mean(axis=0)), y - fits.mean
        return errors, abs(errors) > np.where(slipped, *_WILD_REACHES) * fits.reaches.max(axis=0)

    def wild(self, rows: Ints, with_them: "FittedStructure") -> Ints:
        """Of rows that do not count here: those far off, unless the row beside them agrees.

        Among the new rows a wild one can hide, as it bends its series' scale or the common moves.
        Without them, intervals may be too wide to show it. So both fits are asked.
        """
        errors, is_wild = self.misses(rows)
        is_wild |= with_them.misses(rows)[1]
        places, groups = np.argsort(self.panel.order)[rows], self.panel.groups[rows]
        for at in np.flatnonzero(is_wild.any(axis=1)):
            beside = (abs(places - places[at]) == 1) & (groups == groups[at])
            is_wild[at] &= ~agreeing(errors[beside], errors[at]).any(axis=0)
        return rows[is_wild.any(axis=1)]


def among_others(rows: Ints, labels: Ints, offsets: Floats | None) -> Ask:
    """Stored rows, each without those of its label."""
    return lambda fitted: fitted.leave_out(rows, labels, offsets)


def as_strangers(panel: Panel, rows: Ints, offsets: Floats | None) -> Ask:
    """Stored rows, each as if its group were new."""
    x, nowhere = panel.x[rows], np.full(len(rows), -1)
    return lambda fitted: fitted.predict(x, nowhere, offsets, strangers=panel.groups[rows])


def from_origins(panel: Panel, rows: Ints, origins: Floats, offsets: Floats | None) -> Ask:
    """Stored rows, each as it would have been forecast at the time of its origin."""
    x, windows = panel.x[rows], panel.locate(panel.groups[rows], origins)[0]
    return lambda fitted: fitted.predict(x, windows, offsets, origins)
