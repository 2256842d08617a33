"""A digest of a value's pickle, with the user's code in it, that is the same in every process."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import cloudpickle

from .._measures.formula import Formula
from ._sources import digest_file, find_own_modules

# What Python notes in a class for itself, in part only once the class is used.
BOOKKEEPING = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"}
BOOKKEEPING |= {"__annotate_func__", "__annotations_cache__"}  # from Python 3.14


def digest(value: Any) -> str:
    """Return a text that changes with the value, its code, and the values and files it names."""
    with _own_modules_by_value():
        return _digest_pickle(value)


def _digest_pickle(value: Any) -> str:
    hasher = hashlib.sha256()
    _SteadyPickler(SimpleNamespace(write=hasher.update), protocol=4).dump(value)
    return hasher.hexdigest()


@contextmanager
def _own_modules_by_value() -> Iterator[None]:
    """A module's text does not show what the script has set in it, as in `helper.WEIGHT = 2`."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in find_own_modules().items()
        if name == module.__name__ and name not in registered
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


class _SteadyPickler(cloudpickle.Pickler):
    """It leaves out what differs between processes by chance. Its pickles are never loaded."""

    def persistent_id(self, value: Any) -> bytes | None:
        """Stand in for a set, whose order is random, and for a text, which may name a file."""
        if type(value) in (set, frozenset):
            return f"set {sorted(map(_digest_pickle, value))}".encode()
        if type(value) is str or isinstance(value, os.PathLike):
            return ascii((type(value).__name__, str(value), _digest_named_file(value))).encode()
        if type(value) is dict and _is_folder(value.get("features")):
            # No other folder is read, since a text such as "." or "/" seldom means one.
            files = sorted(Path(value["features"]).expanduser().rglob("*"))
            return f"features {_digest_pickle((list(value.items()), files))}".encode()
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # where it stands in its file is of no account
            return self.dispatch_table[CodeType](value.replace(co_filename="", co_firstlineno=1))
        if isinstance(value, Formula):
            return _stand_in("formula", (value.function, value.symmetric))
        reduced = super().reducer_override(value)
        if isinstance(value, type):
            if reduced is NotImplemented or value.__module__ == "builtins":
                return reduced  # a class of Python or of a library, which goes by name
            # cloudpickle would add a random id.
            members = {name: one for name, one in vars(value).items() if name not in BOOKKEEPING}
            return _stand_in(value.__qualname__, (type(value), value.__bases__, members))
        if callable(value) and not isinstance(value, FunctionType):
            # Such as the result of functools.cache, which would go by its name alone.
            attributes = getattr(value, "__dict__", {})
            if "__wrapped__" in attributes:
                return _stand_in(type(value).__qualname__, attributes)
        return reduced


def _stand_in(name: str, parts: Any) -> tuple[Any, ...]:
    """Return a reduction with the parts as its state, where they may refer to their whole."""
    return str, (name,), parts


def _is_folder(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and os.path.isdir(os.path.expanduser(value))


def _digest_named_file(name: Any) -> str | None:
    """Each function of a script names the script, which is left out so that it may grow."""
    path = os.path.expanduser(name) if "\0" not in str(name) else ""
    if not os.path.isfile(path) or path == getattr(sys.modules["__main__"], "__file__", None):
        return None
    return digest_file(path)
