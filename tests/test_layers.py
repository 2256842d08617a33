"""Imports go down only, and form no cycle: relative or absolute, in Python or in Cython."""

import ast
import graphlib
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1] / "surprise_ext"  # an installed package has no Cython sources
LAYERS = """_startup _core _migrations _kernels _data datasets _measures similarities _neighbors
    _model _judging knns classic model_selection auto ridge blend evaluation _nightly
    accuracy builtin_datasets dataset dump reader trainset utils prediction_algorithms
    cli __main__""".split()  # noqa: SIM905
CYTHON_IMPORT = re.compile(r"^\s*(from \S+ c?import (\([^)]*\)|.*)|c?import .*)", re.MULTILINE)


def imported_by(source, package, is_cython=False):
    """The modules of ours that a source names, and the members that it takes from them."""
    if is_cython:
        lines = (match[1].replace("cimport", "import") for match in CYTHON_IMPORT.finditer(source))
        source = "\n".join(lines)
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names |= {f"{module}.{alias.name}" for alias in node.names}
    return {name for name in names if name.startswith("surprise_ext.")}


def imports():
    """The modules that each module imports."""
    paths = [path for end in ("py", "pyx", "pxd", "pxi") for path in ROOT.rglob(f"*.{end}")]
    dotted = {path: ".".join(path.relative_to(ROOT.parent).with_suffix("").parts) for path in paths}
    found = {name.removesuffix(".__init__"): set() for name in dotted.values()}
    for path, name in dotted.items():
        source, package = path.read_text("utf-8"), name.rpartition(".")[0]
        for target in imported_by(source, package, is_cython=path.suffix != ".py"):
            module = target if target in found else target.rpartition(".")[0]
            found[name.removesuffix(".__init__")].add(module)
    del found["surprise_ext"]
    return found


@pytest.mark.parametrize(
    ("source", "is_cython"),
    [
        ("from ..cli import main", False),
        ("def later():\n    import surprise_ext.cli.main", False),
        ("from surprise_ext.cli import main", False),
        ("cdef int n\nfrom surprise_ext.cli cimport (\n    main\n)", True),
    ],
)
def test_every_form_of_import_is_seen(source, is_cython):
    assert imported_by(source, "surprise_ext._core", is_cython) == {"surprise_ext.cli.main"}


def test_imports_go_down_only():
    def layer(name):
        return LAYERS.index(name.split(".")[1]) if "." in name else -1

    pairs = [(name, target) for name, targets in imports().items() for target in targets]
    assert ("surprise_ext._kernels.kernels", "surprise_ext._core.rows") in pairs
    assert [(name, target) for name, target in pairs if layer(target) > layer(name)] == []


def test_there_is_no_cycle():
    assert list(graphlib.TopologicalSorter(imports()).static_order())  # which raises on one
