"""Lines that say how to read their file, such as `# format: iio`."""

import re
from typing import NamedTuple

_SETTING = re.compile(
    r"[#%]+\s*(?:format\s*:\s*(?P<format>[io-][io -]*(?=[,;]*$)|[io-]{2}[\w-]*).*"
    r"|decimal\s*:\s*(?P<decimal>point|comma)\W*"
    r"|dates\s*:\s*(?P<dates>day|month)[ -]first\W*)"
    r"|\"?sep=(?P<separator>[,;|\t])[\",;]*",  # Excel's own.
    re.IGNORECASE,
)


class Settings(NamedTuple):
    format: str | None
    separator: str | None
    decimal: str | None
    day_first: bool | None


def is_setting(line: str) -> bool:
    return _SETTING.fullmatch(line.strip(" ")) is not None


def read_settings(lines: list[str]) -> Settings:
    found: dict[str, str] = {}
    for line in lines:
        if match := _SETTING.fullmatch(line.strip(" ")):
            found |= {key: value.lower() for key, value in match.groupdict().items() if value}
    return Settings(
        found.get("format"),
        found.get("separator"),
        {"point": ".", "comma": ","}.get(found.get("decimal", "")),
        {"day": True, "month": False}.get(found.get("dates", "")),
    )
