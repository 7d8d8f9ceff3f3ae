"""Checks on the arguments of a call, for Python, which has no shell to make them first."""

from numbers import Integral

from gmbl.errors import GmblError


class Clash(GmblError):
    """Arguments that do not go together. A command reports it as wrong usage."""


def require_count(name: str, number: object, most: float = float("inf")) -> None:
    if not isinstance(number, Integral) or not 1 <= int(number) <= most:
        limits = "1 or more" if most == float("inf") else f"from 1 to {most:,}"
        raise GmblError(f"{name} must be a whole number, {limits}, and not {number!r}.")
