"""The polynomial of one response: which effects it has, and what they are tested against.

    the runs carry               it has                            tested against
    the full model               all, and slopes that differ       the residual
    less                         the effects that they favour      the residual
    no more than they have       all of those                      Lenth's pseudo standard error

Corners and centre runs show that the response curves, but not along which factor. That curvature is
not fitted, so it is lack of fit. If it is clear, it is taken out of the residual for the tests.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.text import listed
from gmbl.errors import GmblError
from gresp.analysis import SIGNIFICANCE
from gresp.analysis.regression import Regression
from gresp.analysis.selection import choose
from gresp.analysis.terms import (
    ALIASED,
    MOST_TERMS,
    ModelEffect,
    Term,
    TermModel,
    first_aliased,
    standardized,
    terms_of,
)
from gresp.space import DesignSpace

_ENTANGLED = 0.05
_FEWEST_TO_CHOOSE = 6  # runs
_MOST_MULTIPLIED = 30  # main effects whose products are tried
_SELDOM = 12  # the odds against a slope by level, where the full model fits without it


@dataclass(frozen=True)
class PolynomialFit:
    """`rows` are the runs used. `chosen` says whether their responses decided on the effects.

    `curvature` is the fit with one more column, for the squares that cannot be told apart.
    """

    model: TermModel
    rows: Ints
    effects: list[ModelEffect]
    chosen: bool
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
        return _regression(self.model, [*self.effects, effect], self.regression.y)

    def replicates(self) -> Ints:
        """Runs with the same settings, in the same block, share a number."""
        return np.unique(self.model.settings, axis=0, return_inverse=True)[1].ravel()


def fit_polynomial(space: DesignSpace, settings: Floats, y: Floats, response: str) -> PolynomialFit:
    rows = np.flatnonzero(~np.isnan(y))
    if not len(rows):
        raise GmblError(f"No run has a value of {response} yet. Enter the results first.")
    model = TermModel(space, settings[rows])
    rows = rows[model.used]
    y = y[rows]
    if obstacle := _obstacle(model):
        raise GmblError(f"Cannot analyze {response}. {obstacle}")
    if np.ptp(y) == 0:
        raise GmblError(f"{response} is {y[0]:g} in every run, so there is nothing to fit.")

    curvature = model.curvature()
    effects, chosen = _effects(model, y, curvature)
    regression = Regression(model.matrix(terms_of(effects)), y)
    curved = _regression(model, [*effects, curvature], y) if curvature else None
    widest = curved or regression
    if not widest.df and (pseudo := widest.pseudo_error()):
        regression.error = widest.error = pseudo
    elif curved and curved.p_of_last(1) < SIGNIFICANCE:
        regression.error = curved.error._replace(source="residual less curvature")
    notices = [*_notices_of_runs(model), *_notices_of_terms(model, chosen, regression)]
    return PolynomialFit(model, rows, effects, chosen, regression, curved, notices)


def _regression(model: TermModel, effects: Sequence[ModelEffect], y: Floats) -> Regression | None:
    return Regression(model.matrix(terms_of(effects)), y) if model.fits(effects) else None


def _obstacle(model: TermModel) -> str:
    terms, runs = terms_of(model.main_effects), len(model.settings)
    settings = len(np.unique(model.settings, axis=0))
    always = len(terms_of(model.of_kind("block", "parts")))
    if len(terms) > MOST_TERMS:
        return f"Even a linear fit has {len(terms):,} terms, and the limit is {MOST_TERMS:,}."
    if len(terms) > settings >= _FEWEST_TO_CHOOSE + always - 1:
        terms = terms_of(model.of_kind("block", "parts"))  # and the rest will be chosen
    if len(terms) > runs:
        return (
            f"Even a linear fit needs {len(terms)} runs with a value, and there are {runs}. "
            "Add runs: gresp suggest proposes them."
        )
    if (aliased := first_aliased(model.matrix(terms), ALIASED)) is not None:
        return (
            f"In these runs {terms[aliased].name} only varies together with other factors, so its "
            "effect cannot be told from theirs. If the factors are parts of a mixture, say so, as "
            'in --subject-to "a + b + c = 1". Otherwise add runs, or --ignore a column.'
        )
    return ""


def _effects(
    model: TermModel, y: Floats, curvature: ModelEffect | None
) -> tuple[list[ModelEffect], bool]:
    """The effects to fit, and whether the runs were too few for the full model."""
    effects = [e for e in model.effects if not (curvature and e.kind == "squares")]
    full, mains = [e for e in effects if not e.by_level], model.main_effects
    if model.fits(full):
        by_level = _among_strongest(model, y, [e for e in effects if e.by_level])
        return choose(model, y, full, by_level, _SELDOM * len(by_level)), False

    always = model.of_kind("block", "parts")
    if len(mains) > _MOST_MULTIPLIED and 2 * len(terms_of(mains)) <= len(y) and model.fits(mains):
        always = mains
    products = _among_strongest(model, y, [e for e in effects if not e.main])
    # A product that is the same column as a main effect goes by the name of that.
    twins = model.aliases([e.terms[0] for e in products], terms_of(mains))
    products = [e for e, same in zip(products, twins, strict=True) if len(e.terms) > 1 or not same]
    extra = [curvature] if curvature else []
    found = choose(model, y, always, [*(e for e in mains if e not in always), *extra, *products])
    found = [effect for effect in found if effect is not curvature]
    spare = len(y) - len(terms_of([*mains, *extra]))
    if spare <= 0 and all(effect.main for effect in found) and model.fits(mains):
        return mains, False
    return found, True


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
    if not regression.df and not regression.error.df:
        notices.append(
            "There are as many terms as runs, so the fit is exact whatever the noise. "
            "Add runs before trusting it."
        )
    return notices
