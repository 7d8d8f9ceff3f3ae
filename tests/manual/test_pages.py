import re
import shutil
import subprocess

import click
import pytest
from click.testing import CliRunner

import gmbl.cli
import gresp.cli
from gmbl.cli.shell.roff import man_pages
from tests.manual.pages import MANUAL, PAGES, ROOT, tokens

TOOLS = [gmbl.cli.tool, gresp.cli.tool]
each_tool = pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)


def commands(tool):
    ctx = click.Context(tool)
    return {name: tool.get_command(ctx, name) for name in tool.list_commands(ctx)}


def options(tool):
    params = (param for command in commands(tool).values() for param in command.params)
    return [param for param in params if isinstance(param, click.Option)]


def pages_of(tool):
    pages = [page for page in MANUAL if page.name.startswith("gresp") == (tool.name == "gresp")]
    return "\n".join(page.read_text(encoding="utf-8") for page in pages)


@each_tool
def test_the_manual_names_each_command_and_option(tool):
    text = pages_of(tool)
    named = set(re.findall(r"--[\w-]+", text))
    assert {option.opts[0] for option in options(tool)} - named == set()
    assert [c for c in commands(tool) if not re.search(rf"(`|{tool.name} ){c}\b", text)] == []


@each_tool
def test_each_command_and_option_has_help(tool):
    assert [item.name for item in (*commands(tool).values(), *options(tool)) if not item.help] == []


@each_tool
def test_each_listed_topic_is_shown(tool):
    overview = CliRunner().invoke(tool, ["help"]).stdout
    for topic in overview.partition("help TOPIC):")[2].split(","):
        assert "# " in CliRunner().invoke(tool, ["help", topic.strip()]).stdout, topic


def test_topics_that_messages_point_to_exist():
    sources = [*PAGES, *ROOT.glob("gmbl/**/*.py"), *ROOT.glob("gresp/**/*.py")]
    text = "".join(source.read_text(encoding="utf-8") for source in sources)
    for tool in TOOLS:
        for topic in set(re.findall(rf"[`']{tool.name} help ([a-z-]+)", text)):
            assert CliRunner().invoke(tool, ["help", topic]).exit_code == 0, topic


@pytest.mark.skipif(not shutil.which("groff"), reason="groff is not installed")
def test_man_pages_typeset_and_lose_no_code():
    sources = [page for page in MANUAL if page.name != "README.md"]
    for source, (name, roff) in zip(sources, man_pages(ROOT / "man", TOOLS), strict=True):
        groff = ["groff", "-t", "-man", "-Tutf8", "-P-cbou", "-rLL=2000n", "-ww"]
        done = subprocess.run(groff, input=roff, capture_output=True, encoding="utf-8")
        assert done.stderr == "", name
        shown = " ".join(done.stdout.split())
        for token in tokens(source):
            if token.type == "fence":
                assert " ".join(token.content.split()) in shown, name
