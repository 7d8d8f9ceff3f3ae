"""A second-order polynomial fitted to the runs that have a response."""

from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.errors import GmblError
from gresp.analysis.coding import Coding
from gresp.analysis.quadratic import Quadratic
from gresp.analysis.regression import Regression
from gresp.analysis.terms import Term, choose_terms, model_matrix
from gresp.space import Space

# A run this near an equality, in coded units, misses it only by rounding.
_ROUNDING = 0.1


@dataclass(frozen=True)
class Fit:
    """`rows` are the runs used, and `coded` their numeric settings. `eliminated` lists the axes
    that equalities determine, which are in no term.
    """

    coding: Coding
    rows: Ints
    settings: Floats
    coded: Floats
    eliminated: list[int]
    terms: list[Term]
    regression: Regression
    notices: list[str]

    def polynomial(self, coefficients: Floats) -> Quadratic:
        size = len(self.coding.axes)
        gradient, curvature = np.zeros(size), np.zeros((size, size))
        for term, coefficient in zip(self.terms, coefficients, strict=True):
            if len(term.axes) == 1:
                gradient[term.axes] = coefficient
            elif term.axes:
                curvature[term.axes] = coefficient
        return Quadratic(gradient, (curvature + curvature.T) / 2)

    def row(self, coded: Floats, setting: Floats) -> Floats:
        """The terms' values at one point."""
        return model_matrix(self.terms, coded[None], setting[None])[0]

    def replicates(self) -> Ints:
        """Runs with the same settings, in the same block, share a number."""
        return np.unique(self.settings, axis=0, return_inverse=True)[1].ravel()


def fit_polynomial(space: Space, settings: Floats, y: Floats, response: str) -> Fit:
    rows = np.flatnonzero(~np.isnan(y))
    if not len(rows):
        raise GmblError(f"No run has a value of {response} yet. Enter the results first.")
    coding = Coding.of(space, settings[rows])
    coded = coding.encode(settings[rows])
    notices = []

    # An equality that the runs do not keep to restricts the search, but not the fit.
    near = np.abs(coded @ coding.normals.T - coding.offsets) <= _ROUNDING
    kept = near.mean(axis=0) >= 0.75
    normals, offsets = coding.normals[kept], coding.offsets[kept]
    used = near[:, kept].all(axis=1)
    if not used.all():
        notices.append(
            f"Left out {(~used).sum()} of the runs, which miss an equality by more than rounding."
        )
    rows, coded = rows[used], coded[used]
    varied = np.ptp(coded, axis=0) > 0
    coded = coded - (coded @ normals.T - offsets) @ np.linalg.pinv(normals * varied).T
    eliminated = _eliminated(normals, varied)
    axes = [i for i in range(len(coding.axes)) if varied[i] and i not in eliminated]
    if idle := [
        a.factor.name for i, a in enumerate(coding.axes) if a.factor.free and not varied[i]
    ]:
        notices.append(f"The runs never vary {', '.join(idle)}, so the fit knows no effect of it.")

    try:
        terms, lacking = choose_terms(space, coding.names, axes, coded, settings[rows])
    except GmblError as error:
        raise GmblError(f"Cannot analyze {response}. {error}") from None
    if np.ptp(y[rows]) == 0:
        raise GmblError(f"{response} is {y[rows[0]]:g} in every run, so there is nothing to fit.")
    regression = Regression(model_matrix(terms, coded, settings[rows]), y[rows])
    if not regression.df:
        lacking.append(
            "There are as many terms as runs, so the fit is exact whatever the noise. "
            "Add runs before trusting it."
        )
    return Fit(
        coding, rows, settings[rows], coded, eliminated, terms, regression, notices + lacking
    )


def _eliminated(normals: Floats, varied: Bools) -> list[int]:
    """The last factors that the equalities determine from the others."""
    chosen: list[int] = []
    for axis in np.flatnonzero(varied)[::-1] if len(normals) else []:
        if np.linalg.matrix_rank(normals[:, [*chosen, axis]], tol=1e-9) > len(chosen):
            chosen.append(int(axis))
    return chosen
