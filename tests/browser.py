"""Opens a page in headless chromium, and says what a reader would see there."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

WIDE, NARROW = 1280, 360

# The page sits in a frame of the width to try, and this script around it takes the measures.
FRAME = """<!DOCTYPE html><meta charset="utf-8"><pre id="seen"></pre><script>
function measure(frame) {
  const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
  const box = element => element.getBoundingClientRect();
  const sticksOut = (inner, outer) => inner.left < outer.left - 2 || inner.right > outer.right + 2;
  document.getElementById("seen").textContent = JSON.stringify({
    text: page.body.innerText,
    drawn_text: all("svg text").map(text => text.textContent),
    cut_off: all("svg text").filter(text => sticksOut(box(text), box(text.ownerSVGElement)))
      .map(text => text.textContent),
    tags: all("*").map(element => element.localName),
    ids: all("[id]").map(element => element.id),
    links: all("*").flatMap(element => [...element.attributes])
      .filter(attribute => /^(href|src)$/.test(attribute.localName)).map(each => each.value),
    panels: all(".panels svg").map(box).map(each => [each.x, each.y, each.width, each.height]),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
}
</script>
<iframe style="width: WIDTHpx; height: 800px" onload="measure(this)" srcdoc="PAGE"></iframe>
"""


@dataclass(frozen=True)
class Seen:
    text: str
    drawn_text: list[str]  # in the charts
    cut_off: list[str]  # drawn text that sticks out of its picture
    tags: list[str]
    ids: list[str]
    links: list[str]
    panels: list[list[float]]  # left, top, width and height
    overflow: int  # pixels by which the whole page scrolls sideways

    def check(self):
        """What holds for every page of ours."""
        assert self.overflow == 0
        assert self.cut_off == []
        assert not {"script", "img", "iframe", "a"} & set(self.tags)
        assert len(set(self.ids)) == len(self.ids)
        inside = {f"#{name}" for name in self.ids}
        assert [link for link in self.links if link not in inside and link[:5] != "data:"] == []
        assert all(width >= 280 and height >= 200 for _, _, width, height in self.panels)


def view(path, width=WIDE):
    """Skips the test where there is no chromium."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on the PATH")
    page = html.escape(Path(path).read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        frame = Path(folder, "frame.html")
        frame.write_text(FRAME.replace("WIDTH", str(width)).replace("PAGE", page), encoding="utf-8")
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
        flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags.append("--no-sandbox")  # it refuses to start as root otherwise
        command = [chromium, *flags, f"--user-data-dir={folder}", "--dump-dom", frame.as_uri()]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    found = re.search(r'<pre id="seen">(.+?)</pre>', done.stdout, re.S)
    assert found, done.stderr
    return Seen(**json.loads(html.unescape(found[1])))
