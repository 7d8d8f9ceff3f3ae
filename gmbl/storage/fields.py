"""Reading JSON that may be damaged: each value is checked, and an error names its key."""

import math
from typing import Any

from gmbl.errors import GmblError

Json = dict[str, Any]
NUMBER = (int, float)
NONE = type(None)


def field(parent: Any, key: str, *types: type) -> Any:
    if not isinstance(parent, dict) or key not in parent:
        raise GmblError(f'"{key}" is missing')
    value = parent[key]
    if type(value) not in types or (type(value) is float and not math.isfinite(value)):
        raise GmblError(f'"{key}" cannot be {value!r:.40}')
    return value


def optional(parent: Any, key: str, default: Any, *types: type) -> Any:
    return field(parent, key, *types) if key in parent else default


def number(parent: Any, key: str) -> float:
    value = field(parent, key, *NUMBER)
    try:
        return float(value)
    except OverflowError:
        raise GmblError(f'"{key}" is too large') from None


def number_or_none(parent: Any, key: str) -> float | None:
    return None if field(parent, key, *NUMBER, NONE) is None else number(parent, key)


def numbers(parent: Any, key: str) -> tuple[float, ...]:
    """An absent list is empty."""
    return tuple(number({key: value}, key) for value in optional(parent, key, [], list))


def whole(parent: Any, key: str, least: int = 0) -> int:
    value: int = field(parent, key, int)
    if not least <= value < 2**62:
        raise GmblError(f'"{key}" cannot be {value!r:.40}')
    return value


def choice(parent: Any, key: str, choices: tuple[str, ...]) -> Any:
    if (value := field(parent, key, str)) not in choices:
        raise GmblError(f'"{key}" is {value!r:.40}, and must be one of {", ".join(choices)}')
    return value


def names(parent: Any, key: str) -> tuple[str, ...]:
    found = field(parent, key, list)
    if not all(isinstance(name, str) for name in found) or len(set(found)) < len(found):
        raise GmblError(f'"{key}" must be a list of different names')
    return tuple(found)
