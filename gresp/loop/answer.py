"""The cells in a command's last line of output. What a word means is for the runs file to say."""

import json
import re
from collections.abc import Sequence

from gmbl.data.text import find_name
from gresp.spec.syntax import FAIL, OUT_OF, as_number


def read_answer(
    line: str, responses: Sequence[str], weights: Sequence[str] = ()
) -> dict[str, float | str]:
    """A finite number or a word for each response, or nothing if the line does not hold just that.

    The line is a JSON object, `name=value` pairs, or bare values in the order of `responses`.
    Those of the `weights` that it names come along.
    """
    names = [*responses, *weights]
    if line.lstrip().startswith("{"):
        texts = _from_json(line, names)
    elif re.search(r"[=:]", line):
        texts = [_named(line, name) for name in names]
    elif len(texts := _bare(line.strip().strip('"'))) != len(responses):
        return {}
    cells = {name: _cell(text) for name, text in zip(names, texts, strict=False)}
    if any(cells.get(name, "") == "" for name in responses):
        return {}
    return {n: cell for n, cell in cells.items() if n in responses or isinstance(cell, float)}


def _cell(text: str) -> float | str:
    word = text.strip('"')
    number = as_number(word)
    return number if number is not None else FAIL if word.lower() == FAIL else word


def _from_json(line: str, wanted: Sequence[str]) -> list[str]:
    try:
        values = json.loads(line)
    except (ValueError, RecursionError):
        return []
    names = list(values)
    found = (find_name(names, name) for name in wanted)
    return ["" if index is None else str(values[names[index]]) for index in found]


def _named(line: str, name: str) -> str:
    pair = rf"(?:^|[\s,;]){re.escape(name)}\s*[=:]\s*([^\s;]+)"
    found = re.findall(pair, line) or re.findall(pair, line, re.IGNORECASE)
    # A comma ends the value unless a digit follows, so that 1,5 is refused and not read as 1.
    return re.split(r",(?![0-9])", found[0])[0] if len(found) == 1 else ""


def _bare(line: str) -> list[str]:
    if OUT_OF.fullmatch(line):
        return [line]
    if "." not in line and "[" not in line and re.search(r"\d,\d", line):
        return []  # 88,67 may be one number or two
    return re.split(r"\s*[,;]\s*|\s+", line.removeprefix("[").removesuffix("]").strip())
