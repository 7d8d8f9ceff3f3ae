"""Reading the responses from a command's last line of output."""

import json
import re
from collections.abc import Sequence

from gmbl.data.text import find_name
from gresp.spec.syntax import FAIL, OUTCOMES, as_number


def read_answer(
    line: str, responses: Sequence[str], in_words: Sequence[str] = ()
) -> list[float] | None:
    """One finite number for each response, or None if the line does not hold exactly that.

    The line is a JSON object, `name=value` pairs, or bare numbers in the order of `responses`.
    For those `in_words`, a word for pass or fail is 1 or 0.
    """
    if line.lstrip().startswith("{"):
        texts = _from_json(line, responses)
    elif re.search(r"[=:]", line):
        texts = [_named(line, name) for name in responses]
    else:
        texts = _bare(line.strip())
    for place, name in enumerate(responses[: len(texts)]):
        if name in in_words:
            word = texts[place].strip('"').lower()
            texts[place] = str((OUTCOMES | {FAIL: 0}).get(word, word))
    numbers = [number for text in texts if (number := as_number(text)) is not None]
    return numbers if len(numbers) == len(texts) == len(responses) else None


def as_results(values: list[float] | None, responses: Sequence[str]) -> dict[str, float | str]:
    return {name: values[index] if values else FAIL for index, name in enumerate(responses)}


def _from_json(line: str, responses: Sequence[str]) -> list[str]:
    try:
        values = json.loads(line)
    except (ValueError, RecursionError):
        return []
    names = list(values)
    found = (find_name(names, name) for name in responses)
    return [str(values[names[index]]) for index in found if index is not None]


def _named(line: str, name: str) -> str:
    pair = rf"(?:^|[\s,;]){re.escape(name)}\s*[=:]\s*([^\s;]+)"
    found = re.findall(pair, line) or re.findall(pair, line, re.IGNORECASE)
    # A comma ends the value unless a digit follows, so that 1,5 is refused and not read as 1.
    return re.split(r",(?![0-9])", found[0])[0] if len(found) == 1 else ""


def _bare(line: str) -> list[str]:
    if "." not in line and "[" not in line and re.search(r"\d,\d", line):
        return []  # 88,67 may be one number or two
    return re.split(r"\s*[,;]\s*|\s+", line.removeprefix("[").removesuffix("]").strip())
