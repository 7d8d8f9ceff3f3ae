"""pyproject.toml declares every library that the product imports."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = [line for lines in PROJECT["optional-dependencies"].values() for line in lines]
DECLARED = {r.name: r for r in map(Requirement, PROJECT["dependencies"] + EXTRAS)}


def imported():
    for path in [*ROOT.glob("gmbl/**/*.py"), *ROOT.glob("gresp/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]
            elif isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)


def test_we_declare_what_we_import_and_nothing_else():
    modules = set(imported()) - {"gmbl", "gresp", *sys.stdlib_module_names}
    libraries = packages_distributions()
    found = {canonicalize_name(libraries.get(module, [module])[0]) for module in modules}
    assert found == set(DECLARED)


def test_each_library_has_a_lowest_version_and_numba_a_highest():
    bounds = {name: {part.operator for part in r.specifier} for name, r in DECLARED.items()}
    assert all(">=" in operators for operators in bounds.values()) and "<" in bounds["numba"]
