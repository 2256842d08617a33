"""How good estimates and lists are. Everything here works on arrays, with a value for each user."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._core import checks
from .._core.rows import Rows

LIST_METRICS = ["precision", "recall", "ndcg", "map", "mrr", "hit"]


class NothingRelevantError(ValueError):
    pass


@dataclass(frozen=True, eq=False)
class Relevant:
    """The known users who have a relevant held-out item, and those items."""

    us: np.ndarray
    counts: np.ndarray  # items that the trainset lacks count too
    keys: np.ndarray  # of (place in `us`, item), ascending

    @classmethod
    def of(
        cls, us: np.ndarray, its: np.ndarray, values: np.ndarray, threshold: float | None
    ) -> Relevant:
        """From held-out ratings. A user of -1 is unknown; every item has a code of its own."""
        keep = (us >= 0) & (values >= checks.threshold("threshold", threshold))
        if not keep.any():
            raise NothingRelevantError(
                "No user of the trainset has a held-out rating"
                + (
                    ". Give more ratings for each user, or another split."
                    if threshold is None
                    else f" that reaches threshold={threshold}. Lower it, or give None to count "
                    "every held-out item."
                )
            )
        users, places = np.unique(us[keep], return_inverse=True)
        keys = np.sort(pd.unique(_keys(places, its[keep])))  # np.unique hashes these slowly
        return cls(users, np.bincount(keys >> 32), keys)

    def sample(self, n_users: int, rng: np.random.RandomState) -> Relevant:
        keep = rng.permutation(len(self.us)) < n_users
        keys, counts = self.keys[np.repeat(keep, self.counts)], self.counts[keep]
        rows = np.repeat(np.arange(len(counts)), counts)
        return Relevant(self.us[keep], counts, _keys(rows, keys & 0xFFFFFFFF))

    def scores(self, lists: Rows, n: int) -> dict[str, np.ndarray]:
        """LIST_METRICS of the first n items in each user's list."""
        keys, ranks = _keys(lists.owners(), lists.indices), lists.places() + 1
        nearest = self.keys[np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)]
        is_hit = (nearest == keys) & (ranks <= n)
        hits, ranks = lists.where(is_hit), ranks[is_hit]
        nth, most = hits.places() + 1, np.minimum(self.counts, n)
        ideal = np.cumsum(1 / np.log2(np.arange(most.max()) + 2))
        return {
            "precision": hits.counts / n,
            "recall": hits.counts / self.counts,
            "ndcg": hits.sums(1 / np.log2(ranks + 1)) / ideal[most - 1],
            "map": hits.sums(nth / ranks) / most,
            "mrr": hits.sums((nth == 1) / ranks),
            "hit": (hits.counts > 0).astype(np.float64),
        }


def _keys(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return rows.astype(np.int64) << 32 | columns


def precision_and_recall(
    users: np.ndarray, truth: np.ndarray, est: np.ndarray, k: int, least: float, undefined: float
) -> tuple[np.ndarray, np.ndarray]:
    """Among each user's k highest estimates. `users` are codes from 0, with none left out."""
    order = np.lexsort((-est, users))
    users, counts = users[order], np.bincount(users)
    in_top = np.arange(len(users)) - (np.cumsum(counts) - counts)[users] < k
    recommended, relevant = in_top & (est[order] >= least), truth[order] >= least
    hits = np.bincount(users, recommended & relevant)

    def share_of(marks: np.ndarray) -> np.ndarray:
        total = np.bincount(users, marks)
        return np.where(total > 0, hits / np.maximum(total, 1), undefined)

    return share_of(recommended), share_of(relevant)


def concordant_share(users: np.ndarray, truth: np.ndarray, est: np.ndarray) -> float:
    """Surprise's FCP. Each kind of pair is averaged over the users who have one."""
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
