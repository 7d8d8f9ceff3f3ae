import openpyxl
import pytest

from gmbl.data.dataset import Dataset
from gmbl.data.formats import records
from gmbl.data.formats.records import Lines
from gmbl.data.read import read_table


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def load(save):
    return lambda content, **options: Dataset.load(save(content), **options)


@pytest.fixture
def read(save):
    return lambda content, **options: read_table(save(content), **options)


@pytest.fixture
def small_blocks(monkeypatch):
    """A short file then takes the paths of a long one."""
    monkeypatch.setattr(records, "FOOTER_LINES", 5)
    block = Lines.block
    monkeypatch.setattr(Lines, "block", lambda self, size: block(self, 64))


@pytest.fixture
def book(tmp_path):
    def book(change=lambda workbook: None, **sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        change(workbook)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book
