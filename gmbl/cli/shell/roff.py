"""The manual as man pages: Markdown to roff, with option lists from the click definitions."""

import re
from collections.abc import Iterator
from inspect import cleandoc
from pathlib import Path

import click
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

import gmbl

_ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", '"': r"\(dq"})
_SHORT_CELL = 24  # a table column with longer cells is wrapped


def man_pages(folder: Path, tools: list[click.Group]) -> Iterator[tuple[str, str]]:
    """Each page's file name and text. A tool's own page also lists its commands and options."""
    by_name = {tool.name: tool for tool in tools}
    for path in sorted(folder.glob("*.md")):
        if path.stem != "README":
            name, section = _man_name(path.stem)
            text = path.read_text(encoding="utf-8")
            yield f"{name}.{section}", _page(name, section, text, by_name.get(path.stem))


def _man_name(topic: str) -> tuple[str, int]:
    if topic in ("gmbl", "gresp"):
        return topic, 1
    return (topic if topic.startswith("gresp-") else f"gmbl-{topic}"), 7


def _page(name: str, section: int, markdown: str, tool: click.Group | None) -> str:
    title, *blocks = Node(MarkdownIt("commonmark").enable("table").parse(markdown)).children
    summary = _inline(title).removeprefix(f"{name}: ")
    lines = [
        "'\\\" t",  # asks man to run tbl
        f'.TH {name.upper()} {section} "" "gmbl {gmbl.__version__}" "gmbl manual"',
        ".nr HY 0",  # no hyphenation, which would break names and options
        ".nh",
        ".ad l",
        ".SH NAME",
        rf"{name} \- {summary}",
        ".SH DESCRIPTION",
        *(line for block in blocks for line in _block(block)),
        *(_commands(tool) if tool else ()),
    ]
    return re.sub(r"[^\x00-\x7f]", lambda m: rf"\[u{ord(m[0]):04X}]", "\n".join(lines)) + "\n"


def _commands(tool: click.Group) -> Iterator[str]:
    yield ".SH COMMANDS AND THEIR OPTIONS"
    root = click.Context(tool, info_name=tool.name, **tool.context_settings)
    for name in tool.list_commands(root):
        command = tool.get_command(root, name)
        assert command is not None
        ctx = click.Context(command, root, name)
        yield f'.SS "{_escape(" ".join([ctx.command_path, *command.collect_usage_pieces(ctx)]))}"'
        for paragraph in cleandoc(command.help or "").split("\n\n"):
            if paragraph.startswith("\b\n"):  # click's mark for text that is not to be wrapped
                yield from _verbatim(cleandoc(paragraph[1:]))
            else:
                yield from (".PP", _line(_escape(" ".join(paragraph.split()))))
        for param in command.params:
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                yield from (".TP", rf"\fB{_escape(record[0])}\fR", _line(_escape(record[1])))


def _block(node: Node, opening: str = ".PP") -> Iterator[str]:
    match node.type:
        case "heading" if node.tag == "h2":
            yield f'.SH "{_escape(node.children[0].content.replace("`", "").upper())}"'
        case "heading":
            yield f'.SS "{_inline(node)}"'
        case "paragraph":
            yield from (opening, _line(_inline(node)))
        case "fence" | "code_block":
            yield from _verbatim(node.content)
        case "bullet_list" | "ordered_list":
            yield from _list(node)
        case "table":
            yield from _table(node)
        case "blockquote":
            yield from _indented(node.children)


def _list(node: Node) -> Iterator[str]:
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        mark = r"\(bu 2" if node.type == "bullet_list" else f"{number}. 4"
        yield from _block(item.children[0], f".IP {mark}")
        yield from _indented(item.children[1:])


def _indented(nodes: list[Node]) -> Iterator[str]:
    for node in nodes:
        yield from (".RS", *_block(node), ".RE")


def _verbatim(text: str) -> Iterator[str]:
    yield from (".PP", ".RS 2", ".EX")
    yield from (_line(_escape(line)) for line in text.splitlines())
    yield from (".EE", ".RE")


def _table(node: Node) -> Iterator[str]:
    rows = [row.children for part in node.children for row in part.children]
    wrapped = [
        any(len(cell.children[0].content) > _SHORT_CELL for cell in column)
        for column in zip(*rows, strict=True)
    ]
    formats = ["lx" if wrap else "l" for wrap in wrapped]
    yield from (
        ".PP",
        ".TS",
        "nokeep;",
        " ".join(f + "b" for f in formats),
        " ".join(formats) + ".",
    )
    for row in rows:
        cells = (rf"\&{_inline(cell)}" for cell in row)
        yield "\t".join(
            f"T{{\n{cell}\nT}}" if wrap or row is rows[0] else cell
            for cell, wrap in zip(cells, wrapped, strict=True)
        )
        if row is rows[0]:
            yield "_"
    yield ".TE"


def _inline(node: Node) -> str:
    inner = "".join(map(_inline, node.children))
    match node.type:
        case "text":
            return _escape(node.content)
        case "code_inline":
            return rf"\fB{_escape(node.content)}\fR"
        case "strong":
            return rf"\fB{inner}\fR"
        case "em":
            return rf"\fI{inner}\fR"
        case "softbreak" | "hardbreak":
            return " "
        case "link":
            return _link(inner, str(node.attrs["href"]))
    return inner


def _link(label: str, target: str) -> str:
    if page := re.fullmatch(r"([\w-]+)\.md(#.*)?", target):
        name, section = _man_name(page[1])
        return rf"{label} [\fB{_escape(name)}\fR({section})]"
    return f"{label} <{_escape(target)}>" if "://" in target else label


def _escape(text: str) -> str:
    return text.translate(_ESCAPES)


def _line(text: str) -> str:
    """A leading dot would make a request of the line."""
    return r"\&" + text if text.startswith(".") else text
