"""The README and the manual, parsed for the tests."""

from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
MANUAL = sorted((ROOT / "man").glob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def page_id(page):
    return page.relative_to(ROOT).as_posix()
