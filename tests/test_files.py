import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from gmbl.errors import GmblError
from gmbl.files import locked, never, only_over, refuse_overwrite, replacing, unless_changed

OLD = only_over("an old file", b"old")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.csv"
    path.write_text("old")
    return path


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(old):
    with pytest.raises(KeyboardInterrupt), replacing(old, OLD) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert (old.read_text(), os.listdir(old.parent)) == ("old", ["old.csv"])


def test_links_permissions_and_line_ends_are_kept(old):
    old.chmod(0o600)
    link = old.with_name("link.csv")
    link.symlink_to(old)
    with replacing(link, OLD) as file:
        file.write("é\r\n".encode())
    assert link.is_symlink() and old.read_bytes() == "é\r\n".encode()
    assert old.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replacing(pipe, never) as file:
            file.write(b"new")
        assert reader.read() == b"new" and pipe.is_fifo()


def test_a_missing_folder_is_our_error(tmp_path):
    path = tmp_path / "absent" / "new.csv"
    with pytest.raises(GmblError, match=r"Cannot write .*new\.csv"), replacing(path, never):
        pass
    with pytest.raises(GmblError, match="no folder"), locked(path):
        pass
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("guard", [OLD, never, unless_changed(b"old")])
def test_the_guard_is_asked_at_the_moment_of_writing(tmp_path, guard):
    path = tmp_path / "out.csv"
    with pytest.raises(GmblError, match=r"out\.csv"), replacing(path, guard) as file:
        file.write(b"ours")
        path.write_text("theirs")
    assert (path.read_text(), os.listdir(tmp_path)) == ("theirs", ["out.csv"])


def test_those_who_hold_the_lock_take_turns_also_through_a_link(tmp_path):
    (path := tmp_path / ("n" * 255)).write_bytes(b"")
    (link := tmp_path / "link").symlink_to(path)

    def append(name):
        with locked(name):
            before = name.read_bytes()
            with replacing(name, unless_changed(before)) as file:
                file.write(before + b"x")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, [path, link] * 10))
    assert path.read_bytes() == b"x" * 20 and len(os.listdir(tmp_path)) == 2


def test_an_input_is_no_output_under_any_name(old):
    other_name = old.with_name("other.csv")
    os.link(old, other_name)
    refuse_overwrite(old.with_name("new.csv"), [old, None])
    with pytest.raises(GmblError, match="also an input"):
        refuse_overwrite(other_name, [None, "absent.csv", old])
