"""The two ways to hold similarities. Both lend out Sources, through which they are read."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array, issparse

from .._core.memory import empty_matrix
from .._core.neighbors import CallbackSource, MatrixSource, Source
from .._core.parallel import Workers
from .._core.rows import Rows
from ..similarities import PairLoop
from .options import Options, parse_sim_options
from .profiles import Profiles

Result = TypeVar("Result")


class Storage:
    """Keeps a Source for each thread that reads at once. A Source can be large, so it is reused."""

    _finish_cost = 1.0  # the work it takes to read one entry of an open row

    def __init__(self, n_x: int, new_source: Callable[[], Source]) -> None:
        self.shape = (n_x, n_x)
        self._new_source = new_source
        self._idle: list[Source] = []

    def _read(self, reader: Callable[..., Result], *args: Any) -> Result:
        """`reader(source, *args)`, with a source that no other thread is using."""
        try:
            source = self._idle.pop()
        except IndexError:
            source = self._new_source()
        try:
            return reader(source, *args)
        finally:
            self._idle.append(source)

    def _rows(self, first: int, stop: int) -> np.ndarray:
        return np.array([self._read(Source.row, x) for x in range(first, stop)])

    def _opening_costs(self) -> np.ndarray:
        """For each x, the work it takes before any of its row can be read."""
        return np.zeros(self.shape[0])

    def _row_costs(self) -> np.ndarray:
        """For each x, the work it takes to read all of its non-zero similarities."""
        return np.full(self.shape[0], float(self.shape[0]))


def empty_dense(n_x: int) -> np.ndarray:
    way_out = "Use sim_options={'storage': 'on_demand'}, which predicts the same without one."
    return empty_matrix(n_x, n_x, "A dense similarity matrix", way_out)


def storage_of(sim: Any, n_x: int) -> Storage:
    """Whatever stands in `algo.sim`, as a Storage. Nothing is copied."""
    if np.shape(sim) != (n_x, n_x):
        raise ValueError(
            f"The similarity matrix has shape {np.shape(sim)}, but this model needs "
            f"{(n_x, n_x)}, indexed by inner ids."
        )
    if isinstance(sim, Storage):
        return sim
    if issparse(sim):
        rows = csr_array(sim)  # type: ignore[call-overload]
        return Storage(n_x, lambda: CallbackSource(lambda x: rows[[x], :].toarray(), n_x))
    matrix = np.asarray(sim)
    if matrix.dtype == np.float64 and matrix.flags.c_contiguous:
        return Storage(n_x, lambda: MatrixSource(matrix))
    return Storage(n_x, lambda: CallbackSource(matrix.__getitem__, n_x))


class OnDemandSimilarities(Storage):
    """A similarity matrix whose entries are computed when they are read.

    It supports `sim[i, j]`, `sim[i]`, `sim.shape` and `np.asarray(sim)`, with the bits of the
    dense matrix. Its memory follows the number of ratings.
    """

    ndim = 2
    dtype = np.dtype(np.float64)

    def __init__(self, profiles: Profiles, options: Options) -> None:
        measure = options.measure
        # A copy, so that the statistics that the measure caches on it are freed again.
        kernel = measure.kernel(
            replace(profiles), **{key: getattr(options, key) for key in measure.options}
        )
        min_support = max(options.min_support, measure.zero_below)
        super().__init__(
            profiles.xr.n_rows,
            lambda: PairLoop(kernel, min_support, options.shrinkage, options.significance),
        )
        self._profiles, self._options = profiles, options
        self._co_ratings = kernel.co_ratings
        self._needs_overlap = min_support > 0 or options.discounts_small_overlaps
        self._add_cost, self._finish_cost = kernel.add_cost, kernel.finish_cost

    def _opening_costs(self) -> np.ndarray:
        return self._co_ratings * self._add_cost

    def _row_costs(self) -> np.ndarray:
        finished = self._co_ratings if self._needs_overlap else self.shape[0]
        return self._opening_costs() + np.minimum(finished, self.shape[0]) * self._finish_cost

    def _fill(self, matrix: np.ndarray, workers: Workers) -> np.ndarray:
        n_x = self.shape[0]
        upper_share = np.linspace(1, 0, n_x)
        costs = (self._opening_costs() + n_x * self._finish_cost) * upper_share
        workers.run(lambda *band: self._read(PairLoop.fill, matrix, *band), costs, "Similarities")
        return matrix

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("On-demand similarities have no array to share; allow a copy.")
        return np.asarray(self._fill(empty_dense(len(self)), Workers()), dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        i, *rest = key if isinstance(key, tuple) else (key,)
        if not isinstance(i, int | np.integer):
            raise TypeError(
                f"On-demand similarities are read one row at a time, so {i!r} cannot pick rows. "
                "Use sim[i], sim[i, j], or np.asarray(sim) for the whole matrix."
            )
        if len(rest) == 1 and isinstance(rest[0], int | np.integer):
            return self._read(Source.entry, self._inner_id(i), self._inner_id(rest[0]))
        return self._read(Source.row, self._inner_id(i))[tuple(rest)]

    def _inner_id(self, index: Any) -> int:
        if not -len(self) <= index < len(self):
            raise IndexError(f"Index {index} is out of range for {len(self)} rows and columns.")
        return operator.index(index) % len(self)

    def __repr__(self) -> str:
        return f"<{self._options.name} similarities, {len(self):,} x {len(self):,}, on demand>"

    def _to_plain(self) -> dict[str, Any]:
        """Arrays and built-in values from which `from_plain` makes the same similarities."""
        p = self._profiles
        options = asdict(self._options)
        return {"xr": p.xr.arguments(), "scale": p.scale, "baselines": p.baselines, **options}

    def __reduce__(self) -> tuple[Any, ...]:
        return from_plain, (self._to_plain(),)


def from_plain(plain: dict[str, Any]) -> OnDemandSimilarities:
    """Pickles refer to this function by its module and name."""
    xr = Rows(*plain["xr"])
    profiles = Profiles(xr, xr, plain["scale"], plain["baselines"])
    return OnDemandSimilarities(profiles, parse_sim_options(plain))
