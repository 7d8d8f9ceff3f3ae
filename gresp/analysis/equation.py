"""A fitted polynomial in the factors' own units, for a spreadsheet or a control system."""

import itertools
import math
from collections import Counter, defaultdict

from gmbl.family import Binomial, LogScale
from gresp.analysis.polynomial import PolynomialFit
from gresp.analysis.terms import INTERCEPT
from gresp.surfaces.scales import Link, Transform

_DIGITS = 6


def natural_coefficients(fit: PolynomialFit) -> dict[str, float]:
    """By term, with each product of coded factors multiplied out. A drift is at its end."""
    terms, weights = fit.model.scheffe(fit.terms)
    forms, sums = fit.model.natural_variables(), defaultdict[frozenset, float](float)
    names: dict[frozenset, str] = {}
    for term, coefficient in zip(terms, weights @ fit.regression.coefficients, strict=True):
        for parts in itertools.product(*(forms[variable].items() for variable in term.variables)):
            powers = Counter(name for name, _ in parts if name)
            key = frozenset(powers.items())
            sums[key] += coefficient * math.prod(size for _, size in parts)
            names.setdefault(key, "*".join(x if n == 1 else f"{x}^{n}" for x, n in powers.items()))
    return {names[key] or INTERCEPT.name: float(size) for key, size in sums.items()}


def equation(fit: PolynomialFit, response: str, coefficients: dict[str, float]) -> str:
    """A factor far from 0 has terms that nearly cancel, which takes more digits."""
    remoteness = max([1, *(abs(axis.centre / axis.half) for axis in fit.model.coding.axes)])
    order = max(map(fit.model.degree, fit.terms))
    digits = min(_DIGITS + int(order * math.log10(remoteness)), 16)
    terms = [
        f"{'-' if size < 0 else '+'} {abs(size):.{digits}g}*{name}".removesuffix(
            f"*{INTERCEPT.name}"
        )
        for name, size in coefficients.items()
    ]
    terms[0] = terms[0].removeprefix("+ ").replace("- ", "-", 1)
    return f"{on_its_scale(response, fit.transform)} = {' '.join(terms)}"


def on_its_scale(response: str, transform: Transform) -> str:
    """What the polynomial is of, as in log(cycles)."""
    if isinstance(transform, Link):
        return f"{'logit' if isinstance(transform.family, Binomial) else 'log'}({response})"
    if not isinstance(transform, LogScale):
        return response
    origin = float(transform.origin)
    if transform.side < 0:
        return f"-log({origin:.10g} - {response})"
    return (
        f"log({response} {'-' if origin > 0 else '+'} {abs(origin):.10g})"
        if origin
        else f"log({response})"
    )
