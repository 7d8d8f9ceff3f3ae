"""What a set of runs can tell, before there are any results.

    resolution   of two-level runs, the length of the shortest word. The number of words of length t
                 is the mean over all pairs of runs of the Krawtchouk polynomial K_t(their distance)
    aliases      the main effects and second-order terms that are the same column
    efficiency   (det M / det M*)^(1/p), with M = X'X / runs for the p terms of the richest model
                 that the runs can fit, and M* for the best way to share out runs over the region
    detectable   the change from a factor's low to its high value, in standard deviations of the
                 noise, that a t-test at 5% finds 4 times in 5; for the factor that is hardest
    strata       in a split plot, the same for the factors of each stratum, by generalized least
                 squares, if whole plots scatter as much as the runs within them

M* comes from multiplying each setting's weight by its prediction variance, again and again.

Sources: Xu and Wu (2001); Kiefer and Wolfowitz (1960); Silvey, Titterington and Torsney (1978).
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtri, ncfdtr, ncfdtrinc

from gmbl.arrays import Floats, Ints
from gresp.analysis import SIGNIFICANCE
from gresp.analysis.regression import FEWEST_FOR_LENTH
from gresp.analysis.strata import Strata
from gresp.analysis.terms import ModelEffect, Term, TermModel, standardized, terms_of
from gresp.designs.optimal import MOST_TERMS, planned_effects, pool_of
from gresp.runs.labels import cells, is_constant_within
from gresp.space import DesignSpace

POWER = 0.8
USUAL_EFFECT = 2  # times the noise
_LEAST_DF = 0.9
_LONGEST = 14  # words: the longest that a fraction of up to 10,000 runs can have for its shortest


@dataclass(frozen=True)
class Stratum:
    """For the hardest of its factors. `power` is the chance to find the `USUAL_EFFECT`.

    The figures are None if nothing is left to measure its error by.
    """

    name: str
    count: int
    factors: list[str]
    df: float | None = None
    detectable: float | None = None
    power: float | None = None


@dataclass(frozen=True)
class Assessment:
    """Its fields are the keys of `design --json`. What does not apply is None."""

    model: str | None
    terms: int
    spare_runs: int
    efficiency: float | None
    detectable: float | None
    resolution: int | None
    word_lengths: dict[int, float] | None
    aliases: list[list[str]]
    lost_to_blocks: list[str]
    main_effect_correlation: float
    untried: list[str]
    strata: list[Stratum]


def assess(
    space: DesignSpace, settings: Floats, rng: np.random.Generator, plots: Floats | None = None
) -> Assessment:
    """`plots` labels each run's whole plot."""
    model = TermModel(space, settings, scheffe=False)
    name, effects = _richest(model)
    blocks = model.of_kind("block")
    count = len(terms_of([*blocks, *effects]))
    spare = len(model.settings) - count
    signs = two_level_part(space, settings)[2]
    words = word_lengths(signs) if signs.size else None
    if words and any(words[:2]):  # The runs are not even balanced.
        words = None
    held = {factor.name for factor in space.factors if not factor.free}
    free = [e for e in model.effects if held.isdisjoint(e.factors) and len(e.terms) == 1]
    untried = _untried(space, settings)
    measurable = name and not untried and count <= MOST_TERMS and plots is None
    strata, detectable = [], _detectable(model, [*blocks, *effects], spare) if name else None
    if name and plots is not None:
        strata = _strata(model, terms_of([*blocks, *effects]), plots[model.used])
        sizes = [stratum.detectable or math.inf for stratum in strata]
        detectable = max(sizes) if sizes and max(sizes) < math.inf else None
    return Assessment(
        name,
        count,
        spare,
        _efficiency(model, effects, pool_of(space, rng)) if measurable else None,
        detectable,
        next((t for t, number in enumerate(words or (), 1) if number), None),
        {t: number for t, number in enumerate(words, 1) if number} if words else None,
        [] if model.eliminated else _alias_chains(model, terms_of(free)[1:], rng),
        _lost_to_blocks(model, terms_of(free)[1:]),
        _main_effect_correlation(model, free),
        untried,
        strata,
    )


def two_level_part(space: DesignSpace, settings: Floats) -> tuple[Floats, Ints, Floats]:
    """The runs other than centre runs, the factors with two values in them, and those as -1 and 1.

    There are no such factors unless each that has a range is among them.
    """
    ranged = np.array([f.free and not f.choices and f.count > 2 for f in space.factors])
    inside = (settings > settings.min(axis=0)) & (settings < settings.max(axis=0))
    runs = settings[~inside[:, ranged].all(axis=1)] if ranged.any() else settings
    two = space.free & [len(np.unique(values)) == 2 for values in runs.T]
    columns = np.flatnonzero(two & two[ranged].all())
    return runs, columns, np.where(runs == runs.min(axis=0), -1.0, 1.0)[:, columns]


def word_lengths(signs: Floats) -> list[float]:
    """How many words have length 1, 2, ... A partial alias counts as its squared correlation."""
    factors = signs.shape[1]
    # In a regular fraction, as all of that size are, every run has the same distances to the rest.
    distances = ((factors - signs[:1024] @ signs.T) / 2).astype(int)
    counts = np.bincount(distances.ravel()).tolist()

    def krawtchouk(t: int, d: int) -> int:
        return sum(
            (-1) ** j * math.comb(d, j) * math.comb(factors - d, t - j) for j in range(t + 1)
        )

    return [
        sum(count * krawtchouk(t, d) for d, count in enumerate(counts) if count) / distances.size
        for t in range(1, min(factors, _LONGEST) + 1)
    ]


def _richest(model: TermModel) -> tuple[str | None, list[ModelEffect]]:
    full, blocks = planned_effects(model), model.of_kind("block")
    flat = [effect for effect in full if effect.kind != "squares"]
    mains = [effect for effect in full if effect.main]
    for effects in (full, flat, mains):
        if effects and model.fits([*blocks, *effects]):
            kinds = {effect.kind for effect in effects}
            name = "interactions" if "interactions" in kinds else "main effects"
            return "second-order" if "squares" in kinds else name, effects
    return None, mains


def _untried(space: DesignSpace, settings: Floats) -> list[str]:
    """Factors that keep one value, and levels that no run has though it could."""
    untried, possible = [], space.every
    for column, factor in enumerate(space.factors):
        values = set(settings[:, column].tolist())
        allowed = set(factor.choices if possible is None else possible[:, column].tolist())
        if factor.free and factor.categorical:
            untried += [f"{factor.name}={factor.levels[int(v)]}" for v in sorted(allowed - values)]
        elif factor.free and len(values) == 1 != len(allowed):
            untried.append(f"a second value of {factor.name}")
    return untried


def _less_blocks(model: TermModel, columns: Floats) -> Floats:
    known = np.linalg.qr(model.matrix(terms_of(model.of_kind("block"))))[0]
    return columns - known @ (known.T @ columns)


def _efficiency(model: TermModel, effects: Sequence[ModelEffect], pool: Floats) -> float:
    terms = terms_of(effects)
    ours = _less_blocks(model, model.matrix(terms[1:]))
    pool = np.vstack([pool[:4000], np.unique(model.settings, axis=0)[:1000]])
    rows = model.rows(terms, model.coding.encode(pool), pool)
    weights = np.full(len(rows), 1 / len(rows))
    for _ in range(100):
        ideal = (rows.T * weights) @ rows
        variances = ((rows @ np.linalg.pinv(ideal, hermitian=True)) * rows).sum(axis=1) / len(terms)
        if variances.max() < 1.005:  # which bounds what is left to gain
            break
        weights *= variances
        rows, weights = rows[weights > 1e-9], weights[weights > 1e-9]
    logs = [np.linalg.slogdet(matrix)[1] for matrix in (ours.T @ ours / len(ours), ideal)]
    return min(1.0, float(np.exp((logs[0] - logs[1]) / len(terms))))


def _detectable(model: TermModel, effects: Sequence[ModelEffect], spare: int) -> float | None:
    terms = terms_of(effects)
    df = spare or (len(terms) - 1) / 3 * (len(terms) > FEWEST_FOR_LENTH)
    contrasts = np.vstack([*_contrasts(model, terms).values(), np.zeros(len(terms))])
    if not df or not contrasts.any():
        return None
    root = np.linalg.inv(np.linalg.qr(model.matrix(terms), mode="r"))
    return _in_errors(df) * float(np.linalg.norm(contrasts @ root, axis=1).max())


def _in_errors(df: float) -> float:
    """The effect that is detected, in its standard errors."""
    return float(np.sqrt(ncfdtrinc(1, df, 1 - POWER, fdtri(1, df, 1 - SIGNIFICANCE))))


def _strata(model: TermModel, terms: Sequence[Term], plots: Floats) -> list[Stratum]:
    matrix, contrasts = model.matrix(terms), _contrasts(model, terms)
    errors = Strata(matrix, np.zeros(len(plots)), plots[:, None], np.ones(len(plots)))
    q, r = np.linalg.qr(errors.whiten(matrix))
    columns, labels = dict(zip(model.space.names, model.settings.T, strict=True)), cells(plots)
    whole = [name for name in contrasts if is_constant_within(columns[name], labels)]
    strata = [
        Stratum("whole plots", errors.counts[0], whole),
        Stratum("runs", len(plots), [name for name in contrasts if name not in whole]),
    ]

    def with_power(stratum: Stratum) -> Stratum:
        effects = np.linalg.solve(r.T, np.vstack([contrasts[n] for n in stratum.factors]).T)
        sizes = np.linalg.norm(effects, axis=0)
        dfs = errors.df_of_each(errors.loadings(q) @ (effects / sizes))
        if not dfs.min() > _LEAST_DF:
            return stratum
        detectable, size, df = max(
            (_in_errors(n) * s, s, n) for s, n in zip(sizes, dfs, strict=True)
        )
        missed = ncfdtr(1, df, (USUAL_EFFECT / size) ** 2, fdtri(1, df, 1 - SIGNIFICANCE))
        power = 1 - float(np.nan_to_num(missed))
        return replace(stratum, df=float(df), detectable=float(detectable), power=power)

    return [with_power(stratum) for stratum in strata if stratum.factors]


def _contrasts(model: TermModel, terms: Sequence[Term]) -> dict[str, Floats]:
    """Each free factor's main effect as weights of the coefficients: end to end, level to level.

    Under an equality the other factors make up the difference, around the mean of the runs.
    """
    contrasts, centre, some = {}, model.coded.mean(axis=0), model.settings[:1]
    ways = np.eye(len(centre)) - np.linalg.pinv(model.normals * model.varied) @ model.normals
    for place, axis in enumerate(model.coding.axes):
        if axis.factor.free and model.varied[place] and ways[place, place] > 1e-9:
            values = model.coded[:, place]
            limits = [values.max(), values.min()] if model.normals[:, place].any() else [1, -1]
            steps = np.outer(limits - centre[place], ways[:, place] / ways[place, place])
            ends = model.rows(terms, centre + steps, some.repeat(2, axis=0))
            contrasts[axis.factor.name] = ends[:1] - ends[1:]
    for effect in model.of_kind("levels"):
        if model.space.free[model.space.names.index(effect.name)]:
            shifts = np.array([[term == own for term in terms] for own in (None, *effect.terms)])
            contrasts[effect.name] = np.diff(np.vstack([shifts, shifts[:1]]).astype(float), axis=0)
    return contrasts


def _alias_chains(
    model: TermModel, terms: Sequence[Term], rng: np.random.Generator
) -> list[list[str]]:
    """Columns are the same, but for their sign, if their products with a random one are."""
    chains: dict[float, list[tuple[str, bool]]] = defaultdict(list)
    probe, terms = (
        rng.standard_normal(len(model.settings)),
        sorted(terms, key=lambda t: t.order > 1),
    )
    for start in range(0, len(terms), 500):
        some = terms[start : start + 500]
        for term, key in zip(some, probe @ standardized(model.matrix(some, True)), strict=True):
            chains[round(abs(key), 9)].append((term.name, key > 0))
    return [
        [name if sign == chain[0][1] else f"-{name}" for name, sign in chain]
        for key, chain in chains.items()
        if key and len(chain) > 1
    ]


def _lost_to_blocks(model: TermModel, terms: Sequence[Term]) -> list[str]:
    if not model.of_kind("block") or not terms:
        return []
    columns = standardized(model.matrix(terms[: 2 * MOST_TERMS], centred=True))
    lost = columns.any(axis=0) & (np.linalg.norm(_less_blocks(model, columns), axis=0) < 1e-6)
    return [terms[i].name for i in np.flatnonzero(lost).tolist()]


def _main_effect_correlation(model: TermModel, effects: Sequence[ModelEffect]) -> float:
    """The largest with any second-order term."""
    mains = terms_of(effect for effect in effects if effect.main)
    others = terms_of(effect for effect in effects if not effect.main)
    return round(max(float(np.abs(r).max()) for _, r in model.correlations(mains, others)), 9)
