"""A neighbourhood's rating estimates in a batch, and the terms behind them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.neighbors import Estimator
from .._core.parallel import Workers
from .._core.rows import Rows, stack
from .._measures.rows import Storage

QUERY_COST = 30  # of a query that has no candidates


class Voting(NamedTuple):
    """How neighbours vote on an estimate. It may change between predictions without a new fit."""

    k: int
    min_k: int
    damping: float


class Estimates(NamedTuple):
    """Each by query and setting."""

    est: np.ndarray  # unclipped
    actual_k: np.ndarray
    sum_sim: np.ndarray


class Terms(NamedTuple):
    """What the scores of some (user, item) pairs are made of: an offset and contributions."""

    offsets: np.ndarray
    contributions: Rows  # a row for each pair, and a column for each neighbour
    similarities: np.ndarray  # for each entry of `contributions`
    ratings: np.ndarray
    names: np.ndarray | None = None  # of each entry's term, in a score that has several

    def _at(self, entries: np.ndarray, contributions: Rows) -> "Terms":
        names = None if self.names is None else self.names[entries]
        return Terms(
            self.offsets, contributions, self.similarities[entries], self.ratings[entries], names
        )

    def where(self, keep: np.ndarray) -> "Terms":
        return self._at(keep, self.contributions.where(keep))

    def by_descending(self, keys: np.ndarray) -> "Terms":
        order = np.lexsort((-keys, self.contributions.owners()))
        return self._at(order, self.contributions.reordered(order))

    def largest(self, n: int) -> "Terms":
        """Return each pair's n largest contributions, largest first."""
        return self.by_descending(self.contributions.values).where(self.contributions.places() < n)

    @classmethod
    def stacked(cls, parts: Sequence["Terms"]) -> "Terms":
        offsets, rows, similarities, ratings, names = zip(*parts, strict=True)
        per_entry = np.concatenate(similarities), np.concatenate(ratings)
        return cls(
            np.concatenate(offsets),
            stack(rows),
            *per_entry,
            None if names[0] is None else np.concatenate(names),
        )


@dataclass(frozen=True, eq=False)
class Predictor:
    """Rating estimates and their terms, from similarities and an estimate formula."""

    storage: Storage
    estimator: Estimator
    user_based: bool
    first_user: int = 0  # new users are numbered from here in the storage and the estimator

    def _xs_and_ys(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        users = users + self.first_user if self.first_user else users
        xs, ys = (users, items) if self.user_based else (items, users)
        return np.ascontiguousarray(xs, np.intc), np.ascontiguousarray(ys, np.intc)

    def estimates(
        self,
        users: np.ndarray,
        items: np.ndarray,
        votings: Sequence[Voting],
        workers: Workers,
        wanted: np.ndarray | None = None,
    ) -> Estimates:
        """One selection of neighbours serves all settings. Queries not `wanted` get zeros."""
        storage, (xs, ys) = self.storage, self._xs_and_ys(users, items)
        # An x's queries share its row, and its stay in the cache. 16 bits get a radix sort.
        order = np.argsort(xs.astype(np.uint16) if storage.shape[0] < 2**16 else xs, kind="stable")
        order = order if wanted is None else order[wanted[order]]
        xs, ys = xs[order], ys[order]
        starts = self.estimator.yr.indptr
        costs = QUERY_COST + (starts[ys + 1] - starts[ys]) * storage._finish_cost
        opens_row = np.diff(xs, prepend=-1) != 0
        costs[opens_row] += storage._opening_costs(xs[opens_row])

        by_k = sorted(range(len(votings)), key=votings.__getitem__)
        ks, min_ks, dampings = zip(*(votings[place] for place in by_k), strict=True)
        arrays = np.array(ks, np.int64), np.array(min_ks, np.int64), np.array(dampings, float)
        shape = len(users), len(votings)
        found = Estimates(np.zeros(shape), np.zeros(shape, np.intc), np.zeros(shape))

        def work(first: int, stop: int) -> None:
            band = slice(first, stop)
            parts = storage._read(self.estimator.many, xs[band], ys[band], *arrays)
            for whole, part in zip(found, parts, strict=True):
                whole[order[band]] = part

        workers.run(work, costs, "Estimates")
        if by_k == sorted(by_k):
            return found
        return Estimates(*(whole[:, np.argsort(by_k)] for whole in found))

    def terms(self, users: np.ndarray, items: np.ndarray, voting: Voting) -> Terms:
        """Most similar first. A pair with too few neighbours has none."""
        xs, ys = self._xs_and_ys(users, items)
        yr, order = self.estimator.yr, np.argsort(xs, kind="stable")
        offsets, counts, places, sims, shares = self.storage._read(
            self.estimator.terms, xs[order], ys[order], voting.k, voting.damping
        )
        # Back into the order given, with each term's place as the value that travels along.
        back = np.argsort(order)
        indptr = np.concatenate([[0], np.cumsum(counts)])
        rows = Rows(indptr, yr.indices[places], np.arange(len(places)), yr.n_columns).take(back)
        entries = rows.values.astype(np.intp)
        terms = Terms(
            offsets[back],
            rows.with_values(shares[entries]),
            sims[entries],
            yr.values[places[entries]],
        )
        return terms.where(rows.spread(rows.counts >= voting.min_k))
