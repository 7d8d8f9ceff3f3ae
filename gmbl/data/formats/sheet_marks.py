"""What a sheet says of its cells besides their values, which is all that calamine reports.

That is which rows and columns are hidden, which formulas have no saved result, and what a number
format shows: a percentage, a duration or a unit. Rows and columns count from 0. An .xlsb file is
not looked into.
"""

import os
import posixpath
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from typing import Any
from xml.etree import ElementTree

from gmbl.data.units import DURATION, FRACTION, as_unit
from gmbl.files import FilePath

_LONGEST_DURATION = 3_650  # Days. More are a date, of which the format shows only the time.
_BUILT_IN = dict.fromkeys([9, 10], "0%") | dict.fromkeys([18, 19, 20, 21, 45, 46, 47], "h:mm:ss")
_CELL = rb'<c\b(?=[^>]*\br="([A-Z]+)(\d+)")'
_FORMULA = rb"<f\b[^>]*?(?:/>|>[^<]*</f>)\s*"
_ODF = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}"


class Marks:
    def __init__(self) -> None:
        self.hidden_rows: list[range] = []
        self.hidden_columns: list[range] = []
        self.unsaved: Counter[int] = Counter()  # By column, the formulas with no result.
        self.units: dict[int, Counter[str]] = defaultdict(Counter)
        self.cells: dict[int, dict[int, Any]] = defaultdict(dict)  # By row, what calamine misreads.

    def add_number(self, row: int, column: int, value: float, unit: str) -> None:
        if unit != DURATION:
            self.units[column][unit] += 1
        elif not 0 <= value < 1 and abs(value) < _LONGEST_DURATION:  # Not a day in 1900.
            self.cells[row][column] = timedelta(milliseconds=round(value * 86_400_000))

    def add_unsaved(self, row: int, column: int) -> None:
        self.unsaved[column] += 1
        self.cells[row][column] = ""


def read_marks(path: FilePath, sheet: str) -> Marks:
    """The content gives the format, and not the name."""
    marks = Marks()
    with open(path, "rb") as file:
        is_packed = file.read(2) == b"PK"
    if not is_packed:
        _read_xls(path, sheet, marks)
        return marks
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" in archive.namelist():
            _read_xlsx(archive, sheet, marks)
        elif "content.xml" in archive.namelist():
            _read_ods(archive, sheet, marks)
    return marks


@cache
def _unit_of_format(code: str) -> str:
    """Such as 0.0%, [h]:mm or 0.0 "kg"."""
    code = code.partition(";")[0]
    symbols = re.sub(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]', "", code.lower()).strip()
    if "%" in symbols:
        return FRACTION
    if re.search("[dy]", symbols) or symbols.endswith(","):  # A date, or shown in thousands.
        return ""
    if re.search(r"[hs]|\[m", symbols):
        return DURATION
    return as_unit("".join(map("".join, re.findall(r'"([^"]*)"|\\(.)', code))))


def _read_xlsx(archive: zipfile.ZipFile, name: str, marks: Marks) -> None:
    book = _parsed(archive, "xl/workbook.xml")
    sheet = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == name)
    key = next(value for attribute, value in sheet.items() if attribute.endswith("}id"))
    links = _parsed(archive, "xl/_rels/workbook.xml.rels")
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    units = _xlsx_styles(archive)
    styled = _CELL + rb'(?=[^>]*\bs="(%s)")(?![^>]*\bt="[^n])' % b"|".join(units)
    zeros, has_real_result = [], False
    for text in _rows_of(archive, posixpath.normpath(posixpath.join("/xl", target))[1:]):
        if b" hidden=" in text:
            _find_hidden(text, marks)
        numbers = rb"[^>]*(?<!/)>\s*(?:%s)?<v>([^<]+)" % _FORMULA
        for letters, row, style, value in re.findall(styled + numbers, text) if units else ():
            marks.add_number(int(row) - 1, _column(letters), float(value), units[style])
        formulas = _CELL + rb"([^>]*)>\s*%s(?:<v\b[^>]*>([^<]*))?" % _FORMULA
        for letters, row, rest, value in re.findall(formulas, text) if b"<f" in text else ():
            place = int(row) - 1, _column(letters)
            if not value.strip() and b't="str"' not in rest:
                marks.add_unsaved(*place)
            elif value != b"0":
                has_real_result = True
            elif not has_real_result:
                zeros.append(place)
    # XlsxWriter saves 0 for every result, and asks the spreadsheet to work them out on opening.
    settings = book.find("{*}calcPr")
    if settings is not None and settings.get("fullCalcOnLoad") == "1" and not has_real_result:
        for place in zeros:
            marks.add_unsaved(*place)


def _parsed(archive: zipfile.ZipFile, member: str) -> ElementTree.Element:
    return ElementTree.fromstring(archive.read(member))


def _xlsx_styles(archive: zipfile.ZipFile) -> dict[bytes, str]:
    """The unit of each style that shows one, by its number."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = _parsed(archive, "xl/styles.xml")
    own = styles.iterfind("{*}numFmts/{*}numFmt")
    codes = _BUILT_IN | {int(each.attrib["numFmtId"]): each.attrib["formatCode"] for each in own}
    formats = (int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf"))
    units = (_unit_of_format(codes.get(number, "")) for number in formats)
    return {b"%d" % number: unit for number, unit in enumerate(units) if unit}


def _rows_of(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """XML in pieces that end with a row. Patterns search them far faster than a parser reads."""
    rest = b""
    with archive.open(member) as file:
        while piece := file.read(1 << 22):
            text, end, rest = (rest + piece).rpartition(b"row>")
            yield re.sub(rb"<(/?)\w+:", rb"<\1", text + end) if text.endswith(b":") else text + end


def _find_hidden(text: bytes, marks: Marks) -> None:
    for tag, attributes in re.findall(rb'<(row|col)\b([^>]* hidden="(?:1|true)"[^>]*)', text):
        found = {key: int(value) for key, value in re.findall(rb'(\w+)="(\d+)"', attributes)}
        if tag == b"col":
            marks.hidden_columns.append(range(found[b"min"] - 1, found[b"max"]))
        elif b"r" in found:
            marks.hidden_rows.append(range(found[b"r"] - 1, found[b"r"]))


@cache
def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def _read_ods(archive: zipfile.ZipFile, name: str, marks: Marks) -> None:
    signs = b":visibility=", b'"percentage"', b":formula="
    if not any(sign in text for text in _rows_of(archive, "content.xml") for sign in signs):
        return
    table, office = _ODF % "table", _ODF % "office"
    is_wanted, rows, columns = False, range(0), range(0)

    def following(before: range, element: ElementTree.Element, kind: str) -> range:
        repeats = int(element.get(f"{table}number-{kind}-repeated", 1))
        return range(before.stop, before.stop + repeats)

    with archive.open("content.xml") as file:
        for event, element in ElementTree.iterparse(file, ("start", "end")):
            tag = element.tag.removeprefix(table)
            is_hidden = element.get(f"{table}visibility", "visible") != "visible"
            if (event, tag) == ("start", "table"):
                is_wanted = element.get(f"{table}name") == name
            elif (event, tag) == ("end", "table-column") and is_wanted:
                columns = following(columns, element, "columns")
                marks.hidden_columns += [columns] if is_hidden else []
            elif (event, tag) == ("end", "table-row"):
                rows, cells = following(rows, element, "rows") if is_wanted else rows, range(0)
                marks.hidden_rows += [rows] if is_hidden and is_wanted else []
                for cell in element if is_wanted else ():
                    cells, kind = following(cells, cell, "columns"), cell.get(f"{office}value-type")
                    if kind == "percentage":
                        for column in cells:
                            marks.units[column][FRACTION] += len(rows)
                    elif not kind and cell.get(f"{table}formula") and not len(cell):
                        marks.add_unsaved(rows[0], cells[0])
                element.clear()


def _read_xls(path: FilePath, name: str, marks: Marks) -> None:
    import xlrd

    with (
        open(os.devnull, "w") as log,
        xlrd.open_workbook(
            path, log, formatting_info=True, on_demand=True, ragged_rows=True
        ) as book,
    ):
        sheet = book.sheet_by_name(name)
        marks.hidden_rows = [range(i, i + 1) for i, row in sheet.rowinfo_map.items() if row.hidden]
        marks.hidden_columns = [range(i, i + 1) for i, c in sheet.colinfo_map.items() if c.hidden]
        formats = (book.format_map[style.format_key] for style in book.xf_list)
        units = [_unit_of_format(each.format_str or "") for each in formats]
        for row, cells in enumerate(sheet.get_rows() if any(units) else ()):
            for column, cell in enumerate(cells):
                if isinstance(cell.value, float) and units[cell.xf_index]:
                    marks.add_number(row, column, cell.value, units[cell.xf_index])
