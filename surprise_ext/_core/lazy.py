"""pandas, pyarrow and scipy.sparse, imported when first used. A small script may need none."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["is_frame", "is_sparse", "pa", "pc", "pd", "sparse"]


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
    import pyarrow as pa
    import pyarrow.compute as pc
    from scipy import sparse
else:
    pd, sparse = _LazyModule("pandas"), _LazyModule("scipy.sparse")
    pa, pc = _LazyModule("pyarrow"), _LazyModule("pyarrow.compute")


def is_frame(value: Any) -> bool:
    return "pandas" in sys.modules and isinstance(value, pd.DataFrame)


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sparse.issparse(value)
