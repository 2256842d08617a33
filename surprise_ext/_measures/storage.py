"""`algo.sim` where no matrix is held. Pickles name this module, so it must stay."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .._core import checks
from .._core.neighbors import Source
from .._core.parallel import Workers
from .._core.rows import Rows
from .._data.saved_ratings import ratings_from_plain, ratings_to_plain
from .features import named_rows
from .formula import Formula
from .formula_rows import FormulaRows
from .measure import Profiles
from .options import Options, parse_sim_options
from .rows import KernelRows, Storage, empty_dense


class OnDemandSimilarities(Storage):
    """A similarity matrix whose entries are computed when they are read.

    It supports `sim[i, j]`, `sim[i]`, `sim.shape` and `np.asarray(sim)`, with the bits of the
    dense matrix. Its memory follows the number of ratings.
    """

    ndim = 2
    dtype = np.dtype(np.float64)

    def __init__(self, profiles: Profiles, options: Options) -> None:
        self._profiles, self._options = profiles, options
        self._rows: Storage = (
            FormulaRows(profiles, options)
            if isinstance(options.name, Formula)
            else named_rows(profiles, options)
        )
        super().__init__(profiles.xr.n_rows, self._rows._new_source)
        self._finish_cost = self._rows._finish_cost

    def _for_nearest(self, k: int) -> Storage:
        return self._rows._for_nearest(k)

    def _opening_costs(self, xs: np.ndarray) -> np.ndarray:
        return self._rows._opening_costs(xs)

    def _row_costs(self, xs: np.ndarray) -> np.ndarray:
        return self._rows._row_costs(xs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("On-demand similarities have no array to share; allow a copy.")
        return np.asarray(self._rows._fill(empty_dense(len(self)), Workers()), dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        i, *columns = key if isinstance(key, tuple) else (key,)
        if not isinstance(i, int | np.integer):
            raise TypeError(
                f"On-demand similarities are read one row at a time, so {checks.shown(i)} cannot "
                "pick rows. Use sim[i], sim[i, j], or np.asarray(sim) for the whole matrix."
            )
        if len(columns) == 1 and isinstance(columns[0], int | np.integer):
            return self._read(Source.entry, self._inner_id(i), self._inner_id(columns[0]))
        return self._read(Source.row, self._inner_id(i))[tuple(columns)]

    def _inner_id(self, index: Any) -> int:
        if not -len(self) <= index < len(self):
            raise IndexError(f"Index {index} is out of range for {len(self)} rows and columns.")
        return operator.index(index) % len(self)

    def __repr__(self) -> str:
        return f"<{self._options.label} similarities, {len(self):,} x {len(self):,}, on demand>"

    def _to_plain(self) -> dict[str, Any]:
        """Arrays and built-in values from which `from_plain` makes the same similarities."""
        profiles, plain = self._profiles, self._options.to_plain()
        if profiles.sources and type(self._rows) is not KernelRows:
            plain["_ratings"] = ratings_to_plain(profiles.sources[0])  # for its ids and times
        return plain | {
            "xr": profiles.xr.arguments(),
            "scale": profiles.scale,
            "baselines": profiles.baselines,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return from_plain, (self._to_plain(),)


def from_plain(plain: dict[str, Any]) -> OnDemandSimilarities:
    """Pickles refer to this function by its module and name."""
    xr = Rows(*plain["xr"])
    sources = (ratings_from_plain(plain["_ratings"]),) if "_ratings" in plain else ()
    profiles = Profiles(xr, xr, plain["scale"], plain["baselines"], sources, plain["user_based"])
    return OnDemandSimilarities(profiles, parse_sim_options(plain))
