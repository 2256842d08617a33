"""The table of metrics: how good estimates are, and how good lists are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import checks
from .._core.lazy import cached_property
from .._core.neighbors import Source
from .._core.parallel import Workers, thread_count
from .._core.rows import Rows
from .._data.ratings import Ratings
from .._kernels.similarities import BinaryCosine
from .._measures.rows import KernelRows
from .fold import Relevant
from .plan import Plan


@dataclass(frozen=True, eq=False)
class Estimated:
    """Held-out ratings, and what an algorithm estimated for them."""

    held: Ratings
    est: np.ndarray  # clipped
    # Whether enough counted; None for another kind of model.
    has_neighbors: np.ndarray | None = None
    plan: Plan | None = None  # for precision and recall

    @cached_property
    def misses(self) -> np.ndarray:
        return self.held.values - self.est

    @property
    def covered(self) -> np.ndarray:
        return np.full(len(self.est), np.nan) if self.has_neighbors is None else self.has_neighbors

    @cached_property
    def precision_and_recall(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.plan is not None
        return precision_and_recall(self.held.inner_users, self.held.values, self.est, self.plan)


@dataclass(frozen=True, eq=False)
class Listed:
    """A list of at most `cutoff` items for each user who has a relevant one."""

    lists: Rows
    cutoff: int
    relevant: Relevant
    train: Ratings

    @cached_property
    def hits(self) -> Rows:
        """The relevant items of each list, with their ranks from 1 as values."""
        ranked = self.lists.with_values(self.lists.places() + 1)
        return ranked.where(self.relevant.are_hits(self.lists))

    @cached_property
    def most_hits(self) -> np.ndarray:
        return np.minimum(self.relevant.counts, self.cutoff)

    @cached_property
    def times_listed(self) -> np.ndarray:
        """In how many lists each of the trainset's items stands."""
        return np.bincount(self.lists.indices, minlength=len(self.train.items))[
            : len(self.train.items)
        ]

    def precision(self) -> np.ndarray:
        return self.hits.counts / self.cutoff

    def recall(self) -> np.ndarray:
        return self.hits.counts / self.relevant.counts

    def ndcg(self) -> np.ndarray:
        ideal = np.cumsum(1 / np.log2(np.arange(self.most_hits.max()) + 2))
        return self.hits.sums(1 / np.log2(self.hits.values + 1)) / ideal[self.most_hits - 1]

    def average_precision(self) -> np.ndarray:
        return self.hits.sums((self.hits.places() + 1) / self.hits.values) / self.most_hits

    def reciprocal_rank(self) -> np.ndarray:
        return self.hits.sums((self.hits.places() == 0) / self.hits.values)

    def hit(self) -> np.ndarray:
        return (self.hits.counts > 0).astype(np.float64)

    def coverage(self) -> float:
        return np.count_nonzero(self.times_listed) / len(self.train.items)

    def f1(self) -> np.ndarray:
        return 2 * self.hits.counts / (self.cutoff + self.relevant.counts)

    def novelty(self) -> np.ndarray:
        """An item that nobody has counts as if one user had. An empty list has NaN."""
        counts = np.append(self.train.item_counts, 1)  # the last is for any item that it lacks
        counts = counts[np.minimum(self.lists.indices, len(self.train.items))]
        surprisals = np.log2(len(self.train.users) / np.maximum(counts, 1))
        return self.lists.sums(surprisals) / np.where(self.lists.counts, self.lists.counts, np.nan)

    def diversity(self) -> np.ndarray:
        """A list of fewer than two items has NaN."""
        lists, n_items = self.lists, len(self.train.items)
        rated = lists.where(lists.indices < n_items).with_width(n_items)
        lists_of_item = rated.transpose()
        cosines = KernelRows(BinaryCosine(self.train.sorted_xr(False)))

        def work(first: int, stop: int) -> np.ndarray:
            """Each item's row of cosines is computed once, and read for every list that holds
            it."""
            holders = lists_of_item.band(first, stop)
            partners = rated.take(holders.indices)
            by_item = Rows(
                partners.indptr[holders.indptr], partners.indices, partners.values, n_items, False
            )
            return partners.sums(cosines._read(Source.entries, first, by_item)) - 1  # less its own

        costs = lists_of_item.counts * (4.0 * self.cutoff) + cosines._opening_costs(
            np.arange(n_items)
        ) * (lists_of_item.counts > 0)
        sums = np.concatenate(Workers(thread_count(None)).run(work, costs, "Diversity"))
        n_pairs = lists.counts * (lists.counts - 1.0)
        return 1 - np.bincount(lists_of_item.indices, sums, lists.n_rows) / np.where(
            n_pairs, n_pairs, np.nan
        )

    def gini(self) -> float:
        counts = np.sort(self.times_listed).astype(np.float64)
        steps = 2 * np.arange(len(counts)) - len(counts) + 1
        return np.sum(steps * counts) / (len(counts) * counts.sum()) if counts.any() else np.nan


def precision_and_recall(
    users: np.ndarray, truth: np.ndarray, est: np.ndarray, plan: Plan
) -> tuple[np.ndarray, np.ndarray]:
    """Among each user's k highest estimates. `users` are codes from 0, with none left out."""
    order, threshold = np.lexsort((-est, users)), checks.threshold("threshold", plan.threshold)
    users, counts = users[order], np.bincount(users)
    in_top = np.arange(len(users)) - (np.cumsum(counts) - counts)[users] < plan.cutoff
    recommended, relevant = in_top & (est[order] >= threshold), truth[order] >= threshold
    hits = np.bincount(users, recommended & relevant)

    def share_of(marks: np.ndarray) -> np.ndarray:
        total = np.bincount(users, marks)
        return np.where(total > 0, hits / np.maximum(total, 1), plan.undefined)

    return share_of(recommended), share_of(relevant)


def concordant_share(found: Estimated) -> float:
    """Surprise's FCP. Each kind of pair is averaged over the users who have one."""
    users, truth, est = found.held.inner_users, found.held.values, found.est
    counts = np.bincount(users)
    # Longest profiles first, so that those with pairs this far apart are a shrinking front.
    order = np.lexsort((truth, users, -counts[users]))
    users, truth, est = users[order], truth[order], est[order]
    lengths = -counts[users]
    concordant, discordant = np.zeros((2, len(users)), np.int64)
    for gap in range(1, counts.max()):
        low = slice(np.searchsorted(lengths, -gap) - gap)
        high = slice(gap, low.stop + gap)
        is_pair = (users[low] == users[high]) & (truth[low] < truth[high])
        concordant[low] += is_pair & (est[low] < est[high])
        discordant[low] += is_pair & (est[low] >= est[high])
    sums = np.bincount(users, concordant), np.bincount(users, discordant)
    agree, disagree = (pairs.sum() / max(1, np.count_nonzero(pairs)) for pairs in sums)
    if not agree + disagree:
        raise ValueError(
            "fcp needs a user with two different held-out ratings, and there is none. Hold out "
            "more ratings, or use another measure."
        )
    return agree / (agree + disagree)


@dataclass(frozen=True)
class Metric:
    """One way to judge an Estimated, or a Listed."""

    title: str
    values: Callable[[Any], Any]  # one for each `per`
    per: str  # "estimate", "user" or "fold"
    lower_is_better: bool = False
    finish: Callable[[Any], Any] = np.positive  # applied to the mean of the values

    def overall(self, judged: Estimated | Listed) -> float:
        values = np.atleast_1d(self.values(judged))
        if self.per == "user":  # one who has no value does not count
            values = values[~np.isnan(values)]
        return self.finish(np.mean(values)) if len(values) else np.nan

    def by_group(self, estimated: Estimated, groups: np.ndarray) -> np.ndarray:
        """Return the metric among the estimates of each held-out user, or of each item.

        One that has a value for each user can only be grouped by user.
        """
        values = self.values(estimated)
        return (
            values
            if self.per == "user"
            else self.finish(np.bincount(groups, values) / np.bincount(groups))
        )


RATING_METRICS = {
    "rmse": Metric("RMSE", lambda found: found.misses**2, "estimate", True, np.sqrt),
    "mse": Metric("MSE", lambda found: found.misses**2, "estimate", True),
    "mae": Metric("MAE", lambda found: np.abs(found.misses), "estimate", True),
    "fcp": Metric("FCP", concordant_share, "fold"),
    "coverage": Metric("Coverage", lambda found: found.covered, "estimate"),
    "precision": Metric("Precision", lambda found: found.precision_and_recall[0], "user"),
    "recall": Metric("Recall", lambda found: found.precision_and_recall[1], "user"),
}
LIST_METRICS = {
    "precision": Metric("Precision", Listed.precision, "user"),
    "recall": Metric("Recall", Listed.recall, "user"),
    "ndcg": Metric("NDCG", Listed.ndcg, "user"),
    "coverage": Metric("Coverage", Listed.coverage, "fold"),
    "map": Metric("MAP", Listed.average_precision, "user"),
    "mrr": Metric("MRR", Listed.reciprocal_rank, "user"),
    "hit": Metric("Hit", Listed.hit, "user"),
    "f1": Metric("F1", Listed.f1, "user"),
    "novelty": Metric("Novelty", Listed.novelty, "user"),
    "diversity": Metric("Diversity", Listed.diversity, "user"),
    "gini": Metric("Gini", Listed.gini, "fold", lower_is_better=True),
}
