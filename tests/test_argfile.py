from hypothesis import given
from hypothesis import strategies as st

from gmbl.argfile import format_argfile, split_words
from gmbl.errors import GmblError

awkward = st.text("ab-=#'\"\\ \t\né$|")


@given(st.lists(st.lists(awkward)))
def test_written_words_read_back(lines):
    assert split_words(format_argfile(lines), "f") == [word for line in lines for word in line]


@given(awkward)
def test_any_text_gives_words_or_our_error(text):
    try:
        assert all(isinstance(word, str) for word in split_words(text, "f"))
    except GmblError as error:
        assert str(error).startswith("f, line ")


def test_a_comment_starts_only_where_a_word_can():
    text = "# it's a note\n--target Batch#2 \\\n '#3' a\\ b # more\n"
    assert split_words(text, "f") == ["--target", "Batch#2", "#3", "a b"]


def test_windows_paths_keep_their_backslashes():
    paths = [r"C:\data\2026\(old)\m.json", r"..\m.json", r"\\server\share\.m", r"--save=out\é"]
    for quote in ("", '"', "'"):
        assert split_words(" ".join(quote + path + quote for path in paths), "f") == paths
    escapes = r"L70:\{9\} a\\b C:\my\ data"
    assert split_words(escapes, "f") == ["L70:{9}", r"a\b", r"C:\my data"]
