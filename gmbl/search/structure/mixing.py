"""Mixed models on top of a tuned committee: their variances, weights and intervals.

The errors of each situation's rehearsal give the models their weights, size the intervals, and are
the errors that the report promises.
"""

from dataclasses import replace
from itertools import islice

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.parts import rounded
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.threads import thread_map
from gmbl.search.blending import log_pool
from gmbl.search.settings import Options
from gmbl.search.structure.candidates import candidates
from gmbl.search.structure.rehearsals import Rehearsal, Rehearsals, Rehearsed
from gmbl.structure.blend import KNOWN, LATER, NEW, Mix, MixedBlend
from gmbl.structure.fitted import Ask, FittedStructure
from gmbl.structure.mixed import FittedMixed, Forecast, MixedModel
from gmbl.structure.panel import Panel
from gmbl.structure.reml import estimated
from gmbl.structure.structured import Structured

# A model's weight falls with this power of its loss. For new groups all models share most of their
# loss, and past forecasts say little about future ones.
_SHARPNESS = {KNOWN: 12.0, NEW: 40.0, LATER: 3.0}
_MOST_MODELS, _LEAST_WEIGHT = {KNOWN: 3, NEW: 4, LATER: 8}, 0.04
# So many cases speak for a forecast's own variance, times this, as its settings are uncertain too.
_TRUST, _UNCERTAINTY = 6.0, 1.6
_MOST_FORGETFUL = 4.0
_QUICK_MODELS = 2


class Mixing:
    """`inputs` may be used, the most important first. `rule` is that of the committee's holdout,
    which has `out_of_fold` predictions of the `held` rows."""

    def __init__(
        self,
        bare: Structured,
        memory: Rows,
        inputs: list[int],
        rule: Exclusion,
        held: Ints,
        out_of_fold: Floats,
    ) -> None:
        self._bare, self._memory, self._inputs = bare, memory, inputs
        committee, ignored = bare.committee, bare.committee.ignored(memory)
        self.panel = panel = Panel(
            memory, bare.layout, committee, inputs, bare.drops_copies, ignored
        )
        self._flattery = None
        if any(committee.used) or any(output.classes for output in memory.outputs):
            self._flattery = np.zeros(memory.y.shape)
            tuned = committee.leave_out(memory, held, rule)
            self._flattery[held] = np.nan_to_num(out_of_fold - tuned)
        self._rehearsals = Rehearsals(panel, self._flattery)

    def model(self, options: Options, quick: bool) -> tuple[Structured, dict[int, Rehearsed]]:
        """Also its rehearsals, by their situations."""
        memory, panel, slices = self._memory, self.panel, self._memory.schema.output_slices()
        models = self._estimated(options.family, _QUICK_MODELS if quick else None)
        rehearsals = self._rehearsals
        tried = rehearsals.known(), rehearsals.new(), rehearsals.later(panel.layout.horizon)
        fitted, blends = {each.situation: each.y.copy() for each in tried if each}, []
        for output, (own, columns) in enumerate(zip(models, slices, strict=True)):
            fits, mixes = [FittedMixed(model, panel, columns) for model in own], {}
            for each in filter(None, tried):
                forecasts = thread_map(_asked, each.ask, fits)
                mixes[each.situation], blend = _mix(each, forecasts, memory, output, options.metric)
                fitted[each.situation][:, columns] = blend
            usual = next(iter(mixes.values()))
            blends.append(_pruned(own, [mixes.get(each, usual) for each in (KNOWN, NEW, LATER)]))
        model = replace(self._bare, blends=tuple(blends))
        results = {
            each.situation: self._result(model, each, fitted[each.situation])
            for each in tried
            if each
        }
        return model, results

    def next_period(self, model: Structured) -> Rehearsed | None:
        if not (rehearsal := self._rehearsals.later(1)):
            return None
        asked = LATER, np.ones(len(rehearsal.rows), bool), rehearsal.ask
        fits = FittedStructure(model.blends, self.panel).answer(len(rehearsal.rows), [asked])
        return self._result(model, rehearsal, fits.mean)

    def _estimated(self, family: str | None, most: int | None) -> list[list[MixedModel]]:
        """For each output. Afterwards the panel's offsets are without the committee's flattery."""
        panel, models = self.panel, []
        rows = np.concatenate([panel.rows(each) for each in panel.pooled])
        offsets = None if self._flattery is None else panel.offsets(rows) + self._flattery[rows]
        for output, columns in enumerate(self._memory.schema.output_slices()):
            found = candidates(panel, output, self._inputs, family)
            fits = [FittedMixed(each, panel, columns) for each in islice(found, most)]
            models.append(thread_map(_estimated, None, fits, "Fitting mixed models"))
        if offsets is not None:
            panel.set_offsets(rows, offsets)
        return models

    def _result(self, model: Structured, rehearsal: Rehearsal, fitted: Floats) -> Rehearsed:
        widths = [output.width for output in self._memory.outputs]
        return rehearsal.result(fitted.clip(*model.bounds(self._memory)), model.blends, widths)


def _estimated(_: None, fitted: FittedMixed) -> MixedModel:
    return estimated(fitted)


def _asked(ask: Ask, fitted: FittedMixed) -> Forecast:
    return ask(fitted)


def _mix(
    rehearsal: Rehearsal, forecasts: list[Forecast], memory: Rows, output: int, metric: str
) -> tuple[Mix, Floats]:
    """Also its predictions of the rehearsal's rows."""
    y = rehearsal.y[:, memory.schema.columns_of([output])]
    votes, weight = (
        np.array([each.mean for each in forecasts]),
        memory.relative_weights(rehearsal.rows),
    )
    scored, classes = ~np.isnan(votes - y).any(axis=(0, 2)), memory.outputs[output].classes
    y, votes, weight = y[scored], votes[:, scored], weight[scored]
    if not len(y):
        mix = Mix(tuple(np.eye(len(votes))[0].tolist()))
    elif classes:
        plain = np.arange(len(votes)) == (0 if rehearsal.situation == NEW else len(votes) - 1)
        weights, pool = log_pool(votes, y, weight, plain, len(votes))
        mix = Mix(rounded(weights), pool)
    else:
        # Far leads have few independent cases, and must not decide.
        emphasis = weight if rehearsal.leads is None else weight / rehearsal.leads.periods[scored]
        sizes = abs(votes - y)[:, :, 0] * np.sqrt(emphasis)
        mix = Mix(_weights(sizes, metric, rehearsal.situation))
    blend = mix.blended([each for each, own in zip(forecasts, mix.weights, strict=True) if own])
    if len(y) and not classes:
        deviation, noise = blend.deviation[scored, 0], blend.noise[scored, 0]
        deviation = deviation * np.sqrt(1 + (noise / deviation) ** 2 * (1 / weight - 1))
        misses = abs(blend.mean[scored] - y)[:, 0]
        if rehearsal.leads:
            cases = rehearsal.cases * _forgetfulness(misses, rehearsal.leads.periods[scored])
            mix = _calibrated(mix, misses / deviation, cases, _TRUST)
        else:
            mix = _calibrated(mix, misses / deviation, rehearsal.cases, 0.0)
    return mix, blend.mean


def _weights(sizes: Floats, metric: str, situation: int) -> tuple[float, ...]:
    """For the sizes of the errors, (models, rows). Stacking does no better on so few cases."""
    sizes = sizes / (sizes.max() or 1.0)
    losses = (sizes.mean(axis=1) ** 2 if metric == "mae" else (sizes**2).mean(axis=1)) + 1e-30
    weights = (losses.min() / losses) ** _SHARPNESS[situation]
    weights[np.argsort(-weights, kind="stable")[_MOST_MODELS[situation] :]] = 0.0
    weights[weights < min(_LEAST_WEIGHT * weights.sum(), 1.0)] = 0.0
    return rounded(weights / weights.sum())


def _forgetfulness(misses: Floats, leads: Floats) -> float:
    """Errors that grow less with the lead than a random walk's are worth so many times as much."""
    squares = (misses / (misses.max() or 1.0)) ** 2
    first = squares[leads < leads.min() + 0.5].mean() / leads.min()
    return float(np.clip(first * leads.mean() / (squares.mean() or 1.0), 1.0, _MOST_FORGETFUL))


def _calibrated(mix: Mix, ratios: Floats, cases: float, trust: float) -> Mix:
    """By the errors over their deviations: between their root mean square, which is steady, and
    what their tail asks for."""
    square = np.sqrt(np.mean(ratios**2)) * np.quantile(ratios, 0.95) / 1.96
    multiple = ((trust * _UNCERTAINTY + cases * square) / (trust + cases)) ** 0.5
    multiple, freedom = rounded([multiple, max(trust + cases, 2)])
    return replace(mix, multiple=multiple, freedom=freedom)


def _pruned(models: list[MixedModel], mixes: list[Mix]) -> MixedBlend:
    """Without the models that have no weight in any situation."""
    kept = np.flatnonzero(np.sum([mix.weights for mix in mixes], axis=0))
    known, new, later = (replace(mix, weights=tuple(mix.weights[i] for i in kept)) for mix in mixes)
    return MixedBlend(tuple(models[i] for i in kept), (known, new, later))
