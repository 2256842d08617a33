"""Who is close to whom: `get_neighbors`, `neighbor_graph` and `similar`."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .._core import checks
from .._core.neighbors import Source, nearest
from .._core.parallel import job_count
from .._core.rows import Rows
from .batch import nearest_rows, nearest_rows_in_jobs
from .fitting import Fitting


class Neighborhood(Fitting):
    """Each x's most similar others in the whole trainset."""

    def get_neighbors(self, iid: int, k: int) -> list[int]:
        """As in Surprise: inner ids, and always k of them, however unlike."""
        order = np.argsort(-self._storage._read(Source.row, iid), kind="stable")
        return order[order != iid][: checks.whole_number("k", k, 0)].tolist()

    def neighbor_graph(self, k: int, n_jobs: int | None = None) -> csr_array:
        """Each x's k most similar others, as an n_x by n_x sparse array indexed by inner id.

        Only positive similarities count, and ties go to the smaller inner id. The rows are
        computed on this process's threads or, with `n_jobs`, on joblib's workers.
        """
        storage, k = self._storage, checks.whole_number("k", k, 1)
        if n_jobs is None or job_count(n_jobs) == 1:
            rows = nearest_rows(storage, 0, storage.shape[0], k, self._workers())
        else:
            rows = nearest_rows_in_jobs(storage, k, n_jobs, self.verbose)
        if k == self._settings()[0]:
            self._graph = k, rows.arguments()
            self.__dict__.pop("_graph_rows", None)
        # 32-bit indices where they do, since much of SciPy and scikit-learn takes no others.
        indptr: np.ndarray = rows.indptr.astype(np.intc if len(rows.values) < 2**31 else np.int64)
        graph = csr_array((rows.values, rows.indices, indptr), shape=storage.shape, copy=True)
        graph.sort_indices()
        return graph

    def _scoring_graph(self) -> Rows:
        """The graph for the current k, built on first use; transposed if item-based."""
        k = self._settings()[0]
        if self._graph is None or self._graph[0] != k:
            self.neighbor_graph(k)
        return self._graph_rows

    @cached_property
    def _graph_rows(self) -> Rows:
        assert self._graph is not None
        rows = Rows(*self._graph[1])
        return rows if self._user_based else rows.transpose()

    def similar(self, raw_id: Hashable, n: int = 10) -> pd.DataFrame:
        """The n users (items, if item-based) most similar to this one, by raw id.

        Columns: id, similarity, and support, the number of co-ratings. Only positive
        similarities are listed.
        """
        view = self._view
        ids, other = self.switch(view.users, view.items)
        way_out = f"This model compares {ids.kind}s; for {other.kind}s, change user_based."
        x = ids.inner(raw_id, way_out if raw_id in other.inner_of else "")
        best = self._storage._read(nearest, x, x + 1, checks.whole_number("n", n, 1))
        return pd.DataFrame(
            {
                "id": ids.raw[best.indices],
                "similarity": best.values,
                "support": self._support(x, best.indices),
            }
        )

    def _support(self, x: int, others: np.ndarray) -> np.ndarray:
        xr = self._view.ratings.xr(self._user_based)
        theirs = xr.take(others)
        return theirs.sums(np.isin(theirs.indices, xr.take([x]).indices).astype(np.int64))
