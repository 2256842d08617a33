"""KNNRidge's learned links: a ridge regression of each item on its neighbours.

W regresses who has an item on what else they have, and O each event on the events before it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np

from .._core import memory
from .._core.lazy import cached_property
from .._core.neighbors import Lists, Products
from .._core.parallel import Processes, Workers, job_bands, one_blas_thread, steps
from .._core.rows import Rows, joined_rows, stack
from .._data.ratings import Ratings
from .._kernels.regression import Regressions
from .._kernels.similarities import Dot, WeightedCount
from .._measures.rows import KernelRows, nearest_rows
from ._activity import Activity
from ._inverse import invert_in_place
from ._links import Links
from ._vectors import factors

LARGEST_TABLE = 4096  # items among which G is held whole; 128 MiB
BITS_FROM = 2**22  # ratings; with fewer, reading a popular item's users is as quick
MOST_BANDS = 512  # each sets up arrays as long as the users and the items
BYTES_PER_WEIGHT = 48  # at the peak, with the copies that are sorted and scaled
EVENTS_BETWEEN = 10  # with this many between two events, the earlier says nothing of the later
EARLIER_HALF_LIFE = 2  # events between the two; that of an earlier event's weight in S
MOST_EARLIER = 64  # events in a row of S, so that a big basket does not cost its square
ORDER_NEIGHBORS = 100  # for k=None
ORDER_PENALTY = 50, 0.5  # reg and reg_scale of O
SEQUENCE_LINKS = 300  # the strongest from each item, which `next` and `two_steps` keep
FLOW_RANK = 128  # singular vectors in `flow`
PRIOR_FOLLOWERS = 10  # so that an item that was rarely followed says little
BACKWARDS = 0.5  # in the factors, what came before counts this much


def require_memory(n_items: int, k: int | None, workers: Workers) -> None:
    width = n_items if k is None else min(k, n_items)
    memory.require(
        BYTES_PER_WEIGHT * n_items * width + (0 if k is None else 8 * workers.n_threads * width**2),
        f"KNNRidge with k={k} on {n_items:,} items",
        "Give a smaller k, such as 100, which is usually as good.",
    )


class Gram:
    """G = X' diag(weights) X, which is never built whole, and the regressions on its columns.

    What does not depend on the penalties is kept, so that a search can try several.
    """

    def __init__(
        self,
        columns: Rows,
        weights: np.ndarray,
        k: int | None,
        targets: Rows | None = None,
        items: np.ndarray | None = None,
    ) -> None:
        """`columns` is X', with an ascending row for each item. `items` are those to solve for.

        Without `targets`, X is ones and each item's own column is its target.
        """
        self.columns, self.weights, self.k, self.targets = columns, weights, k, targets
        self.items = np.arange(columns.n_rows) if items is None else items
        if targets is None:
            self.diagonal = columns.sums_by_column(weights)
        else:
            self.diagonal = columns.sums(weights[columns.indices] * columns.values**2)
        self._neighbors: Rows | None = None
        self._table: np.ndarray | None = None

    @classmethod
    def of_users(cls, liked: Ratings, activity: float, k: int | None) -> Gram:
        """Return the regressions behind W. A user weighs n_u^-activity, scaled to mean 1."""
        counts = liked.user_counts
        weights = np.maximum(counts, 1.0) ** -activity
        return cls(liked.by_item, weights / weights[counts > 0].mean(), k)

    @classmethod
    def of_visits(cls, timeline: Rows, n_later: np.ndarray, k: int | None) -> Gram:
        """Return the regressions behind O.

        The events of one visit have the same row of S, so a visit is one row that weighs as much
        as it has events.
        """
        ends = timeline.spread(timeline.indptr[1:]) - n_later  # of each event's visit
        starts = np.flatnonzero(np.diff(ends, prepend=-1))
        sizes, n_items = ends[starts] - starts, timeline.n_columns
        # The first event that has fewer than EVENTS_BETWEEN between its own visit and this one.
        first = np.searchsorted(ends, starts - EVENTS_BETWEEN, "right")
        own_first = timeline.spread(timeline.indptr[:-1])[starts]
        first = np.maximum(first, np.maximum(own_first, starts - MOST_EARLIER))
        indptr = np.concatenate([[0], np.cumsum(starts - first)])
        earlier = np.arange(indptr[-1]) + np.repeat(first - indptr[:-1], starts - first)
        between = np.repeat(starts, starts - first) - ends[earlier]
        weights = 0.5 ** (between / EARLIER_HALF_LIFE)
        inputs = Rows(indptr, timeline.indices[earlier], weights, n_items, False).transpose()
        taken = Rows(np.append(starts, len(ends)), timeline.indices, np.ones(len(ends)), n_items)
        return cls(
            inputs.summed(), sizes.astype(np.float64), k or ORDER_NEIGHBORS, taken.transpose()
        )

    def solve(self, reg: float, reg_scale: float, workers: Workers) -> Rows:
        """Row j holds W_ij for j's neighbours i. Without k, all are neighbours, and row i does."""
        # An item that nobody has is in no regression, and must not make one singular.
        diagonal = np.where(self.diagonal, (1 + reg_scale) * self.diagonal + reg, 1)
        with one_blas_thread:
            solve = self._by_inverse if self.k is None else self._by_regressions
            weights = solve(diagonal, workers)
        if not np.isfinite(weights.values).all():
            raise ValueError(
                f"With reg={reg:g} and reg_scale={reg_scale:g} there is no single solution, as "
                "some items are copies of others. Raise either."
            )
        return weights

    def solve_in_jobs(self, reg: float, reg_scale: float, n_jobs: int | None, show: bool) -> Rows:
        """`solve` as joblib tasks, which carry the ratings as arrays and nothing else."""
        bands = job_bands(self.columns.counts[self.items] * 100.0 + (self.k or 0) ** 2, n_jobs)
        arrays = self.columns, self.weights, self.k, self.targets
        tasks = (
            joblib.delayed(_solve)(arrays, self.items[first:stop], reg, reg_scale)
            for first, stop in bands
        )
        return stack(list(Processes(n_jobs, "Regressions", show).run(tasks, len(bands))))

    def _counted(self, columns: Rows, divisors: np.ndarray | None = None) -> KernelRows:
        """Return the rows of G among these columns of ones, each entry over its column's
        divisor."""
        ones = np.ones(columns.n_rows)
        return KernelRows(
            WeightedCount(columns, self.weights, ones, ones if divisors is None else divisors)
        )

    def _find_neighbors(self, k: int, workers: Workers) -> Rows:
        """Return each item's (neighbour i, right-hand side), by the largest side over sqrt(g_i)."""
        roots, n_items = np.sqrt(self.diagonal), self.columns.n_rows
        if (targets := self.targets) is None:
            best = nearest_rows(self._counted(self.columns, roots), self.items, k, workers)
            return best.with_values(best.values * roots[best.indices])
        inputs = self.columns.with_values(
            self.columns.values / self.columns.spread(roots)
        ).transpose()

        def work(first: int, stop: int) -> Rows:
            items = self.items[first:stop]
            itself = Rows(np.arange(len(items) + 1), items, np.zeros(len(items)), n_items)
            return Products(targets.take(items), inputs).best(
                Lists(len(items), n_items, k, barred=itself)
            )

        best = stack(
            workers.run(
                work, 2 * targets.sums_by_column(inputs.counts)[self.items] + k, "Neighbours"
            )
        )
        return best.with_values(best.values * roots[best.indices])

    @cached_property
    def _popular(self) -> np.ndarray:
        """The items of the table. Its memory follows the ratings."""
        size = min(LARGEST_TABLE, 4 * math.isqrt(len(self.columns.values)))
        if self.columns.n_rows <= min(LARGEST_TABLE, 2 * size):
            size = self.columns.n_rows  # with no item left out, no regression reads lists of users
        order = np.argsort(-self.columns.counts, kind="stable")
        return np.arange(len(order)) if self.k is None else order[:size]

    @cached_property
    def _user_bits(self) -> np.ndarray:
        """A bit for each user, for the items of which that is smaller than the list of their
        users."""
        columns, n_users = self.columns, self.columns.n_columns
        is_worth_it = self.targets is None and len(columns.values) >= BITS_FROM
        items = self._popular[(32 * columns.counts[self._popular] > n_users) & is_worth_it]
        bits = np.empty((len(items), (n_users + 7) // 8), np.uint8)
        for row, item in zip(bits, items, strict=True):
            flags = np.zeros(n_users, bool)
            flags[columns.band(item, item + 1).indices] = True
            row[:] = np.packbits(flags, bitorder="little")
        return bits

    def _among_popular(self, workers: Workers) -> np.ndarray:
        """Return G among the items of the table. Its diagonal is not used."""
        table, columns = np.empty((len(self._popular),) * 2), self.columns.take(self._popular)
        if self.targets is None:
            return self._counted(columns)._fill(table, workers)
        weighted = columns.with_values(columns.values * np.sqrt(self.weights)[columns.indices])
        return KernelRows(Dot(weighted))._fill(table, workers)

    def _by_regressions(self, diagonal: np.ndarray, workers: Workers) -> Rows:
        """Return the weights, from one small regression for each item."""
        assert self.k is not None
        if self._neighbors is None or self._table is None:
            self._neighbors, self._table = (
                self._find_neighbors(self.k, workers),
                self._among_popular(workers),
            )
        neighbors, table, n = self._neighbors, self._table, len(self.items)
        slots = np.full(self.columns.n_rows, -1, np.intc)
        slots[self._popular], bits = np.arange(len(self._popular)), self._user_bits

        def work(first: int, stop: int) -> np.ndarray:
            regressions = Regressions(
                self.columns, self.weights, table, slots, bits, self.targets is not None
            )
            return regressions.solve(neighbors.band(first, stop), diagonal)

        size = max(1, n // MOST_BANDS, min(128, 2**28 // self.k**3))
        return neighbors.with_values(
            np.concatenate(workers.run_bands(work, steps(n, size), "Regressions"))
        )

    def _by_inverse(self, diagonal: np.ndarray, workers: Workers) -> Rows:
        """With every other item as a neighbour, W_ij = -P_ij / P_jj for the inverse P (EASE)."""
        matrix, n = self._among_popular(workers), len(diagonal)
        np.fill_diagonal(matrix, diagonal)
        invert_in_place(matrix, workers)
        matrix /= -matrix.diagonal()
        np.fill_diagonal(matrix, 0)
        columns = np.tile(np.arange(n, dtype=np.intc), n)
        return Rows(np.arange(n + 1) * n, columns, matrix.ravel(), n, copy=False)


def _solve(arrays: Any, items: np.ndarray, reg: float, reg_scale: float) -> Rows:
    columns, weights, k, targets = arrays
    return Gram(columns, weights, k, targets, items).solve(reg, reg_scale, Workers())


@dataclass(frozen=True)
class Learner:
    """Where a fit's regressions run: on this process's threads, or on joblib's workers."""

    k: int | None
    seed: int
    workers: Workers
    is_remote: bool = False
    n_jobs: int | None = None

    def solved(self, gram: Gram, reg: float, reg_scale: float) -> Rows:
        """Return the links, with an ascending row for each item i."""
        if gram.k is None:
            return gram.solve(reg, reg_scale, self.workers)
        if self.is_remote:
            return gram.solve_in_jobs(reg, reg_scale, self.n_jobs, self.workers.verbose).transpose()
        return gram.solve(reg, reg_scale, self.workers).transpose()

    def following(self, activity: Activity) -> Rows:
        """Return O."""
        return self.solved(Gram.of_visits(*activity.timeline, self.k), *ORDER_PENALTY)

    def with_sequences(self, links: Links, activity: Activity) -> Links:
        """Return the links with all those that curves read of the order of events."""
        following = links.following or self.following(activity)
        visits = Gram.of_visits(*activity.timeline, self.k)
        assert visits.targets is not None
        counts = self._largest(visits.columns, visits.targets.transpose())
        totals = counts.sums(counts.values) + PRIOR_FOLLOWERS
        both_ways = joined_rows(following, following.transpose()).summed()
        back = counts.with_values(BACKWARDS * counts.values).transpose()
        return links._replace(
            following=following,
            next=counts.with_values(counts.values / counts.spread(totals)),
            two_steps=self._largest(both_ways, both_ways),
            flow=factors(joined_rows(counts, back).summed(), FLOW_RANK, self.seed, self.workers),
        )

    def _largest(self, left: Rows, right: Rows) -> Rows:
        """Return the largest entries in each row of a product. Rows are ascending."""

        def work(first: int, stop: int) -> Rows:
            lists = Lists(stop - first, right.n_columns, SEQUENCE_LINKS)
            return Products(left.band(first, stop), right).best(lists)

        costs = left.sums_by_column(right.counts) + SEQUENCE_LINKS
        return stack(self.workers.run(work, costs, "Sequences")).sorted()
