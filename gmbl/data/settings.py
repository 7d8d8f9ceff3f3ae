"""Lines that say how to read their file, such as `# format: iio`."""

import re
from typing import NamedTuple

_SETTING = (
    r"[#%]+\s*(?:format\s*:\s*(?P<format>[io-][io -]*(?=[,;]*$)|[io-]{2}[\w-]*).*"
    r"|decimal\s*:\s*(?P<decimal>point|comma)\W*"
    r"|dates\s*:\s*(?P<dates>day|month)[ -]first\W*)"
    r"|\"?sep=(?P<separator>[,;|\t])[\",;]*"  # Excel's own.
)


class Settings(NamedTuple):
    format: str | None
    separator: str | None
    decimal: str | None
    day_first: bool | None


def is_setting(line: str) -> bool:
    return _match(line) is not None


def _match(line: str) -> re.Match[str] | None:
    line = line.strip(" ")
    could_be = (line.startswith(("#", "%")) and ":" in line) or "=" in line[:5]
    return re.fullmatch(_SETTING, line, re.IGNORECASE) if could_be else None


def read_settings(lines: list[str]) -> Settings:
    found: dict[str, str] = {}
    for line in lines:
        if match := _match(line):
            found |= {key: value.lower() for key, value in match.groupdict().items() if value}
    return Settings(
        found.get("format"),
        found.get("separator"),
        {"point": ".", "comma": ","}.get(found.get("decimal", "")),
        {"day": True, "month": False}.get(found.get("dates", "")),
    )
