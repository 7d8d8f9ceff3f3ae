"""Numbers and settings in sentences, with no more digits than they deserve."""

import math
from collections.abc import Mapping

from gmbl.cli.shell.output import format_number


def rounded(value: float, uncertainty: float) -> str:
    """`value` to the second digit of its uncertainty."""
    if not 0 < uncertainty < math.inf:
        return format_number(value)
    decimals = 1 - math.floor(math.log10(uncertainty))
    if 0 <= decimals <= 6:
        return f"{value:z.{decimals}f}"
    return format_number(round(value, decimals), 10)


def span_text(low: float, high: float) -> str:
    margin = (high - low) / 2
    return f"{rounded(low, margin)} to {rounded(high, margin)}" if math.isfinite(margin) else ""


def settings_text(cells: Mapping[str, float | str], digits: int = 6) -> str:
    return ", ".join(
        f"{name} = {value if isinstance(value, str) else format_number(value, digits)}"
        for name, value in cells.items()
    )
