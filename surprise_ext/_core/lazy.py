"""What is made when it is first used: the large libraries, and cached attributes."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = [
    "cached_property",
    "fill_cache",
    "is_cached",
    "is_frame",
    "is_sparse",
    "pa",
    "pc",
    "pd",
    "sparse",
]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # tools that inspect our modules ask for these
            raise AttributeError(attribute)
        value = vars(self)[attribute] = getattr(import_module(self._name), attribute)
        return value


class _CachedProperty:
    """Before Python 3.12, that of functools has one lock for all instances. A list from one model
    would then wait for the update of another."""

    def __init__(self, compute: Any) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(self.compute.__name__, self.compute(instance))


if TYPE_CHECKING:
    from functools import cached_property

    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc
    from scipy import sparse
else:
    cached_property = _CachedProperty
    pd, sparse = _LazyModule("pandas"), _LazyModule("scipy.sparse")
    pa, pc = _LazyModule("pyarrow"), _LazyModule("pyarrow.compute")


def is_cached(instance: object, name: str) -> bool:
    """Return whether a cached property has been computed."""
    return name in vars(instance)


def fill_cache(instance: object, name: str, value: Any) -> None:
    """Give a new object's cached property the value that it would compute, to save that work."""
    vars(instance)[name] = value


def is_frame(value: Any) -> bool:
    return "pandas" in sys.modules and isinstance(value, pd.DataFrame)


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sparse.issparse(value)
