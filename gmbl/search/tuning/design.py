"""The kinds of member that a search tries, before their settings are tuned."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

Fit = Literal["average", "linear", "squares", "quadratic", "rough", "smooth"]


@dataclass(frozen=True)
class Design:
    fit: Fit | None  # of the local part; "rough" and "smooth" are kriging
    reach: int = 256
    trend: bool = False
    products: bool = False  # in the trend
    straight: bool = False  # the trend has lines but no splines
    logarithm: bool = False
    turned: bool = False  # the axes may mix the inputs
    likelihood: bool = False  # tunes smooth kriging, in place of the leave-one-out error
    share: float = 1.0  # of the inputs, drawn at random
    jitter: float = 0.0  # of the first scales


MEAN = Design(None)
GLOBAL = (
    Design(None, trend=True, straight=True),
    Design(None, trend=True, straight=True, products=True),
    Design(None, trend=True),
)
# In order of how much they add to those before them, since small searches stop early.
LOCAL = (
    Design("quadratic"),
    Design("smooth", 48, trend=True),
    Design("rough", 32, trend=True),
    Design("quadratic", 128, trend=True, logarithm=True),
    Design("quadratic", 192, turned=True),
    Design("quadratic", 192, trend=True, products=True),
    Design("linear", 64),
    Design("smooth", 72),
    Design("linear", 128, trend=True, logarithm=True),
    Design("rough", 32, trend=True, products=True, logarithm=True, share=0.8),
    Design("quadratic", 96, logarithm=True),
    Design("average", 64, trend=True, products=True, share=0.7),
)
# On few rows these often beat all of the above. On many they add nothing.
FOR_FEW_ROWS = (
    Design("smooth", 128, turned=True, likelihood=True),
    Design("smooth", 128, logarithm=True, likelihood=True),
    Design("smooth", 128, likelihood=True),
)


def variations(random: np.random.Generator) -> Iterator[Design]:
    """Endless further designs, for a search with time to spare."""
    while True:
        for design in LOCAL:
            yield replace(
                design,
                reach=int(design.reach * random.choice([0.5, 1, 1.5, 2])),
                trend=bool(random.random() < 0.6),
                logarithm=bool(random.random() < 0.3),
                share=float(random.choice([1.0, 1.0, 0.8, 0.6])),
                jitter=0.5,
            )
