"""A recipe says how to predict from the rows: it is a gmstring or a tuned committee."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from gmbl.model.gmstring import Gmstring

if TYPE_CHECKING:
    from gmbl.model.committee import Committee

Recipe: TypeAlias = "Gmstring | Committee"


def used_inputs(recipe: Recipe) -> tuple[bool, ...]:
    if isinstance(recipe, Gmstring):
        return tuple(scale is not None for scale in recipe.scales)
    return recipe.used
