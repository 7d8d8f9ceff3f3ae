import pytest

from gmbl.errors import GmblError
from gresp.spec.declarations import from_options
from gresp.spec.studyfile import read_spec, write_spec
from gresp.spec.studyspec import StudySpec

STORED = [
    ("factor", "a=1:10"),
    ("factor", "Temp (°C)=0:1:0.5"),
    ("log", "a"),
    ("block", "day=Tom's #2"),
    ("response", "cost"),
    ("response", "y"),
    ("response", "z"),
    ("maximize", "y=1:5"),
    ("match", "z=3:0.5"),
    ("importance", "y=2"),
    ("subject-to", "a + Temp (°C) <= 8"),
]


def spec_of(options):
    return StudySpec(from_options(options))


@pytest.mark.parametrize(
    ("typed", "gone", "new"),
    [
        ([("factor", "a=2:3")], [("factor", "a=1:10")], [("factor", "a=2:3")]),
        ([("maximize", "y"), ("block", "day"), ("response", "cost")], [], []),
        ([("minimize", "y")], [("maximize", "y=1:5")], [("minimize", "y=1:5")]),
        ([("match", "z=4")], [("match", "z=3:0.5")], [("match", "z=4:0.5")]),
        ([("match", "y=4")], [("maximize", "y=1:5")], [("match", "y=4")]),
        ([("minimize", "cost")], [], [("minimize", "cost")]),
        ([("block", "day=3")], [STORED[3]], [("block", "day=3")]),
        (
            [("ignore", "y")],
            [("response", "y"), ("maximize", "y=1:5"), ("importance", "y=2")],
            [("ignore", "y")],
        ),
        ([("ignore", "a")], [("factor", "a=1:10"), ("log", "a")], [("ignore", "a")]),
        ([("subject-to", "a >= 2")], [], [("subject-to", "a >= 2")]),
        ([("subject-to", "a+Temp (°C)<=9")], [STORED[-1]], [("subject-to", "a+Temp (°C)<=9")]),
    ],
)
def test_an_option_changes_only_what_it_names(typed, gone, new):
    stored = spec_of(STORED)
    changed = stored.changed_by(spec_of(typed))
    assert set(changed.options()) == set(STORED) - set(gone) | set(new)
    assert stored.options() == STORED


@pytest.mark.parametrize(
    "options",
    [[("factor", "a=0:1"), ("response", "a")], [("maximize", "y"), ("minimize", "y")]],
)
def test_contradictions_are_refused(options):
    with pytest.raises(GmblError, match=r"both|two goals"):
        spec_of(options)


def test_the_file_reads_back_and_is_never_replaced(tmp_path):
    runs = str(tmp_path / "runs.csv")
    assert read_spec(runs) is None
    assert write_spec(runs, spec_of(STORED))
    assert not write_spec(runs, StudySpec())
    assert read_spec(runs).options() == STORED


def test_a_file_written_by_hand(tmp_path):
    text = '\ufeff# mine\r\n-factor a=0:1  --maximize=y # why\r\n--subject-to "-a <= 0"\r\n'
    (tmp_path / "r.study").write_bytes(text.encode())
    expected = [
        ("factor", "a=0:1"),
        ("response", "y"),
        ("maximize", "y"),
        ("subject-to", "-a <= 0"),
    ]
    assert read_spec(str(tmp_path / "r")).options() == expected


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("--subject-to a + b = 1", "quotes"),
        ("--budget 3", "no part of a study"),
        ("--maximize\n--factor a=0:1", "needs a value"),
        ("--factor a=1:0", "LO must be below HI"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, text, problem):
    (tmp_path / "r.study").write_text(text)
    with pytest.raises(GmblError, match=rf"r\.study: .*{problem}"):
        read_spec(str(tmp_path / "r"))
