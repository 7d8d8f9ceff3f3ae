import os

import pytest

from gmbl.errors import GmblError
from gmbl.files import refuse_overwrite, replace_atomically


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.csv"
    path.write_text("old")
    return path


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(old):
    with pytest.raises(KeyboardInterrupt), replace_atomically(old) as file:
        file.write("new")
        raise KeyboardInterrupt
    assert (old.read_text(), os.listdir(old.parent)) == ("old", ["old.csv"])


def test_links_permissions_and_line_ends_are_kept(old):
    old.chmod(0o600)
    link = old.with_name("link.csv")
    link.symlink_to(old)
    with replace_atomically(link) as file:
        file.write("é\r\n")
    assert link.is_symlink() and old.read_bytes() == "é\r\n".encode()
    assert old.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replace_atomically(pipe, "wb") as file:
            file.write(b"new")
        assert reader.read() == b"new" and pipe.is_fifo()


def test_a_missing_folder_is_our_error(tmp_path):
    path = tmp_path / "absent" / "new.csv"
    with pytest.raises(GmblError, match=r"Cannot write .*new\.csv"), replace_atomically(path):
        pass


def test_an_input_is_no_output_under_any_name(old):
    other_name = old.with_name("other.csv")
    os.link(old, other_name)
    refuse_overwrite(old.with_name("new.csv"), [old, None])
    with pytest.raises(GmblError, match="also an input"):
        refuse_overwrite(other_name, [None, "absent.csv", old])
