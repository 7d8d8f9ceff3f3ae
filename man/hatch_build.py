"""Puts the manual and its data in the wheel: Markdown for `gmbl help`, and roff for `man`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ManualHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self.scratch = TemporaryDirectory()
        if version == "editable":  # help reads the checkout's own pages
            return
        sys.path.insert(0, self.root)
        import gmbl.cli
        import gresp.cli
        from gmbl.cli.shell.roff import man_pages

        folder = Path(self.root, "man")
        for page in folder.glob("*.md"):
            build_data["force_include"][str(page)] = f"gmbl/man/{page.name}"
        for sample in Path(self.root, "datafiles").glob("*.*"):
            build_data["force_include"][str(sample)] = f"gmbl/datafiles/{sample.name}"
        for name, text in man_pages(folder, [gmbl.cli.tool, gresp.cli.tool]):
            path = Path(self.scratch.name, name)
            path.write_text(text, encoding="ascii")
            build_data["shared_data"][str(path)] = f"share/man/man{name[-1]}/{name}"

    def finalize(self, version, build_data, artifact_path):
        self.scratch.cleanup()
