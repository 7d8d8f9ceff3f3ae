"""One table, saved in many ways."""

import gzip

import pytest

from gmbl.data.dataset import Dataset
from gmbl.data.read import read_table
from gmbl.data.text import Dialect
from gmbl.errors import GmblError

ROWS = "1.5,-20,3\n2.25,1500,4.5\n3,7,6\n"
CSV = "a,b,y\n" + ROWS
MBL = ROWS.replace(",", " ")
EUROPEAN = CSV.replace(",", ";").replace(".", ",")

NAMED = {
    "csv": CSV,
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "doubled cr": CSV.replace("\n", "\r\r\n"),
    "bom": "\ufeff" + CSV,
    "no last line end": CSV.rstrip(),
    "dos end of file": CSV + "\x1a",
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "quoted decimal commas": 'a,b,y\n"1,5",-20,3\n"2,25",1500,"4,5"\n3,7,6\n',
    "spaces after commas": CSV.replace(",", ", "),
    "aligned with quotes": '"a" , "b" , "y" \n' + ROWS.replace(",", " , "),
    "all quoted": '"' + CSV.strip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "trailing separator": CSV.replace("\n", ",\n"),
    "trailing separator in rows": "a,b,y\n" + ROWS.replace("\n", ",\n"),
    "trailing separator in header": "a,b,y,\n" + ROWS,
    "bare separators": CSV.replace("\n3", "\n,,\n  \n3") + ",,\n,,\n",
    "excel's separator line": "sep=;\n" + EUROPEAN,
    "code fence": f"```csv\n{CSV}```\n",
    "title": "Trial 7, north field\n\n" + CSV,
    "title of the table's width": "Trial 7, north field, May\n" + CSV,
    "padded title": "Trial 7,,\n,,\n" + CSV,
    "metadata": "Operator,Kim\nPoints,3\nDate,2026-01-31\nGain,2.5\n" + CSV,
    "padded metadata": "Operator,Kim,\nPoints,3,\n,,\n" + CSV,
    "group names": "Inputs,,Result\n" + CSV,
    "units": "a,b,y\nm/s,°C,kg\n" + ROWS,
    "units in brackets": "a,b,y\n[furlong],,(-)\n" + ROWS,
    "numpy's header": "# a,b,y\n" + ROWS,
    "comments": "# one, two, three\n" + CSV.replace("\n3", "\n# new pump\n% too,\n3"),
    "padded comment": CSV + "# the end,,\n",
    "mbl": "# Trial 7\n% of May\n# a b y\n" + MBL,
    "mbl with format below names": "%a b y\n# format: iio\n\n" + MBL,
    "mbl with header": "a b y\n" + MBL,
    "mbl with title": "My third trial\na b y\n" + MBL,
    "mbl with rule": "a b y\n--- --- ---\n" + MBL,
    "mbl with comments": "# a b y\n" + MBL.replace("4.5\n", "4.5 # odd\n# 7 8 9\n\t# x y\n"),
    "aligned by tabs": "# a b y\n1.5\t\t-20\t3\n2.25\t1500\t4.5\n3\t\t7\t\t6\n",
    "indented": "# a b y\n\t" + MBL.replace("\n", " \n\t"),
    "tabs below a comment": "# a b y\n" + ROWS.replace(",", "\t"),
}


@pytest.mark.parametrize("form", NAMED)
def test_every_form_gives_the_same_rows(load, form):
    data = load(NAMED[form])
    assert data.schema.columns == ("a", "b", "y")
    assert data.x.tolist() == [[1.5, -20], [2.25, 1500], [3, 7]]
    assert data.y.tolist() == [[3], [4.5], [6]]


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        MBL,
        EUROPEAN.partition("\n")[2],
        EUROPEAN.partition("\n")[2].replace(";", " "),
        ROWS.replace("\n", ",\n"),
        "# not one word a column\n" + MBL,
        "# 7 8 9\n" + MBL,
        "Results\n" + ROWS,
        "Results,,\n" + ROWS,
        "Results of trial 7\n" + MBL,
        "?,NA,?\n" + ROWS,
    ],
)
def test_unnamed_columns_go_by_position(load, text):
    data = load(text)
    assert data.schema.columns == ("x1", "x2", "x3")
    assert data.y.tolist() == [[3], [4.5], [6]]


@pytest.mark.parametrize("form", ["title", "metadata", "units", "group names", "mbl with title"])
def test_skipped_lines_are_reported(load, form):
    (notice,) = load(NAMED[form]).notices
    assert "skipped line" in notice


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("% Ethanol;Temp\n1;2\n#N/A;3\n4;5\n", ["% Ethanol", "Temp"], 3),
        ("#N/A;3\n1;2\n4;5\n", ["x1", "x2"], 3),
        ("#N/A 3\n1 2\n4 5\n", ["x1", "x2"], 3),
        ("#ff0000,3\n#00ff00,2\n", ["x1", "x2"], 2),
        ("color,y\n#ff0000,3\nred,2\n", ["color", "y"], 2),
        ("red,3\nblue,2\n", ["x1", "x2"], 2),
        ("red,NA\nblue,2\n", ["x1", "x2"], 2),
        ("site 1\t3\nsite 2\t4\n", ["x1", "x2"], 2),
        ("tags,a,y\nu;v,1,2\nv;w,3,4\n", ["tags", "a", "y"], 2),
        ("sky,play\nsun,yes\nrain,no\n", ["sky", "play"], 2),
        ("sun,yes\nrain,no\nsun,no\n", ["x1", "x2"], 3),
        ('"flow rate" y\n1 2\n', ["flow rate", "y"], 1),
        ("flow rate  y\n1 2\n3 4\n", ["flow rate", "y"], 2),
        ('"Temp\n(°C)",y\n1,2\n', ["Temp (°C)", "y"], 1),
        ('"a" "y"\n"1" 5 6\n"2" 7 8\n"3" 1 2\n', ["x1", "a", "y"], 3),
        ("Sample,S\nPoints,2\nnm,abs\n400,0.1\n410,0.2\n", ["nm", "abs"], 2),
        ("land,2019,2020\nDE,15,17\nFR,12,11\n", ["land", "2019", "2020"], 2),
        ("400,410,fat\n0.1,0.2,7\n0.3,0.1,9\n", ["400", "410", "fat"], 2),
        ("red,400,410\nblue,390,420\ngreen,405,400\n", ["x1", "x2", "x3"], 3),
        ("0,1,2\n" + "0.5,1.5,2.5\n" * 6, ["0", "1", "2"], 6),
        ("0,1,2\n" + "3,4,5\n" * 6, ["x1", "x2", "x3"], 7),
        ("a,a,,x3\n1,2,3,4\n", ["a", "a_2", "x3_3", "x3"], 1),
    ],
)
def test_header_or_row(read, text, names, rows):
    table = read(text)
    assert (table.names, len(table)) == (names, rows)


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        ("flow rate,y\n", Dialect(",", ".")),
        ("flow rate;yield, dry\r\n", Dialect(";", ",", "\r\n")),
        ("flow rate\ty", Dialect("\t", ".")),
        ("a y\n", Dialect(" ", ".")),
        ("# My runs\n# a y\n", Dialect(" ", ".")),
        ("# a;y\n", Dialect(";", ",")),
        ("a;y\r1;\r2;\r", Dialect(";", ",", "\r")),
        ("a;y\n1;2\n3;4\n", Dialect(";", ",")),
        ("a;y\n1;2.5\n3;\n", Dialect(";", ".")),
        ("a;y\n0,5;\n1,5;\n", Dialect(";", ",")),
        ("a\ty\n1\t\n2,5\tfail\n", Dialect("\t", ",")),
        ("a,y\nlow,\nhigh,fail\n", Dialect(",", ".")),
        ("a;y;\n1;2;\n", Dialect(";", ",", padding=1)),
    ],
)
def test_dialect_of_files_that_show_little(read, text, dialect):
    table = read(text)
    assert table.dialect == dialect
    assert table.has_header and len(table.names) == 2


def test_line_numbers_count_every_line(load):
    data = load('# note\nc,y\n\nred,1\n"dark\nred",2\n# more\nred,?\nred,4\n')
    assert data.lines.tolist() == [4, 5, 9]


def test_gzip_and_other_encodings(save):
    text = "Größe;y\n1,5;2\n"
    for path, encoding in [
        (save(gzip.compress(text.encode()), "data.CSV.GZ"), "utf-8"),
        (save(text.encode("cp1252"), "windows.csv"), "cp1252"),
        (save(text.encode("utf-16"), "unicode.txt"), "utf-16"),
    ]:
        data = Dataset.load(path, encoding=encoding)
        assert (data.schema.columns, data.x.tolist()) == (("Größe", "y"), [[1.5]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,y\n", "header but no rows"),
        ("a,b,y\n1,2,3\n4,5\n6,7,8\n", "line 3: the row has 2 cells, but the table has 3"),
        ("a,b,y\n1,2,3\n4,5,6,\n6,7,8\n", "line 3: the row has 4 cells"),
        ("1 2\n3 4 5\n6 7 8\n", "line 1: the row has 2 cells"),
        ("1\n3 4 5\n6 7 8\n", "line 1: the row has 1 cell,"),
        ("red,2\nred,4,5\nblue,7,8\n", "line 1: the row has 2 cells"),
        ("a,b,y\n1,2\n3,4\n", "line 2: the row has 2 cells, but line 1 has 3"),
        ("a,y\n1,5,2,5\n3,5,4,5\n", "Decimal commas need quotes"),
        ("1 2 oops\n4 5 6\n7 8 9\n", r"line 1, column 3 \(x3\): 'oops' is not a number"),
        ("1,oops\n4,5\n7,8\n", r"line 1, column 2 \(x2\): 'oops'"),
        ("c,y\nred,oops\nblue,2\nred,3\n", r"line 2, column 2 \(y\): 'oops'"),
        ("a,y\n1,2\n3,4\na,y\n5,6\n", r"line 4, column 1 \(a\): 'a'"),
        ('c,y\nred,1\n"blue,2\nred,3\n"green,4\n', "line 3: a quote is not closed"),
        (b"a,y\n1,2\nGr\xf6\xdfe,3\n", "line 3: this is not utf-8 text.*--encoding"),
        ("a,y\n1,2\n".encode("utf-16"), "--encoding utf-16"),
        ("a,y\n1,2\n".encode("utf-16-le"), "--encoding utf-16"),
        ("1\n2\n3\n", "no column is left as an input"),
    ],
)
def test_faulty_files_name_the_cause(load, content, message):
    with pytest.raises(GmblError, match=message) as error:
        load(content)
    assert "data.csv" in str(error.value)


def test_files_that_cannot_be_read(save, tmp_path):
    for path, encoding, message in [
        (tmp_path / "absent.csv", "utf-8", "No such file"),
        (tmp_path, "utf-8", "Cannot read"),
        (save(gzip.compress(CSV.encode())[:-9], "cut.gz"), "utf-8", "is whole"),
        (save(CSV, "plain.gz"), "utf-8", "Cannot read"),
        (save(b"PK", "book.xlsx"), "utf-8", "as a workbook"),
        (save(CSV), "klingon", "Unknown encoding"),
    ]:
        with pytest.raises(GmblError, match=message):
            Dataset.load(path, encoding=encoding)


def test_limits(load):
    with pytest.raises(GmblError, match="10,001 columns, and the limit is 10,000"):
        load(("1," * 10_000 + "1\n") * 2)
    with pytest.raises(GmblError, match="line 2: the line is longer than the limit"):
        load("a y\n" + "1 " * 2_100_000)
    classes = "a,y\n" + "".join(f"{row},k{row % 1001}\n" for row in range(3003))
    with pytest.raises(GmblError, match=r"column 2 \(y\).*limit of 1,000"):
        load(classes)
    assert load(classes.replace("k1000\n", "k0\n")).y.shape == (3003, 1000)


def test_a_first_row_of_percentages_is_no_line_of_units(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "y;b;a;kind\n2,25%;3%;2%;plain\n1%;4%;5%;3\n1%;4%;6%;4\n"
    )
    assert read_table(path).column("y").numbers().tolist() == [2.25, 1, 1]


def test_an_empty_row_below_the_first_starts_no_other_table(tmp_path):
    (path := tmp_path / "t.csv").write_text("Trial 7,,\na,b,y\n1,2,3\n,,\n4,3,1\n5,3,2\n")
    assert read_table(path).column("y").numbers().tolist() == [3, 1, 2]
