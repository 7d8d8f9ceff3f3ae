"""Choosing the family of a numeric output, by a pilot's held rows.

Families are compared by their pseudo-likelihood (Carroll and Ruppert, 1982). With e the errors in
units of the family's deviation at the predicted mean, for each row it is, but for a constant,

    -(log(dispersion) + mean of log variance(predicted mean)) / 2,    dispersion = mean of e²
"""

from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats
from gmbl.committee.learner import Sample
from gmbl.data.text import listed
from gmbl.errors import GmblError
from gmbl.family import FAMILIES, NORMAL, Family, LogNormal, Poisson, family_named
from gmbl.inspection.paired import clearly_lower
from gmbl.search.blending import standard_errors
from gmbl.search.pilot import run_pilot, some_rows

_FEWEST_ROWS = 20
_DECADES, _MANY_DECADES = 2, 3  # The first an output must span.
_DISPERSIONS = (0.5, 10.0)  # of counts; whole grades have less, and whole prices far more
_AT_THE_TOP = 0.05  # of the rows
_GAIN, _CLEARLY = 0.02, 1.4


def choose_family(sample: Sample, columns: list[int], stated: str | None) -> Family:
    """Another than the normal one must be likelier, and not clearly miss by more."""
    if sample.classes:
        return NORMAL
    if stated is not None:
        return _checked(family_named(stated), sample)
    sample = replace(some_rows(sample), metric="rmse")
    rivals = _possible(sample) if sample.y.shape[1] == 1 and len(sample) >= _FEWEST_ROWS else []
    if not rivals or not (plain := run_pilot(sample, columns)):
        return NORMAL
    held = sample.take(plain.rows)
    best, least = NORMAL, np.log(plain.losses.mean() + 1e-300) + 2 * np.log(sample.scale[0]) - _GAIN
    for family in rivals:
        pilot = run_pilot(replace(sample, of_numbers=family), columns)
        assert pilot
        errors = standard_errors(pilot.fitted[None], replace(held, of_numbers=family))
        dispersion = np.mean(errors**2) + 1e-300
        loss = np.log(dispersion) + np.log(family.variance(pilot.fitted) + 1e-300).mean()
        fits = not isinstance(family, Poisson) or _DISPERSIONS[0] < dispersion < _DISPERSIONS[1]
        if isinstance(family, LogNormal):
            fits = _are_in_proportion(errors[0, :, 0], pilot.fitted[:, 0])
        own = sample.losses(pilot.fitted, held.y) * held.weight
        if fits and loss < least and not clearly_lower(plain.losses, own):
            best, least = family, loss
    return best


def _are_in_proportion(log_errors: Floats, means: Floats) -> bool:
    """Unless they clearly grow more slowly, with a variance of the mean to the power 1.5, not 2.

    A fit on logs would then give the large values too little care. But over very many decades no
    other fit gets the small ones right.
    """
    logs = np.log(means) - np.log(means).mean()
    if np.ptp(np.quantile(logs, [0.05, 0.95])) > _MANY_DECADES * np.log(10):
        return True
    return bool(np.mean(log_errors**2) < _CLEARLY * np.mean(log_errors**2 * np.exp(logs / 2)))


def family_notice(name: str, family: Family) -> str:
    return (
        f"{name} is fitted as {family.words} (the {family.name} family), which held rows bear out; "
        "predictions are at least 0. --family normal fits it as any number"
    )


def _possible(sample: Sample) -> list[Family]:
    y = sample.y[:, 0]
    families = []
    is_open = np.mean(y == y.max()) < _AT_THE_TOP  # unlike a grade or a percentage
    if y.min() >= 0 and y.max() > 1 and not (y % 1).any() and is_open:
        families.append(FAMILIES[Poisson.name])
    if y.min() > 0 and np.log10(y.max()) - np.log10(y.min()) >= _DECADES:
        families.append(FAMILIES[LogNormal.name])
    return families


def _checked(family: Family, sample: Sample) -> Family:
    if not family.admits(sample.y):
        names = listed([output.name for output in sample.schema.outputs])
        raise GmblError(
            f"the family {family.name} is for {family.words}, but {names} goes down to "
            f"{sample.y.min():g}; correct those rows, or choose another family"
        )
    return family
