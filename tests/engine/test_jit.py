"""The cache of compiled kernels, tried on a tiny package."""

import importlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from queue import SimpleQueue

import numba
import psutil
import pytest

from gmbl.engine.runtime import jit
from gmbl.engine.runtime.workers import working_on
from gmbl.report import Reporter, reporting_to

SOURCES = {
    "tiny_limits.py": "OFFSET = 1",
    "tiny_callee.py": """
from collections import namedtuple
from gmbl.engine.runtime.jit import kernel
import tiny_limits

Pair = namedtuple("Pair", "a b")

@kernel(inline=True)
def twice(x):
    return 2 * x + tiny_limits.OFFSET
""",
    "tiny_caller.py": """
from gmbl.engine.runtime.jit import kernel
from tiny_callee import Pair, twice

a = []  # only shares its name with a field

@kernel
def answer(pair):
    return twice(pair.a)

@kernel
def negated(x):
    return -x
""",
}


class Install:
    def __init__(self, root):
        self.root, self.folder = root, root / "install"
        self.folder.mkdir()
        for name, source in SOURCES.items():
            (self.folder / name).write_text(source)

    def edit(self, name, old, new):
        (self.folder / name).write_text(SOURCES[name].replace(old, new))

    def entries(self):
        return list(self.root.rglob("answer-*"))

    def block(self, *paths):
        """A file in a folder's place stops even root from writing there."""
        for path in paths:
            (self.root / path).write_text("")

    def run(self):
        """As a new process would: the answer, and whether it was compiled."""
        self.notices = []
        jit._say_once.cache_clear()
        importlib.invalidate_caches()
        listener = Reporter()
        listener.notice = self.notices.append
        try:
            module = importlib.import_module("tiny_caller")
            with reporting_to(listener):
                return module.answer(module.Pair(a=10, b=20)), bool(self.notices)
        finally:
            for name in SOURCES:
                del sys.modules[name.removesuffix(".py")]


@pytest.fixture
def install(tmp_path, monkeypatch):
    install = Install(tmp_path)
    (tmp_path / "tmp").mkdir()
    monkeypatch.syspath_prepend(install.folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    return install


def test_compiles_once_and_says_so_once(install):
    assert install.run() == (21, True)
    assert len(install.notices) == 1
    assert "Compiling" in install.notices[0]
    assert install.run() == (21, False)
    assert install.notices == []


@pytest.mark.parametrize(
    ("edit", "outcome"),
    [
        (("tiny_callee.py", "2 * x", "3 * x"), (31, True)),
        (("tiny_callee.py", "x +", "x -"), (19, True)),
        (("tiny_limits.py", "1", "5"), (25, True)),
        (("tiny_caller.py", "a = []", "a = [1]"), (21, False)),
        (("tiny_callee.py", '"a b"', '"b a"'), (21, True)),
        (("tiny_callee.py", "import tiny_limits", "import tiny_limits\nUNUSED = 1"), (21, False)),
    ],
)
def test_follows_edits_in_other_files(install, edit, outcome):
    install.run()
    install.edit(*edit)
    assert install.run() == outcome


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-100], lambda data: data[:999] + b"?" * 8 + data[1007:]],
)
def test_a_damaged_entry_is_replaced(install, damage):
    install.run()
    (entry,) = install.entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert install.run() == (21, True)
    assert install.run() == (21, False)


@pytest.mark.parametrize(
    ("blocked", "used"),
    [(["install/__pycache__"], "home"), (["install/__pycache__", "home"], "tmp")],
)
def test_unwritable_folders_are_passed_over(install, blocked, used):
    install.block(*blocked)
    assert [install.run(), install.run()] == [(21, True), (21, False)]
    assert [entry.relative_to(install.root).parts[0] for entry in install.entries()] == [used]


def test_a_folder_open_to_others_is_not_used_and_the_user_is_told(install):
    install.block("install/__pycache__", "home")
    install.run()
    install.entries()[0].parent.chmod(0o777)
    assert install.run() == (21, True)
    assert "NUMBA_CACHE_DIR" in install.notices[-1]


def test_the_folder_can_be_chosen(install, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(install.root / "chosen"))
    install.run()
    assert [entry.parent for entry in install.entries()] == [install.root / "chosen" / "gmbl"]


def test_old_superseded_entries_are_removed(install):
    install.run()
    (old,) = install.entries()
    os.utime(old, (0, 0))
    install.edit("tiny_limits.py", "1", "5")
    install.run()
    assert not old.exists()
    assert len(install.entries()) == 1


def test_ctrl_c_does_not_wait_for_the_compiler(install, monkeypatch):
    returned, waited = threading.Event(), SimpleQueue()

    def slow_compiler(*_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        waited.put(returned.wait(30))
        raise RuntimeError("nobody is listening")

    monkeypatch.setattr(jit.KernelCache, "load_overload", slow_compiler)
    with pytest.raises(KeyboardInterrupt):
        install.run()
    returned.set()
    assert waited.get(timeout=30)


def test_several_first_runs_at_once_and_then_a_run_without_the_compiler(install):
    program = (
        "import sys; from tiny_caller import *; "
        "print(answer(Pair(10, 20)), 'numba.np.linalg' in sys.modules)"
    )

    def start():
        command = [sys.executable, "-c", program]
        return subprocess.Popen(command, cwd=install.folder, stdout=subprocess.PIPE, text=True)

    for process in [start() for _ in range(3)]:
        assert process.communicate()[0].split()[0] == "21"
    assert len(install.entries()) == 1
    assert start().communicate()[0].split() == ["21", "False"]


def test_a_disabled_compiler_is_named(datafiles):
    command = [sys.executable, "-m", "gmbl", "search", datafiles / "arm.mbl", "--spec=L?0:{9}"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "NUMBA_DISABLE_JIT" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.fixture
def ahead(install, monkeypatch):
    """Compiles two kernels ahead, as a new process would, and returns the children it started."""
    children, start = [], subprocess.Popen

    def record(*given, **options):
        children.append(start(*given, **options))
        return children[-1]

    def run(threads=2):
        children.clear()
        importlib.invalidate_caches()
        tiny = importlib.import_module("tiny_caller")
        try:
            with working_on(threads=threads):
                jit.compile_ahead(lambda: tiny.answer(tiny.Pair(1, 2)), lambda: tiny.negated(1))
            assert (tiny.answer(tiny.Pair(10, 20)), tiny.negated(3)) == (21, -3)
            return [child.returncode for child in children]
        finally:
            for name in SOURCES:
                del sys.modules[name.removesuffix(".py")]

    monkeypatch.setattr(subprocess, "Popen", record)
    return run


def test_a_child_compiles_beside_us_but_only_what_is_missing_or_damaged(install, ahead):
    assert ahead() == [0]
    assert ahead() == []
    for entry in install.root.rglob("*.nbc"):
        entry.write_bytes(b"damaged")
    assert ahead() == [0]
    assert install.run() == (21, False)


def test_no_child_on_one_thread_or_with_nowhere_to_save(install, ahead):
    install.block("install/__pycache__", "home", f"tmp/gmbl-cache-{os.getuid()}")
    assert ahead() == []
    (install.root / "home").unlink()
    assert ahead(threads=1) == []


@pytest.mark.parametrize("python", ["/bin/false", "missing/python", None])
def test_what_a_child_cannot_do_is_done_here(install, ahead, monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)
    assert 0 not in ahead()
    assert len(list(install.root.rglob("*.nbc"))) == 2


def test_a_script_runs_once_and_an_interrupt_ends_its_children(install):
    stall = "import sys, time\nif sys.argv[0] == '-c': time.sleep(600)\nOFFSET = 1"
    (install.folder / "tiny_limits.py").write_text(stall)
    (install.folder / "script.py").write_text("""
from gmbl.engine.runtime import jit, workers
from tiny_caller import *
print("began")
with workers.working_on(threads=2):
    jit.compile_ahead(lambda: answer(Pair(1, 2)), lambda: negated(1))
""")
    script = psutil.Popen([sys.executable, install.folder / "script.py"], stdout=subprocess.PIPE)
    while not (children := script.children()):
        assert script.poll() is None
        time.sleep(0.05)
    time.sleep(0.2)
    script.send_signal(signal.SIGINT)
    assert script.communicate(timeout=30)[0] == b"began\n"
    alive = psutil.wait_procs(children, timeout=1)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


def test_the_keys_of_our_own_kernels_are_the_same_in_every_process():
    program = """
import importlib, pathlib, gmbl
from gmbl.engine.runtime.jit import Kernel, source_key
root = pathlib.Path(gmbl.__file__).parents[1]
for path in sorted([*root.glob("gmbl/**/*.py"), *root.glob("gresp/**/*.py")]):
    if "@kernel" in path.read_text(encoding="utf-8"):
        module = importlib.import_module(".".join(path.relative_to(root).with_suffix("").parts))
        for name, value in vars(module).items():
            if isinstance(value, Kernel):
                print(name, source_key(value))
"""
    first, second = (subprocess.check_output([sys.executable, "-c", program]) for _ in range(2))
    assert b"find_nearest" in first
    assert first.splitlines() == second.splitlines()
