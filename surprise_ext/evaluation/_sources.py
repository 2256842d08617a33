"""The loaded modules that are not installed, and so may be edited between two studies."""

from __future__ import annotations

import hashlib
import inspect
import os
import sys
import sysconfig
import uuid
from functools import cache
from importlib import import_module
from importlib.machinery import all_suffixes
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from .. import __version__

PACKAGE_FOLDER = Path(__file__).parents[1]
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
SCRIPT_NAMES = {"__main__", "__mp_main__"}  # a script counts by what the algorithm takes from it
START_TIME_ERROR = 1  # seconds by which psutil may date the start of a process too early

# By the id of a module's spec: the spec, so that the id stays taken, and a name for that import.
_IMPORTS: dict[int, tuple[Any, str]] = {}


class Source(NamedTuple):
    """The code of one module."""

    path: str
    digest: str  # of the file's text
    # A file that was edited while this process ran may differ from the code that it has loaded.
    # Such a source equals only itself, until the module is loaded again.
    only_in_import: str | None = None


def find_own_modules() -> dict[str, ModuleType]:
    """Return the user's loaded modules by name, without the script."""
    modules = {}
    for name, module in sys.modules.copy().items():
        if name in SCRIPT_NAMES or not issubclass(type(module), ModuleType):
            continue
        path = inspect.getattr_static(module, "__file__", None)  # it wakes no lazy module
        if isinstance(path, str) and _is_the_users(path) and os.path.isfile(path):
            modules[name] = module
    return modules


def find_loaded_sources() -> set[Source]:
    """Return the code of the user's modules in this process."""
    started = import_module("psutil").Process().create_time() + START_TIME_ERROR
    sources = set()
    for module in find_own_modules().values():
        path = str(module.__file__)
        was_edited = os.path.getmtime(path) > started
        sources.add(Source(path, digest_file(path), _name_import(module) if was_edited else None))
    return sources


def is_on_disk(source: Source) -> bool:
    """Return whether an import would now give this code."""
    return os.path.isfile(source.path) and source == Source(source.path, digest_file(source.path))


@cache
def describe_this_package() -> tuple[str, ...]:
    """Return our version. A clone adds all its code, since which part is loaded varies."""
    if is_installed(PACKAGE_FOLDER):
        return (__version__,)
    suffixes = tuple(suffix for suffix in all_suffixes() if suffix != ".pyc")
    files = sorted(path for path in PACKAGE_FOLDER.rglob("*") if path.name.endswith(suffixes))
    return (__version__, *map(digest_file, files))


def digest_file(path: str | Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def is_installed(path: Path) -> bool:
    """Return whether it belongs to Python or to an installed library."""
    of_python = [Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix, "DLLs")]
    return not LIBRARY_FOLDERS.isdisjoint(path.parts) or any(map(path.is_relative_to, of_python))


@cache
def _is_the_users(path: str) -> bool:
    return not (is_installed(Path(path)) or Path(path).is_relative_to(PACKAGE_FOLDER))


def _name_import(module: ModuleType) -> str:
    spec = module.__spec__ or module  # a reload gives the module a new spec
    _, name = _IMPORTS.setdefault(id(spec), (spec, uuid.uuid4().hex))
    return name
