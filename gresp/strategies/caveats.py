"""What users must know before they act on an optimum."""

import numpy as np

from gmbl.arrays import Floats
from gresp.space import Space
from gresp.strategies.outlook import Outlook

_NEAR = 1e-3
_MORE_THAN_ROUNDING = 0.02
# A log likelihood ratio that pure noise seldom reaches. Each factor is a further way to fit it.
_CLEAR_EVIDENCE, _AND_PER_FACTOR = 3.0, 0.4


def lack_of_support(outlook: Outlook, best: Floats, remote: bool) -> list[str]:
    """Why the runs support no optimum; empty if they do. `remote`: the best is extrapolation."""
    space, notices = outlook.fitted.space, []
    for name in dict.fromkeys(goal.response for goal in outlook.merit.goals):
        fit = outlook.fitted.responses[name]
        if len(fit.values) < space.dimension + 3:
            reason = f"{len(fit.values)} of the {space.dimension + 3} runs that a fit needs have it"
        elif not np.ptp(fit.values):
            reason = "it is the same in every run"
        elif untried := _untried(outlook, fit.points, best):
            reason = f"no run with a result has {untried}"
        elif remote:
            reason = "no run lies near the settings that are allowed"
        elif fit.kriging.evidence_of_effect < _CLEAR_EVIDENCE + _AND_PER_FACTOR * space.dimension:
            reason = "no effect of the factors on it stands out from the noise"
        else:
            continue
        notices.append(f"The data support no optimum of {name}: {reason}. Add runs with suggest.")
    return notices


def _untried(outlook: Outlook, runs: Floats, best: Floats) -> str:
    """A level that no run has, or a held value of a factor that all runs have at another."""
    point = outlook.points(best)[0]
    for column, factor in enumerate(outlook.fitted.space.factors):
        if not factor.block and point[column] not in runs[:, column]:
            if factor.categorical:
                return f"{factor.name} = {factor.levels[int(best[0, column])]}"
            if not factor.free and not np.ptp(runs[:, column]):
                return f"{factor.name} = {best[0, column]:g}"
    return ""


def factors_on_bound(space: Space, setting: Floats) -> tuple[str, ...]:
    return tuple(
        factor.name
        for factor, value in zip(space.factors, setting, strict=True)
        if factor.free and not factor.categorical
        if np.abs(factor.to_unit(np.array([factor.low, factor.top])) - factor.to_unit(value)).min()
        < _NEAR
    )


def of_position(space: Space, setting: Floats, held_back: bool, by_failures: bool) -> list[str]:
    notices = []
    if names := factors_on_bound(space, setting):
        notices.append(
            f"The optimum lies on a bound of {', '.join(names)}. Better settings may lie beyond."
        )
    slack = -space.polytope.excess(setting[None])[0]
    for constraint, room in zip(space.constraints, slack, strict=True):
        if constraint.relation != "=" and room < _NEAR:
            notices.append(f'The optimum lies on the constraint "{constraint}".')
    if by_failures:
        notices.append("The surface rises toward failed runs. This is the best that has worked.")
    elif held_back:
        notices.append(
            "The surface promises more further from the runs, but that is extrapolation. "
            "This is the best setting that the runs vouch for; suggest explores beyond it."
        )
    return notices


def of_goals(outlook: Outlook, best: Floats) -> list[str]:
    """Which wishes the best setting is not predicted to meet."""
    means, notices = outlook.means(best), []
    low, high = outlook.interval(best, 1.0)
    for bound in outlook.merit.bounds:
        name = bound.response
        if low[name][0] > bound.high or high[name][0] < bound.low:
            notices.append(f"No setting is predicted to meet {bound}. This one comes closest.")
        elif low[name][0] < bound.low or high[name][0] > bound.high:
            notices.append(f"{bound} is only just met here, if at all. Confirm it with a run.")
    alone = len(outlook.merit.goals) == 1
    for goal in outlook.merit.goals:
        name = goal.response
        if not goal.inferred and goal.attainment(means[name])[0] <= 0:
            notices.append(f"{name} is predicted to miss the limits of its goal even here.")
        elif goal.kind == "match" and alone and not low[name][0] <= goal.target <= high[name][0]:
            notices.append(f"{name} is not predicted to reach {goal.target:g} even here.")
    return notices


def of_best_run(space: Space, run: Floats) -> list[str]:
    if space.distances(run, space.repair(run)[0])[0, 0] > _MORE_THAN_ROUNDING:
        return ["The best run so far has settings that this study does not allow."]
    return []


def of_block(space: Space, setting: Floats) -> list[str]:
    notices = []
    for factor, index in zip(space.factors, setting, strict=True):
        if factor.block and index not in factor.choices:
            why = "the chosen one has no results" if factor.choices else "that of the latest run"
            notices.append(f"Predictions are for {factor.name} {factor.levels[int(index)]}: {why}.")
    return notices
