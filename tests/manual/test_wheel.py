"""A wheel, built from the source archive, does the main job away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.manual.pages import MANUAL, ROOT


def build(kind, source, into):
    command = [sys.executable, "-m", "hatchling", "build", "--target", kind, "--directory", into]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    return next(into.iterdir())


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    with tarfile.open(build("sdist", ROOT, folder / "sdist")) as archive:
        archive.extractall(folder / "source", filter="data")
    source = next((folder / "source").iterdir())
    with zipfile.ZipFile(build("wheel", source, folder / "dist")) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_has_every_module_and_man_page(site):
    for package in ("gmbl", "gresp"):
        modules = (path.relative_to(ROOT) for path in (ROOT / package).rglob("*.py"))
        assert [path for path in modules if not (site / path).exists()] == []
        assert (site / package / "py.typed").exists()
    assert (site / "gmbl" / "reports" / "sections.html").exists()
    (man,) = site.glob("*.data/data/share/man")
    assert r"\-\-interval" in (man / "man1" / "gmbl.1").read_text()
    assert r"\-\-factor" in (man / "man1" / "gresp.1").read_text()
    assert len(list(man.glob("man?/*"))) == len(MANUAL) - 1  # all but the index


def test_the_wheel_and_the_clone_are_one_release_to_a_cluster(site):
    command = [sys.executable, "-c", "from gmbl.engine.runtime.cluster import *; print(release())"]
    assert len({subprocess.check_output(command, cwd=folder) for folder in (site, ROOT)}) == 1


def test_the_wheel_predicts_and_shows_its_manual(site, tmp_path):
    def python(*words):
        env = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *words], cwd=tmp_path, env=env).decode()

    assert python("-c", "import gmbl; print(gmbl.__file__)").startswith(str(site))
    shutil.copy(ROOT / "datafiles" / "garden.mbl", tmp_path)
    predict = ["predict", "garden.mbl", "--gmstring", "A01:999", "--query", "13.5 28 4.5", "--bare"]
    assert python("-m", "gmbl", *predict) == "94.1,3.74\n"
    tutorial = python("-m", "gmbl", "help", "tutorial")
    assert tutorial.startswith("# Tutorial")
    assert Path(re.search("`cp -r (.*) .`", tutorial)[1], "penguins.csv").is_relative_to(site)
    assert (site / "gmbl" / "datafiles" / "penguins.csv").exists()
