"""A committee in plain words."""

from gmbl.data.schema import Schema
from gmbl.data.text import count
from gmbl.model.committee import Committee, Kriging, Local, Member, Trend

_SMOOTHNESS = {0.5: "rough", 1.5: "fairly smooth", 2.5: "smooth"}


def explain(committee: Committee, schema: Schema) -> list[str]:
    names = [column.name for column in schema.inputs]
    used = [name for name, is_used in zip(names, committee.used, strict=True) if is_used]
    if not used:
        return ["A tuned model that uses no input: it predicts the mean of all rows."]
    lines = [f"A tuned model: a committee of {count(len(committee.members), 'member')}."]
    for member in committee.members:
        share = " / ".join(f"{weight:4.0%}" for weight in member.weights)
        lines.append(f"  {share}  {_member(member, names, len(used))}")
    if len(committee.members[0].weights) > 1:
        lines.append(f"The shares are for {' / '.join(y.name for y in schema.outputs)}.")
    lines.append(f"Inputs: {', '.join(used)}.")
    if unused := [name for name in names if name not in used]:
        lines.append(f"Unused: {', '.join(unused)}.")
    return lines


def _member(member: Member, names: list[str], used: int) -> str:
    parts = [_local(member.local)] if member.local else []
    parts += [_trend(member.trend)] if member.trend else []
    words = ", around ".join(parts)
    if 0 < len(member.inputs) < used:
        few = len(member.inputs) <= 3
        inputs = ", ".join(names[index] for index in sorted(member.inputs))
        words += f", in {inputs if few else count(len(member.inputs), 'input')}"
    return words + (", on a log scale" if member.logarithms else "")


def _local(local: Local) -> str:
    if isinstance(local.fit, Kriging):
        fit = f"{_SMOOTHNESS[local.fit.smoothness]} kriging"
    else:
        degree = max(map(len, local.fit.terms), default=0)
        fit = ("a weighted average", "a linear fit", "a quadratic fit")[degree]
    return f"{fit} of up to {local.reach} near rows" + (", on turned axes" if local.mixing else "")


def _trend(trend: Trend) -> str:
    if not trend.curves:
        return "the mean"
    return "a global trend" + (" with products" if trend.products else "")
