"""Going on from an earlier model."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gmbl.model.committee import Committee
from gmbl.model.recipe import used_inputs
from gmbl.search.tuning.parameters import rounded

if TYPE_CHECKING:
    from gmbl.model.recipe import Recipe

_MOST_MEMBERS = 10


def rivals(start: Recipe, found: Recipe, max_inputs: int) -> list[Recipe]:
    """The earlier model, a blend of both, and the new one, if they use few enough inputs."""
    recipes = [start]
    if isinstance(start, Committee) and isinstance(found, Committee):
        recipes.append(_merged(start, found))
    return [each for each in recipes if sum(used_inputs(each)) <= max_inputs] + [found]


def _merged(start: Committee, found: Committee) -> Committee:
    members = sorted(start.members + found.members, key=lambda member: -max(member.weights))
    members = members[:_MOST_MEMBERS]
    weights = np.array(np.broadcast_arrays(*(member.weights for member in members))) + 1e-9
    weights /= weights.sum(axis=0)
    blended = (replace(m, weights=rounded(w)) for m, w in zip(members, weights, strict=True))
    return replace(found, members=tuple(blended))
