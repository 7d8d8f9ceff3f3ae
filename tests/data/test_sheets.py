"""What a sheet says besides its values: hidden cells, number formats, formulas with no result."""

import zipfile

import pytest
import xlwt
from odf import opendocument
from odf import table as odf

from gmbl.data.dataset import Dataset
from gmbl.data.formats import workbook
from gmbl.errors import GmblError

# The table starts in column B. Its third row and its last column are hidden.
NAMES = ["share", "cure", "y", "old"]
ROWS = [[0.25, 0.5, 1, 7], [0.5, 1.25, 2, 8], [0.75, 70, 3, 9]]
FORMATS = ["0%", "h:mm", "General", "General"]


def write_xlsx(book, tmp_path):
    def change(workbook):
        sheet = workbook["Data"]
        sheet.column_dimensions["E"].hidden = sheet.row_dimensions[3].hidden = True
        for row in sheet.iter_rows(min_row=2, min_col=2):
            for cell, form in zip(row, FORMATS, strict=True):
                cell.number_format = form

    return book(change, Cover=[["Trials"]], Data=[[None, *row] for row in [NAMES, *ROWS]])


def write_xls(book, tmp_path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Data")
    for row, cells in enumerate([NAMES, *ROWS]):
        for column, (cell, form) in enumerate(zip(cells, FORMATS, strict=True), 1):
            sheet.write(row, column, cell, xlwt.easyxf(num_format_str=form))
    sheet.col(4).hidden = sheet.row(2).hidden = True
    workbook.save(tmp_path / "book.xls")
    return tmp_path / "book.xls"


def write_ods(book, tmp_path):
    document, sheet = opendocument.OpenDocumentSpreadsheet(), odf.Table(name="Data")
    sheet.addElement(odf.TableColumn(numbercolumnsrepeated=4))
    sheet.addElement(odf.TableColumn(visibility="collapse"))
    lines = [[{"valuetype": "string", "stringvalue": name} for name in NAMES]] + [
        [
            {"valuetype": "percentage", "value": share},
            {"valuetype": "time", "timevalue": f"PT{24 * days:.0f}H00M00S"},
            *({"valuetype": "float", "value": value} for value in rest),
        ]
        for share, days, *rest in ROWS
    ]
    for number, cells in enumerate(lines):
        sheet.addElement(row := odf.TableRow(visibility="filter" if number == 2 else "visible"))
        for cell in [{}, *cells]:
            row.addElement(odf.TableCell(**cell))
    document.spreadsheet.addElement(sheet)
    document.save(tmp_path / "book.ods")
    return tmp_path / "book.ods"


@pytest.mark.parametrize("write", [write_xlsx, write_xls, write_ods])
def test_hidden_cells_percentages_and_hours(book, tmp_path, write):
    path = write(book, tmp_path)
    data = Dataset.load(path, sheet="Data")
    assert data.x.tolist() == [[share, days * 86_400] for share, days, _, _ in ROWS]
    assert data.y[:, 0].tolist() == [1, 2, 3] and data.encode(["50%", "30:00"]).tolist() == [
        [0.5, 108_000]
    ]
    assert "read 1 hidden row too (line 3)" in data.notices[0]
    assert data.notices[1:] == ["Ignored old (hidden in the sheet)."]
    assert Dataset.load(path, target="old").y[:, 0].tolist() == [7, 8, 9]


@pytest.mark.parametrize(
    ("form", "value", "read", "unit"),
    [
        ("yyyy-mm-dd", 2, -2208902400, ""),
        ("h:mm", 46097.5, 1773662400, ""),
        ('0.0 "kg"', 2.5, 2.5, "kg"),
        ('0"%"', 57, 57, "%"),
        ('0 "shifts";[Red]-0', 2, 2, ""),
    ],
)
def test_formats_that_are_no_duration_or_fraction(book, form, value, read, unit):
    def change(workbook):
        workbook["Data"]["A2"].number_format = form

    data = Dataset.load(book(change, Data=[["a", "y"], [value, 1]]))
    assert (data.x[0, 0], data.schema.inputs[0].unit) == (read, unit)


def with_results(path, result):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            for empty in (b"<v />", b"<v/>", b"<v></v>"):
                content = content.replace(empty, b"<v>%s</v>" % result)
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("result", [b"", b"0"])
def test_formulas_with_no_saved_result_are_named_as_the_cause(book, result):
    path = with_results(book(Data=[["a", "b", "y"], [1, 5, "=2*A2"], [2, 7, "=2*A3"]]), result)
    for options in ({}, {"target": "y"}):
        with pytest.raises(GmblError, match=r"y.* formulas with no saved result"):
            Dataset.load(path, **options)
    assert "Ignored y (holds formulas" in Dataset.load(path, target="b").notices[-1]


def test_formulas_with_results_are_read(book):
    data = Dataset.load(with_results(book(Data=[["a", "y"], [1, "=3"], [2, "=3"]]), b"3"))
    assert (data.y.tolist(), data.notices) == ([[3], [3]], [])


def test_the_values_are_read_even_if_nothing_else_can_be(book, monkeypatch):
    monkeypatch.setattr(workbook, "read_marks", lambda path, sheet: {}[sheet])
    data = Dataset.load(book(Data=[["a", "y"], [1, 2]]))
    assert len(data) == 1 and "could not tell which cells are hidden" in data.notices[0]
