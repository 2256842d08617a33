"""Imports go down only, and form no cycle."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import surprise_ext

ROOT = Path(surprise_ext.__file__).parent
LAYERS = """_startup _core _kernels _data _measures similarities _weights _scoring _tuning datasets
    _model knns model_selection auto ridge blend evaluation cli __main__""".split()  # noqa: SIM905


def imports():
    paths = {
        ".".join(p.relative_to(ROOT.parent).with_suffix("").parts): p for p in ROOT.rglob("*.py")
    }
    found = {}
    for name, path in paths.items():
        found[name] = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                target = resolve_name(
                    "." * node.level + (node.module or ""), name.rpartition(".")[0]
                )
                members = {f"{target}.{alias.name}" for alias in node.names}
                found[name] |= {target} | (members & paths.keys())
    del found["surprise_ext.__init__"]
    return found


def test_imports_go_down_only():
    def layer(name):
        return LAYERS.index(name.split(".")[1]) if "." in name else -1

    pairs = [(name, target) for name, targets in imports().items() for target in targets]
    assert len(pairs) > 200 and [(a, b) for a, b in pairs if layer(b) > layer(a)] == []


def test_there_is_no_cycle():
    assert list(graphlib.TopologicalSorter(imports()).static_order())  # which raises on one
