"""The cells of a response: numbers, `fail`, words for pass or fail, or successes as in 7/20."""

import shlex
from collections import Counter
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.data.coding import read_weights
from gmbl.data.table import Column, StrayWordError, Table
from gmbl.data.text import listed
from gmbl.errors import GmblError
from gmbl.family import FAMILIES, Binomial, Family, Poisson
from gresp.spec import Distribution, WeightBy
from gresp.spec.studyspec import StudySpec
from gresp.spec.syntax import FAIL, NO_RESULT, OUT_OF, OUTCOMES, as_number, level_value
from gresp.surfaces.observations import median_weight

_OPPOSITES_OF_FAIL = {"pass", "passed", "ok", "good", "success"}


class Results(NamedTuple):
    """A column as it is written. `trials` is None unless its cells give them."""

    values: Floats
    failed: Bools
    in_words: bool = False
    trials: Floats | None = None


def read_results(column: Column, spec: StudySpec, name: str = "") -> Results:
    """A success is 1. `fail` is 0 only where it is the word for no success, as beside `pass`.

    `name` is the response's, if the column has another.
    """
    stated = stated_family(spec, name or column.name)
    codes, labels = column.labels(verbatim=True) if column.stored.words else (np.zeros(0, int), [])
    words = [label.lower() for label in labels]
    given = [word for word in dict.fromkeys(words) if word != NO_RESULT]
    if meanings := _meanings(given, stated):
        known = dict(zip(given, meanings, strict=True))
        values, trials = np.array([known.get(word, (np.nan, 1)) for word in [*words, ""]])[codes].T
        return Results(values, np.isnan(values) & (codes >= 0), True, trials)
    texts = [text.lower() for text in column.texts()]
    if NO_RESULT in words:
        as_fail = [FAIL if word.lower() == NO_RESULT else word for word in column.stored.words]
        stored = column.stored._replace(words=as_fail)
        column = Column(column.name, column.number, stored, column.origin)
    if given:
        _refuse_odd_words(column, np.array([*words, FAIL])[codes].tolist(), stated)
    try:
        return Results(column.numbers(as_dates=False), np.isin(texts, (FAIL, NO_RESULT)))
    except StrayWordError as error:
        advice = f"For a run that gave no result, write {FAIL}."
        commonest = Counter(filter(None, column.texts())).most_common(2)
        are_two = len(commonest) == 2 and sum(n for _, n in commonest) > 0.8 * (codes >= 0).sum()
        if column.kind == "text" and are_two:
            option = shlex.quote(f"{column.name}=binomial:{min(commonest)[0]}")
            advice = f"If it is pass or fail, name the success, as in --family {option}."
        raise GmblError(f"{error} {advice}") from error


def result_cell(word: str) -> float | str:
    """A cell among words, as it is compared and written."""
    return word.lower() if word.lower() in (FAIL, NO_RESULT) else level_value(word)


def stated_family(spec: StudySpec, name: str) -> Distribution | None:
    return next(iter(spec.of_response(Distribution, name)), None)


def _success(stated: Distribution | None) -> str:
    return stated.detail.lower() if stated and as_number(stated.detail) is None else ""


def _meanings(words: list[str], stated: Distribution | None) -> list[tuple[float, float]] | None:
    """The successes and the trials of each word, if they are such words."""
    success = _success(stated)
    known: dict[str, float] = {"0": 0, "1": 1, **OUTCOMES}
    others = {word for word in words if word not in (success, FAIL, "0", "1")}
    if success and len(others) <= 1:
        known |= {word: 0 for word in others if _may_oppose(word, success)} | {success: 1}
    is_due = bool(stated and stated.family == "binomial" and stated.response) and words == [FAIL]
    has_opposite = success in words or _OPPOSITES_OF_FAIL.intersection(words) or is_due
    known[FAIL] = 0 if has_opposite and all(known.get(word) for word in others) else np.nan
    if set(words) <= {"0", "1", FAIL} and not has_opposite:
        return None
    if all(word in known for word in words):
        return [(known[word], 1) for word in words]
    pairs = [(np.nan, 1) if w == FAIL else (m := OUT_OF.fullmatch(w)) and m.groups() for w in words]
    return [(float(pair[0]), float(pair[1])) for pair in pairs if pair] if all(pairs) else None


def _may_oppose(word: str, success: str) -> bool:
    """Not a number, nor a misspelt `pass` or `fail`."""
    is_slip = (
        success == "pass"
        and word not in OUTCOMES
        and get_close_matches(word, [success, FAIL], cutoff=0.7)
    )
    return as_number(word) is None and not is_slip


def _refuse_odd_words(column: Column, words: list[str], stated: Distribution | None) -> None:
    """Where most cells are outcomes, the fault lies with the others. `words` are by row."""
    counts = Counter(word for word in words if word not in (FAIL, NO_RESULT))
    outcomes = set(OUTCOMES)
    if success := _success(stated):
        others = [w for w, _ in counts.most_common() if w != success and _may_oppose(w, success)]
        outcomes = {success, *others[:1]}
    for sound, also, form in (
        (set(filter(OUT_OF.fullmatch, counts)), (), "successes out of trials, such as 7/20"),
        (outcomes & counts.keys(), ("0", "1"), "a word for pass or fail"),
    ):
        odd = counts.keys() - {*sound, *also}
        if sound and sum(counts[word] for word in sound) >= sum(counts[word] for word in odd):
            fault = f"is not like the other cells, which have {form}. Correct it."
            column.refuse(np.isin(words, list(odd)), fault)


class Response(NamedTuple):
    """A column as it is fitted. A binomial's values are shares, and its weights are the trials.

    `family` is None where the fit is to decide.
    """

    values: Floats
    family: Family | None
    weights: Floats | None
    notices: list[str]


def read_response(table: Table, spec: StudySpec, name: str) -> Response:
    column = table.column(name)
    values, _, in_words, trials = read_results(column, spec)
    weights, notices = _weights(table, spec, name, values)
    values = values if weights is None else np.where(weights > 0, values, np.nan)
    stated = stated_family(spec, name)
    if stated and not stated.response and not _is_meant(stated, name, table, spec):
        stated = None
    family = FAMILIES[stated.family] if stated else None
    if family is None and (in_words or set(values[~np.isnan(values)].tolist()) == {0, 1}):
        family = Binomial()
        notices += [_about_outcomes(column, values, trials)]
    if isinstance(family, Binomial):
        if trials is None or not (trials > 1).any():
            number = as_number(stated.detail) if stated else None
            trials = weights if number is None else np.full(len(values), number)
        return Response(_shares(column, values, trials), family, trials, notices)
    if family and not family.admits(values[~np.isnan(values)]):
        is_count = isinstance(family, Poisson)
        fault = f"is not for --family {family.name}, which takes {family.words}."
        column.refuse(values < 0 if is_count else values <= 0, f"{fault} Correct it, or drop that.")
    return Response(values, family, weights, notices)


def _is_meant(stated: Distribution, name: str, table: Table, spec: StudySpec) -> bool:
    """A family that names no response is for those that look the part, if some do."""

    def looks_the_part(response: str) -> bool:
        values, _, in_words, _ = read_results(table.column(response), spec)
        values = values[~np.isnan(values)]
        are_counts = not (values % 1).any() and bool((values >= 0).all())
        if stated.family == "binomial":
            has_trials = bool(stated.detail or spec.of_response(WeightBy, response))
            return in_words or Binomial().admits(values) or (are_counts and has_trials)
        return not in_words and (are_counts or stated.family != "poisson")

    return looks_the_part(name) or not any(map(looks_the_part, spec.responses))


def _weights(
    table: Table, spec: StudySpec, name: str, values: Floats
) -> tuple[Floats | None, list[str]]:
    if not (declared := spec.of_response(WeightBy, name)):
        return None, []
    column, power = table.column(declared[0].name), declared[0].power
    numbers = read_weights(column)
    if power < 0:
        column.refuse(numbers == 0, "would give its run all the weight. Give an error above 0.")
    weights, notices = numbers ** float(power), []
    if not (weights > 0).any() and np.isnan(values).all():
        return None, []
    for rows, what in (
        (weights == 0, "is 0 on {}: left out"),
        (np.isnan(weights), "is empty on {}: taken as the median"),
    ):
        if lines := table.lines[rows & ~np.isnan(values)].tolist():
            notices.append(f"{column.name} {what.format('line ' + listed(list(map(str, lines))))}.")
    usual = median_weight(weights[weights > 0]) if (weights > 0).any() else 1
    return np.where(np.isnan(weights), usual, weights), notices


def _shares(column: Column, values: Floats, trials: Floats | None) -> Floats:
    """Whole numbers are successes, and others are shares already."""
    seen, name = values[~np.isnan(values)], shlex.quote(column.name)
    if trials is not None and column.unit != "%" and (seen > 1).sum() > (seen % 1 > 0).sum():
        column.refuse(values % 1 > 0, "is no number of successes, as the others are. Correct it.")
    if column.unit == "%":
        shares = values / 100
    else:
        shares = values if trials is None or (seen % 1).any() else values / trials.clip(1e-300)
    if trials is None:
        column.refuse(
            ~np.isin(shares, (0, 1)) & ~np.isnan(shares),
            "is no pass or fail. For successes out of trials, give their number: --weight COLUMN, "
            f"--family {name}=binomial:20, or cells such as 7/20.",
        )
    column.refuse(
        (shares < 0) | (shares > 1),
        "is neither a share from 0 to 1 nor a number of successes up to the trials. Correct it.",
    )
    return shares


def _about_outcomes(column: Column, values: Floats, trials: Floats | None) -> str:
    if trials is not None and (trials > 1).any():
        return f"{column.name} is taken as successes out of trials, and predicted as their share."
    texts = np.array(column.texts())
    success = next(iter(texts[values == 1]), "a success")
    option = shlex.quote(f"{column.name}=normal")
    return (
        f"{column.name} is taken as pass or fail, and predicted as the chance of {success}. "
        f"--family {option} fits it as a number."
    )
