"""Options kept in a file: words quoted as in a POSIX shell, with `#` comments and no expansion.

A shell would drop the backslashes of a Windows path. Here they stay, on every system.
"""

import os
import re
import shlex
from collections.abc import Iterable, Sequence

from gmbl.errors import GmblError

# shlex alone would cut `Batch#2` at the `#`. As in a shell, a comment starts only where a word can.
_TOKEN = re.compile(
    r"""
      \#[^\n]* | \\\n
    | (?P<word> (?: [^ \t\n'"\\] | \\[^\n] | '[^']*' | "(?: [^"\\] | \\. )*" )+ )
    | (?P<stray> [^ \t\n] )
    """,
    re.VERBOSE | re.DOTALL,
)
_PART = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|(?:[^'"\\]|\\.)+""", re.DOTALL)


def read_argfile(path: str | os.PathLike[str]) -> list[str]:
    """The words of an argfile."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            return split_words(file.read(), os.fspath(path))
    except UnicodeDecodeError:
        raise GmblError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def split_words(text: str, source: str) -> list[str]:
    """The words of `text`. Errors name `source`."""
    words = []
    for token in _TOKEN.finditer(text):
        if token["word"]:
            words += shlex.split(_with_path_kept(token["word"]))
        elif token["stray"]:
            line = text.count("\n", 0, token.start()) + 1
            raise GmblError(
                f"{source}, line {line}: {token['stray']} is left open. "
                "Close it, or put the whole word in the other kind of quotes."
            )
    return words


def _with_path_kept(word: str) -> str:
    """Nobody escapes a letter, a digit or a dot, so a backslash before one shows a path.

    Its backslashes are doubled, but for those before a space or a quote.
    """
    parts = _PART.findall(word)
    escaped = [c for part in parts if part[0] != "'" for c in re.findall(r"\\(.)", part)]
    if not re.search(r"[\w.]", "".join(escaped)):
        return word
    return "".join(
        part
        if part[0] == "'"
        else re.sub(r"""\\[^ "']""", lambda pair: pair[0].replace("\\", "\\\\"), part)
        for part in parts
    )


def format_argfile(lines: Iterable[Sequence[str]]) -> str:
    """Text that reads back to the same words, such as one option and its value on each line."""
    return "".join(shlex.join(words) + "\n" for words in lines)
