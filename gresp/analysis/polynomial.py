"""The polynomial of one response: which effects it has, and what they are tested against.

    the runs carry               it has                            tested against
    the full model               all, and further ones that they   the residual
                                 need: by level, or third-order
    less                         the effects that they favour      the residual
    no more than they have       all of those                      Lenth's pseudo standard error

Runs in groups carry a model only if some groups are left over to measure how groups differ. The
full model gives way to the first-order one, unless its further terms are clear, where those would
blur the main effects (collinearity), and on a log scale, which is there to make them needless.

Corners and centre runs show that the response curves, but not along which factor. That curvature is
not fitted, so it is lack of fit. If it is clear, it is taken out of the residual for the tests.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.text import listed
from gmbl.errors import GmblError
from gmbl.family import LogScale
from gresp.analysis import SIGNIFICANCE
from gresp.analysis.generalized import GeneralizedRegression, regression_of
from gresp.analysis.regression import Regression
from gresp.analysis.selection import Whitened, choose
from gresp.analysis.stated import stated_effects
from gresp.analysis.terms import (
    ALIASED,
    MOST_TERMS,
    ModelEffect,
    Term,
    TermModel,
    first_aliased,
    in_order,
    standardized,
    terms_of,
)
from gresp.runs.labels import cells, numbered
from gresp.space import DesignSpace
from gresp.surfaces.observations import Observations
from gresp.surfaces.scales import AS_IT_IS, Transform, on_scale

_ENTANGLED = 0.05
_FEWEST_TO_CHOOSE = 6  # runs
_MOST_MULTIPLIED = 30  # main effects whose products are tried
_COLLINEAR = 20.0  # the inflation of a main effect's variance
_MOST_TRIPLED = 10  # factors whose third-order terms are tried
_NEEDED = 0.005  # the chance that any such term is added for nothing
_SELDOM = 12  # the odds against a slope by level, where the full model fits without it


@dataclass(frozen=True)
class PolynomialFit:
    """`rows` are the runs used. `chosen` says whether their responses decided on the effects.

    `curvature` is the fit with one more column, for the squares that cannot be told apart.
    `simplified` says that the runs could carry the full model, and did not need it.
    """

    model: TermModel
    transform: Transform
    runs: Observations  # on the scale of that
    rows: Ints
    effects: list[ModelEffect]
    chosen: bool
    simplified: bool
    regression: Regression
    curvature: Regression | None
    notices: list[str]

    @property
    def terms(self) -> list[Term]:
        return terms_of(self.effects)

    @property
    def left_out(self) -> list[ModelEffect]:
        fitted = set(self.effects)
        return [effect for effect in self.model.effects if effect not in fitted]

    def at(self, coded: Floats, setting: Floats) -> Floats:
        """The terms' values at points in coded units, with the levels of this setting."""
        settings = np.broadcast_to(setting, (len(coded), len(setting)))
        return self.model.rows(self.terms, coded, settings)

    def with_effect(self, effect: ModelEffect) -> Regression | None:
        """The fit with this effect after the others, if the runs can tell it from them."""
        return _regression(self.model, [*self.effects, effect], self.runs)

    def replicates(self) -> Ints:
        """Runs with the same settings, in the same block and groups, share a number."""
        labels = self.runs.groups[:, self.runs.shared].T
        return cells(self.model.settings, *map(numbered, labels))

    def source_of(self, effect: ModelEffect) -> str:
        """Its row in the analysis of variance. In groups, each effect has an error of its own."""
        return effect.name if self.regression.strata else effect.group


def fit_polynomial(
    space: DesignSpace,
    runs: Observations,
    response: str,
    transform: Transform = AS_IT_IS,
    stated: Sequence[str] = (),
) -> PolynomialFit:
    """The points of the `runs` are settings. `stated` are the texts of --terms."""
    rows = np.flatnonzero(~np.isnan(runs.values))
    if not len(rows):
        raise GmblError(f"No run has a value of {response} yet. Enter the results first.")
    model = TermModel(space, runs.points[rows], ages=runs.ages[rows])
    runs = runs.only(rows := rows[model.used])
    if not stated and (obstacle := _obstacle(model)):
        raise GmblError(f"Cannot analyze {response}. {obstacle}")
    if np.ptp(runs.values) == 0:
        raise GmblError(
            f"{response} is {runs.values[0]:g} in every run, so there is nothing to fit."
        )

    runs, curvature = on_scale(transform, runs), model.curvature()
    if stated:
        effects, chosen, simplified = stated_effects(model, stated), False, False
    else:
        effects, chosen, simplified = _effects(
            model, runs, curvature, isinstance(transform, LogScale)
        )
    regression = _fitted(model, effects, runs)
    curved = _regression(model, [*effects, curvature], runs) if curvature else None
    if not (regression.strata or runs.family):
        widest = curved or regression
        if not widest.df and (pseudo := widest.pseudo_error()):
            regression.error = widest.error = pseudo
        elif curved and curved.p_of_last(1) < SIGNIFICANCE:
            regression.error = curved.error._replace(source="residual less curvature")
    notices = [*_notices_of_runs(model), *_notices_of_terms(model, chosen, regression)]
    return PolynomialFit(
        model, transform, runs, rows, effects, chosen, simplified, regression, curved, notices
    )


def _fitted(model: TermModel, effects: Sequence[ModelEffect], runs: Observations) -> Regression:
    return regression_of(model.matrix(terms_of(effects)), runs)


def _regression(
    model: TermModel, effects: Sequence[ModelEffect], runs: Observations
) -> Regression | None:
    return _fitted(model, effects, runs) if model.fits(effects) else None


def _carried(
    model: TermModel, effects: Sequence[ModelEffect], runs: Observations
) -> Regression | None:
    """The fit, if it leaves something to measure each error by."""
    fit = _regression(model, effects, runs)
    return None if fit and fit.strata and not fit.strata.measured.all() else fit


def _obstacle(model: TermModel) -> str:
    terms, runs = terms_of(model.main_effects), len(model.settings)
    settings = len(np.unique(model.settings, axis=0))
    always = len(terms_of(model.of_kind("block", "drift", "parts")))
    if len(terms) > MOST_TERMS:
        return f"Even a linear fit has {len(terms):,} terms, and the limit is {MOST_TERMS:,}."
    if len(terms) > settings >= _FEWEST_TO_CHOOSE + always - 1:
        terms = terms_of(model.of_kind("block", "drift", "parts"))  # and the rest will be chosen
    if len(terms) > runs:
        return (
            f"Even a linear fit needs {len(terms)} runs with a value, and there are {runs}. "
            "Add runs: gresp suggest proposes them."
        )
    if (aliased := first_aliased(model.matrix(terms), ALIASED)) is not None:
        return (
            f"In these runs {terms[aliased].name} only varies together with other factors, so its "
            "effect cannot be told from theirs. If the factors are parts of a mixture, say so, as "
            'in --subject-to "a + b + c = 1". If a column labels batches of runs, name it '
            "with --group. Otherwise add runs, or --ignore a column."
        )
    return ""


def _effects(
    model: TermModel, runs: Observations, curvature: ModelEffect | None, on_logs: bool
) -> tuple[list[ModelEffect], bool, bool]:
    """The effects to fit, whether they were chosen, and whether they were simplified."""
    effects = [e for e in model.effects if not (curvature and e.kind == "squares")]
    full, mains = [e for e in effects if not e.by_level], model.main_effects
    if not (fit := _carried(model, full, runs)):
        return *_chosen(model, runs, effects, curvature), False
    further = np.arange(len(terms_of(full))) >= len(terms_of(mains))
    is_collinear = not model.parts and (fit.inflation()[~further][1:] > _COLLINEAR).any()
    simplified = bool(further.any() and (is_collinear or on_logs) and _needless(fit, further))
    by_level = _among_strongest(model, runs.values, [e for e in effects if e.by_level])
    found = mains if simplified else full
    if simplified:
        fit = _fitted(model, found, runs)
    with_levels = choose(model, _whitened(fit), found, by_level, _SELDOM * len(by_level))
    if len(with_levels) > len(found) and (wider := _carried(model, with_levels, runs)):
        found, fit = with_levels, wider
    return found if simplified else _with_third_order(model, runs, found, fit), False, simplified


def _needless(fit: Regression, columns: Bools) -> bool:
    """Whether they are clear neither together nor, for all their number, singly."""
    singly = fit.p_values(np.eye(len(columns))[columns]).min() * columns.sum()
    return bool(fit.p_of_last(columns.sum()) >= SIGNIFICANCE and singly >= SIGNIFICANCE)


def _with_third_order(
    model: TermModel, runs: Observations, effects: list[ModelEffect], fit: Regression
) -> list[ModelEffect]:
    """Those that are clear for all the number tried, and not just by one run."""
    if fit.exact or len(model.space.factors) > _MOST_TRIPLED:
        return effects
    thirds = [*model.three_factor_effects(), *model.cubic_blends]
    thirds = thirds[: (np.cumsum([len(e.terms) for e in thirds]) <= MOST_TERMS / 4).sum()]
    lacking = dict.fromkeys(p for effect in thirds for p in effect.parents if p not in effects)
    found = choose(model, _whitened(fit), effects, [*lacking, *thirds])
    added = np.array([False, *(e.kind == "third-order" for e in found for _ in e.terms)])
    if not added.any() or not (wider := _carried(model, found, runs)):
        return effects
    tried = math.comb(len(thirds), sum(effect.kind == "third-order" for effect in found))
    is_needed = wider.p_of(added) * tried < _NEEDED and not wider.predicted_r2 < fit.predicted_r2
    return found if is_needed else effects


def _chosen(
    model: TermModel, runs: Observations, effects: list[ModelEffect], curvature: ModelEffect | None
) -> tuple[list[ModelEffect], bool]:
    """Of runs that cannot carry them all."""
    always, mains, y = model.of_kind("block", "drift", "parts"), model.main_effects, runs.values
    if len(mains) > _MOST_MULTIPLIED and 2 * len(terms_of(mains)) <= len(y) and model.fits(mains):
        always = mains
    products = _among_strongest(model, y, [e for e in effects if not e.main])
    # A product that is the same column as a main effect goes by the name of that.
    twins = model.aliases([e.terms[0] for e in products], terms_of(mains))
    products = [e for e, same in zip(products, twins, strict=True) if len(e.terms) > 1 or not same]
    extra = [curvature] if curvature else []
    candidates = [*(e for e in mains if e not in always), *extra, *products]

    # How the runs are to be weighed may hang on the fit, so a first choice serves a second.
    found, fit = always, None
    for _ in range(2 if runs.shared or runs.family else 1):
        widest = in_order(dict.fromkeys([*mains, *found]))
        fit = _carried(model, widest, runs) or fit or _fitted(model, always, runs)
        found = choose(model, _whitened(fit), always, candidates)
    found = [effect for effect in found if effect is not curvature]
    spare = len(y) - len(terms_of([*mains, *extra]))
    if spare <= 0 and all(e.main for e in found) and model.fits(mains) and not runs.shared:
        return mains, False
    return found, True


def _whitened(fit: Regression) -> Whitened:
    return Whitened(fit.working, fit.whiten)


def _among_strongest(model: TermModel, y: Floats, products: list[ModelEffect]) -> list[ModelEffect]:
    """Of many factors, only those that go most with y are multiplied."""

    def strength(effect: ModelEffect) -> float:
        return float(np.abs((y - y.mean()) @ standardized(model.matrix(effect.terms))).max())

    strongest = set(sorted(model.main_effects, key=strength)[-_MOST_MULTIPLIED:])
    products = [effect for effect in products if strongest.issuperset(effect.parents)]
    room = np.cumsum([len(effect.terms) for effect in products]) <= MOST_TERMS
    return products[: room.sum()]


def _notices_of_runs(model: TermModel) -> list[str]:
    notices = []
    if missed := int((~model.used).sum()):
        notices.append(
            f"Left out {missed} of the runs, which miss an equality by more than rounding."
        )
    axes = zip(model.coding.axes, model.varied, strict=True)
    if idle := [axis.factor.name for axis, varied in axes if axis.factor.free and not varied]:
        notices.append(f"The runs never vary {listed(idle)}, so the fit knows no effect of it.")
    terms = terms_of(model.main_effects)
    if len(terms) > len(np.unique(model.settings, axis=0)):
        notices.append(
            "There are more main effects than different runs, so a factor that is left out may "
            "still matter."
        )
    elif (entangled := first_aliased(model.matrix(terms), _ENTANGLED)) is not None:
        notices.append(
            f"{terms[entangled].name} varies almost only together with other factors, so their "
            "effects are uncertain. If they are parts of a mixture, say so with --subject-to."
        )
    return notices


def _notices_of_terms(model: TermModel, chosen: bool, regression: Regression) -> list[str]:
    notices = []
    if chosen:
        notices.append(
            f"These runs cannot tell the {len(terms_of(model.full))} terms of the full model "
            "apart, so terms were chosen by how well they fit. That flatters the fit and its "
            "p-values. To confirm them, add runs with gresp design --augment N."
        )
    straight = [e.name for e in model.of_kind("linear") if not model.three_valued[e.axis]]
    if straight:
        notices.append(
            f"No curvature is fitted for {listed(straight)}: the runs have only two settings."
        )
    if isinstance(regression, GeneralizedRegression) and regression.penalized:
        notices.append(
            "Some terms part the runs at a limit from all others, so their size has no bound. The "
            "coefficients are drawn in (Firth's method); go by the tests of deviance."
        )
    if not regression.df and not regression.error.df:
        notices.append(
            "There are as many terms as runs, so the fit is exact whatever the noise. "
            "Add runs before trusting it."
        )
    return notices
