"""Runs the examples of the README and the manual, a page at a time, in a folder with datafiles/.

In a `console` block each `$ command` must exit with 0, or as its `# exits N` says. The lines
shown under it must be among its output on a terminal, in order. White space is free, and `...`
matches anything. The `python` blocks of a page share one namespace. Other blocks are not run,
nor is one below `<!-- needs: MODULE -->` if that module is absent. A search's figures differ
a little between processors, so below `<!-- roughly -->` numbers need only agree within 3%.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import pytest
from click.testing import CliRunner

from gmbl.cli.shell import output
from tests.manual.pages import PAGES, ROOT, page_id, tokens

COMMAND = re.compile(r"^\$ ((?:.*\\\n)*(?:.*<<-? *['\"]?(\w+)['\"]?(?s:.*?)\n\2$|.*))\n", re.M)
NUMBER = r"\d+(?:\.\d+)?"
QUOTED = re.compile(r"""'[^']*'|"[^"$`]*\"""")


def blocks(page):
    found = tokens(page)
    for before, token in pairwise(found):
        needed = before.type == "html_block" and re.search(r"needs: (\w+)", before.content)
        runnable = token.type == "fence" and token.info in ("console", "python")
        if runnable and (not needed or find_spec(needed[1])):
            yield token, 0.03 if "<!-- roughly -->" in before.content else 0


def run(command):
    """The exit code and the output. A plain gmbl or gresp command runs in this process."""
    line = command.replace("\\\n", " ")
    bare = re.sub(r" #.*", "", QUOTED.sub("Q", line))
    if not re.fullmatch(r"(gmbl|gresp) [^|&;<>$`*\n]*( > \S+)?\s*", bare):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PATH": path},
            text=True,
        )
        return done.returncode, done.stdout
    name, *words = shlex.split(line, comments=True)
    target = words[-1] if " > " in bare else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(output, "on_terminal", lambda: not target)
        patch.setenv("COLUMNS", "100")
        tool = import_module(f"{name}.cli").tool
        result = CliRunner().invoke(tool, words[:-2] if target else words, catch_exceptions=False)
    if target:
        Path(target).write_bytes(result.stdout_bytes)
    return result.exit_code, result.stderr if target else result.output


def first_absent(shown, printed, tolerance):
    """The first shown line that does not follow the earlier ones in what was printed."""
    rest = " ".join(printed.split())
    for line in shown.splitlines():
        pattern = ".*?".join(map(re.escape, " ".join(line.split()).split("...")))
        numbers = [float(each) for each in re.findall(NUMBER, line)] if tolerance else []
        if tolerance:
            pattern = re.sub(r"\d+(\\\.\d+)?", lambda _: f"({NUMBER})", pattern)
        if line.strip():
            for match in re.finditer(rf"(?<!\S){pattern}(?!\S)", rest):
                if [*map(float, match.groups())] == pytest.approx(numbers, rel=tolerance):
                    break
            else:
                return line
            rest = rest[match.end() :]
    return None


def check_console(text, tolerance=0):
    preamble, *parts = COMMAND.split(text)
    assert not preamble.strip(), "a console block starts with `$ `"
    for command, shown in zip(parts[::3], parts[2::3], strict=True):
        wanted = re.search(r"# exits (\d+)", command)
        code, printed = run(command)
        assert code == (int(wanted[1]) if wanted else 0), f"$ {command}\n{printed}"
        absent = first_absent(shown, printed, tolerance)
        assert absent is None, f"$ {command}\n{printed}"


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(page))], ids=page_id)
def test_examples_run_and_print_what_they_show(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "datafiles", tmp_path / "datafiles")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block, tolerance in blocks(page):
        if block.info == "console":
            check_console(block.content, tolerance)
        else:
            at_its_line = "\n" * (block.map[0] + 1) + block.content
            exec(compile(at_its_line, str(page), "exec"), namespace)


@pytest.mark.parametrize(
    "block",
    ["$ false\n", "$ true # exits 1\n", "$ echo 1.25\n1.2\n", "$ printf 'a\\nb'\nb\na\n"],
)
def test_a_wrong_example_is_caught(block):
    with pytest.raises(AssertionError):
        check_console(block)


def test_rough_figures_are_compared_too():
    check_console("$ echo rmse 101.5\nrmse 100\n", 0.03)
    with pytest.raises(AssertionError):
        check_console("$ echo rmse 105\nrmse 100\n", 0.03)
