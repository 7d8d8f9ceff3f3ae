"""The line that says how a runs file was read, and by which study."""

from gmbl.data.text import count
from gresp.runs.problem import Problem
from gresp.space.region import distinct
from gresp.spec import Describe, Ignore, Importance, Log
from gresp.spec.declarations import OPTIONS


def summary_of(problem: Problem, origin: str) -> str:
    runs = problem.experiments
    states = {"pending": runs.pending.sum(), "failed": runs.failed.sum()}
    tally = [count(len(runs), "run"), *(f"{n} {state}" for state, n in states.items() if n)]
    return f"{problem.table.source}: {', '.join(tally)}. Study from {origin}: {_outline(problem)}."


def _outline(problem: Problem) -> str:
    spec, roles = problem.spec, problem.spec.roles()
    asides = dict.fromkeys(spec.by_name(Log), " (log)")
    factors = [
        f"{name if factor.origin == 'candidates' else factor}{asides.get(name, '')}"
        for name, factor in spec.factors.items()
    ]
    are_found = any(factor.origin == "runs" for factor in spec.factors.values())
    weights = {each.name: f" (importance {each.weight:g})" for each in spec.all(Importance)}
    parts = [
        ("factors (as found)" if are_found else "factors", factors),
        ("candidates", [_candidates_tally(problem)] if spec.candidates else []),
        ("descriptors of", list(spec.by_name(Describe))),
        ("block", [str(spec.block)] if spec.block else []),
        *((goal.flag, [f"{goal}{weights.get(name, '')}"]) for name, goal in spec.goals.items()),
        ("responses", [name for name in spec.responses if name not in spec.goals]),
        *((kind.label, spec.texts(kind)) for kind in OPTIONS.values() if kind.label),
        ("ignored", [n for n in problem.table.names if roles.get(n, Ignore.role) == Ignore.role]),
    ]
    return "; ".join(f"{label} {', '.join(items)}" for label, items in parts if items)


def _candidates_tally(problem: Problem) -> str:
    space, listing = problem.space, problem.candidates
    assert listing and space.candidates is not None
    allowed = space.candidates if space.every is None else distinct(space.every[:, space.listed])
    rows = f"{count(len(listing.table), 'row')} of {listing.table.source}"
    return f"{len(allowed):,} of {rows}" if len(allowed) < len(listing.table) else rows
