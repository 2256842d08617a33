"""The mean of a term over every rating of one x and every rating of another.

It is H T H', where a row of H holds the share of each distinct rating in one profile, and T is the
term on the distinct ratings. The products are sparse, so each sum is added in ascending order of
rating, and has the same bits in whatever block its pair stands.
"""

from __future__ import annotations

import numpy as np

from .._core import statistics
from .._core.lazy import sparse
from .._core.memory import require
from .._core.parallel import steps
from .._core.rows import Rows
from .measure import Profiles
from .side_data import Memo

MOST_LEVELS = 1000  # the term is evaluated on their square, for each block of pairs
PRODUCTS_AT_ONCE = 2**18
ROUND_THEM = "Round the ratings to fewer values, such as with frame.round({'rating': 1})."


def flat_places(rows: Rows) -> np.ndarray:
    """Return each entry's place in the flattened matrix of these rows."""
    return rows.spread(np.arange(rows.n_rows) * rows.n_columns) + rows.indices


class WholeProfiles:
    """The histograms of all xs. `levels` are the distinct ratings, in ascending order."""

    def __init__(self, profiles: Profiles) -> None:
        xr = profiles.xr
        codes, self.levels = profiles.coded()
        if len(self.levels) > MOST_LEVELS:
            raise ValueError(
                f"pair.mean_of_all takes at most {MOST_LEVELS:,} distinct ratings, but there are "
                f"{len(self.levels):,}. {ROUND_THEM}"
            )
        counts = statistics.histograms(xr, codes, len(self.levels))
        shares = counts.values / counts.spread(xr.counts)
        self._shares = sparse.csr_array(
            (shares, counts.indices, counts.indptr), (xr.n_rows, len(self.levels)), copy=True
        )
        self._means_by_level = Memo()

    def means(self, table: np.ndarray, first: int, pairs: Rows, is_mirrored: bool) -> np.ndarray:
        """Return each pair's mean of `table[level of i's rating, level of j's rating]`.

        The top row of `pairs` is that of x = first. A row is i and a column is j, or the other way
        round if `is_mirrored`.
        """
        by_level = self._means_by_level.get(table.tobytes(), None, lambda: self._by_level(table))
        parts = []
        for start, stop in steps(pairs.n_rows, max(1, PRODUCTS_AT_ONCE // pairs.n_columns)):
            xs, band = slice(first + start, first + stop), pairs.band(start, stop)
            if is_mirrored:
                with_everyone = self._shares[xs] @ by_level
            else:
                with_everyone = (self._shares @ by_level[:, xs]).T
            parts.append(with_everyone.take(flat_places(band)))
        return np.concatenate(parts)

    def _by_level(self, table: np.ndarray) -> np.ndarray:
        """Return, for each level b and each x, the mean of term(a, b) over the ratings a of x."""
        n_x, n_levels = self._shares.shape
        require(2 * 8 * n_x * n_levels, "The table of pair.mean_of_all", ROUND_THEM)
        return np.ascontiguousarray((self._shares @ table).T)
