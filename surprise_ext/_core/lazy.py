"""pandas and scipy.sparse, imported when they are first used. A small script may need neither."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["is_frame", "is_sparse", "pd", "sparse"]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # tools that inspect our modules ask for these
            raise AttributeError(attribute)
        value = vars(self)[attribute] = getattr(import_module(self._name), attribute)
        return value


if TYPE_CHECKING:
    import pandas as pd
    from scipy import sparse
else:
    pd, sparse = _LazyModule("pandas"), _LazyModule("scipy.sparse")


def is_frame(value: Any) -> bool:
    return "pandas" in sys.modules and isinstance(value, pd.DataFrame)


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sparse.issparse(value)
