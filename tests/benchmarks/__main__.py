"""Runs a benchmark by name: python -m tests.benchmarks NAME [ARGUMENTS]."""

import ast
import compileall
import importlib
import sys
from pathlib import Path


def benchmarks():
    """Each module here that has a main(), with the first line of its docstring."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("[!_]*.py")):
        module = ast.parse(path.read_text(encoding="utf-8"))
        if any(isinstance(node, ast.FunctionDef) and node.name == "main" for node in module.body):
            found[path.stem] = (ast.get_docstring(module) or "").partition("\n")[0]
    return found


if __name__ == "__main__":
    known = benchmarks()
    if len(sys.argv) < 2 or sys.argv[1] not in known:
        listing = "\n".join(f"  {name:<12} {summary}" for name, summary in known.items())
        sys.exit(f"Usage: python -m tests.benchmarks NAME\n\n{listing}")
    del sys.argv[0]
    for package in ("gmbl", "gresp"):  # as an install does, and as the peers have it
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    importlib.import_module(f"tests.benchmarks.{sys.argv[0]}").main()
