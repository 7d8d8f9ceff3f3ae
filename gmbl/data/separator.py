"""Which character separates a file's cells, and how many cells make a row."""

from collections import Counter
from functools import lru_cache, reduce
from typing import NamedTuple

from gmbl.data.dates import is_date
from gmbl.data.dialect import WHITE_SPACE
from gmbl.data.limits import MAX_COLUMNS
from gmbl.data.numerals import is_number
from gmbl.data.records import Record, filled_length, looks_like_comment, split_records, words
from gmbl.data.text import is_missing_number

ONE_COLUMN = "\t"  # Splits nothing in a file that has no separator.
_BY_PREFERENCE = ("\t", ";", ",", "|", WHITE_SPACE)


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    return is_number(cell.strip()) or is_date(cell.strip())


def is_word(cell: str) -> bool:
    return not is_value(cell) and not is_missing_number(cell.strip())


class _Split(NamedTuple):
    """How well one separator explains the first lines."""

    separator: str
    rows: int  # Lines that have the usual number of cells.
    values: int
    words: list[str]

    def beats(self, preferred: "_Split") -> bool:
        if self.rows < preferred.rows or self.values < max(preferred.values, 1):
            return False
        if self.rows > preferred.rows or self.quotes() < preferred.quotes():
            return True
        # The preferred character may be a decimal comma, or one tab among aligning spaces.
        return len(self.words) < len(preferred.words) and not any(
            preferred.separator in word for word in self.words
        )

    def quotes(self) -> int:
        """The wrong separator leaves quotes inside its cells."""
        return sum(word.count('"') for word in self.words)


def choose_separator(lines: list[str]) -> str:
    content = [line for line in lines if line.strip() and not looks_like_comment(line)]
    text = "".join(content or lines)
    candidates = []
    for separator in _BY_PREFERENCE:
        if separator == WHITE_SPACE or separator in text:
            records = list(split_records(lines, 1, separator))
            if (width := usual_width(records, separator)) > 1:
                candidates.append((separator, records, width))
    if not candidates:
        return ONE_COLUMN
    if len(candidates) == 1 or candidates[0][2] > MAX_COLUMNS:
        return candidates[0][0]
    splits = (_try(*candidate) for candidate in candidates)
    return reduce(lambda best, split: split if split.beats(best) else best, splits).separator


def _try(separator: str, records: list[Record], width: int) -> _Split:
    rows = [record.cells for record in _uncommented(records) if len(record.cells) == width]
    cells = [cell for row in rows for cell in row]
    if separator == ",":  # In "1,25 300,5" the space groups no thousands.
        cells = ["word" if " " in cell.strip() and is_number(cell) else cell for cell in cells]
    return _Split(separator, len(rows), sum(map(is_value, cells)), list(filter(is_word, cells)))


def usual_width(records: list[Record], separator: str) -> int:
    """The commonest number of cells. Lines of numbers outvote titles, and later lines win ties."""
    if records and separator == WHITE_SPACE and all(record.is_comment for record in records):
        return len(words(" ".join(records[-1].cells).lstrip("#% ")))
    rows = [record.cells for record in reversed(_uncommented(records))]
    votes = Counter(map(len, rows))
    for cells in rows if len(votes) > 1 else ():
        votes[len(cells)] += min(3, sum(map(is_value, cells[-8:])))
    return max(votes, key=votes.__getitem__, default=0)


def _uncommented(records: list[Record]) -> list[Record]:
    filled = [record for record in records if filled_length(record.cells)]
    return [record for record in filled if not record.is_comment] or filled[-1:] or records
