"""Imports point one way, as man/architecture.md says."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
GMBL = """files serial data family engine plot reports.text reports.sections reports.page
    reports.picture reports.suspects inspection gmstring committee structure search storage reports
    model cli"""
GRESP = """kernelml space surfaces optimization acquisition spec runs analysis designs inverse
    reports loop study regions models cli"""
LAYERS = [f"gmbl.{name}" for name in GMBL.split()] + [f"gresp.{name}" for name in GRESP.split()]


def layer_of(module):
    """The innermost layer that holds it, or else its first two parts."""
    around = (layer for layer in LAYERS if f"{module}.".startswith(f"{layer}."))
    return max(around, key=len, default=".".join(module.split(".")[:2]))


def imported_by(layer):
    """The layer of each module that this layer imports, also inside functions."""
    found, place = set(), ROOT.joinpath(*layer.split("."))
    for path in place.rglob("*.py") if place.is_dir() else [place.with_suffix(".py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                found |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
    return set(map(layer_of, found))


def test_no_layer_imports_one_above_it():
    for index, layer in enumerate(LAYERS):
        assert imported_by(layer).isdisjoint(LAYERS[index + 1 :]), layer


def test_only_the_command_lines_import_click():
    assert [layer for layer in LAYERS if "click" in imported_by(layer)] == ["gmbl.cli", "gresp.cli"]


def test_kernelml_stands_alone():
    ours = {name for name in imported_by("gresp.kernelml") if name.startswith(("gmbl", "gresp"))}
    assert ours == {"gresp.kernelml"}
