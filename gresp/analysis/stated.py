"""The effects that `--terms` states. The text is parsed, never run."""

import itertools
import re
from collections.abc import Iterator, Sequence

from gmbl.data.text import find_name, listed
from gmbl.errors import GmblError
from gresp.analysis.terms import ModelEffect, TermModel, in_order, terms_of

_FIRST_ORDER, _INTERACTIONS, _SECOND_ORDER, _SPECIAL, _CUBIC = range(5)
_MODELS = {
    **dict.fromkeys(["linear", "first-order", "main"], _FIRST_ORDER),
    "interactions": _INTERACTIONS,
    **dict.fromkeys(["quadratic", "second-order"], _SECOND_ORDER),
    "special-cubic": _SPECIAL,
    "cubic": _CUBIC,
}


def stated_effects(model: TermModel, texts: Sequence[str]) -> list[ModelEffect]:
    """With the blocks and the drift, a mixture's parts, and all that a product is made of."""
    effects = [*model.nuisances, *model.of_kind("parts")]
    for text in texts:
        try:
            effects += [each for term in _terms(model, text) for each in _effects(model, term)]
        except GmblError as error:
            raise GmblError(f"--terms {text!r}: {error}") from None
    needed = (each for effect in effects for each in (*effect.parents, effect))
    known = {effect: place for place, effect in enumerate(model.effects)}
    effects = in_order(sorted(dict.fromkeys(needed), key=lambda e: known.get(e, len(known))))
    if not model.fits(effects):
        culprit = next(e for n, e in enumerate(effects, 1) if not model.fits(effects[:n]))
        raise GmblError(
            f"--terms: these {len(model.settings)} runs cannot tell {culprit.name} from the other "
            f"{len(terms_of(effects)) - len(culprit.terms)} terms. Drop a term, or add runs with "
            "gresp design --augment N."
        )
    return effects


def _terms(model: TermModel, text: str) -> Iterator[list[str]]:
    """Each as its words. A factor's name may hold any sign, so names are matched first."""
    names = sorted(model.space.names, key=len, reverse=True)
    known = "|".join(rf"{re.escape(name)}(?![\w.])" for name in names)
    words = re.findall(rf"{known}|\([^()]*\)|\*\*|[\w.]+(?:-(?:order|cubic))?|\S", text, re.I)
    term: list[str] = []
    for word, after in zip(words, [*words[1:], "+"], strict=True):
        if word not in "+,":
            term.append(word)
        if term and word not in "**:^" and after not in "**:^":
            yield term
            term = []
    if term:
        raise GmblError(f"it ends in {term[-1]}.")


def _effects(model: TermModel, words: list[str]) -> list[ModelEffect]:
    text, factors = "".join(words), model.space.names
    if find_name(factors, text) is None and text.lower() in _MODELS:
        return _whole_model(model, _MODELS[text.lower()])
    if "(" in text and (
        found := [e for e in model.cubic_blends if e.name == text.replace(" ", "")]
    ):
        return found
    names: list[str] = []
    for before, word in zip(["*", *words], words, strict=False):
        if before in ("^", "**") and word in ("2", "3") and names:
            names += names[-1:] * (int(word) - 1)
        elif before in "*:" and (place := find_name(factors, word)) is not None:
            names.append(factors[place])
        elif word not in "**:^" and text != "1":
            raise GmblError(
                f"{word} is no factor. Write terms such as a + a*b + a^2 of {listed(factors)}; or "
                "linear, interactions, quadratic, special-cubic or cubic."
            )
    if len(names) > 3:
        raise GmblError(f"{text} is of order {len(names)}, and the highest is 3.")
    if effect := model.product(sorted(names, key=factors.index)) if names else None:
        return [effect]
    if names:
        raise GmblError(f"the runs do not vary the factors enough to fit {text}. Drop it.")
    return []


def _whole_model(model: TermModel, richness: int) -> list[ModelEffect]:
    if richness == _FIRST_ORDER:
        return model.main_effects
    if richness == _INTERACTIONS:
        return [effect for effect in model.effects if effect.kind != "squares"]
    effects = model.full
    if richness >= _SPECIAL:
        parts = [name for effect in model.of_kind("parts") for name in effect.factors]
        numbers = [effect.name for effect in model.of_kind("linear")]
        triples = [*itertools.combinations(parts, 3), *itertools.combinations(numbers, 3)]
        if richness == _CUBIC:
            triples += itertools.combinations_with_replacement(numbers, 3)
        found = [*map(model.product, triples), *(model.cubic_blends if richness == _CUBIC else [])]
        for effect in dict.fromkeys(filter(None, found)):
            effects = [*effects, effect] if model.fits([*effects, effect]) else effects
    return effects
