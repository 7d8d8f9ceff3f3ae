import re

import pytest

from tests.manual.pages import MANUAL, PAGES, ROOT, page_id, tokens


def links(page):
    for token in tokens(page):
        for child in token.children or ():
            if target := child.attrs.get("href") or child.attrs.get("src"):
                yield target


def anchors(page):
    found = tokens(page)
    titles = (found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_resolve(page):
    for link in links(page):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_index_lists_every_page():
    listed = set(links(ROOT / "man" / "README.md"))
    assert {page.name for page in MANUAL} - listed == {"README.md"}
