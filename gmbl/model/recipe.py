"""A recipe says how to predict from the rows: it is a gmstring or a tuned committee."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from gmbl.errors import GmblError
from gmbl.model.gmstring import Gmstring

if TYPE_CHECKING:
    from gmbl.model.committee import Committee

Recipe: TypeAlias = "Gmstring | Committee"


def as_recipe(given: object, inputs: int) -> Recipe:
    """A recipe for data with so many inputs, from one or from a gmstring's text."""
    if isinstance(given, str):
        return Gmstring.parse(given, inputs)
    if isinstance(given, Gmstring):
        further = given.scales[-1:] * (inputs - len(given.scales))
        scales = given.scales[:-1] if len(given.scales) > inputs else given.scales + further
        return replace(given, scales=scales, open_ended=False) if given.open_ended else given
    from gmbl.model.committee import Committee

    if not isinstance(given, Committee):
        raise GmblError(f"expected a gmstring such as 'L40:{{9}}', not {given!r:.40}")
    return given


def used_inputs(recipe: Recipe) -> tuple[bool, ...]:
    if isinstance(recipe, Gmstring):
        return tuple(scale is not None for scale in recipe.scales)
    return recipe.used
