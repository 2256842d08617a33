"""How good top-n lists over the whole catalogue are."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from operator import attrgetter
from typing import Any

import numpy as np
from surprise import AlgoBase, Trainset

from .._core import checks

Lists = dict[Hashable, list[Hashable]]
Lister = Callable[[list[Hashable], int], Lists]  # (users, n) -> their lists


def evaluate_ranking(
    algo: AlgoBase, testset: Iterable[Any], n: int = 10, threshold: float | None = 4
) -> dict[str, float]:
    """precision, recall, ndcg and coverage of a fitted algorithm's top-n lists.

    A held-out item is relevant if its rating reaches `threshold`; with None, every one is. The
    first three are means over the known users with a relevant item, and coverage is the share
    of items in any of their lists. An algorithm without `recommend_all` ranks by its estimate
    of every unrated item, which is slow.
    """
    if not hasattr(algo, "trainset"):
        raise checks.not_fitted(algo)

    def lists_of(users: list[Hashable], n: int) -> Lists:
        if not hasattr(algo, "recommend_all"):
            return {user: _best_estimated(algo, user, n) for user in users}
        frame, lists = algo.recommend_all(n, users), defaultdict(list)
        for user, item in zip(frame["user"].tolist(), frame["item"].tolist(), strict=True):
            lists[user].append(item)
        return lists

    return _score(lists_of, algo.trainset, testset, n, threshold)


def evaluate_most_popular(
    trainset: Trainset, testset: Iterable[Any], n: int, threshold: float | None
) -> dict[str, float]:
    """`evaluate_ranking` for lists of the most rated items."""
    ranked = sorted(trainset.all_items(), key=lambda i: -len(trainset.ir.get(i, ())))

    def lists_of(users: list[Hashable], n: int) -> Lists:
        return {user: list(islice(_unrated(trainset, user, ranked), n)) for user in users}

    return _score(lists_of, trainset, testset, n, threshold)


def _unrated(trainset: Trainset, user: Hashable, items: Iterable[int]) -> Iterable[Hashable]:
    rated = {i for i, _ in trainset.ur.get(trainset.to_inner_uid(user), ())}
    return (trainset.to_raw_iid(i) for i in items if i not in rated)


def _best_estimated(algo: AlgoBase, user: Hashable, n: int) -> list[Hashable]:
    items = _unrated(algo.trainset, user, algo.trainset.all_items())
    predictions = (algo.predict(user, item, clip=False) for item in items)
    return [best.iid for best in heapq.nlargest(n, predictions, key=attrgetter("est"))]


def _score(
    lists_of: Lister, trainset: Trainset, testset: Iterable[Any], n: int, threshold: float | None
) -> dict[str, float]:
    n = checks.whole_number("n", n, 1)
    least = -math.inf if threshold is None else checks.number("threshold", threshold, -math.inf)
    relevant = defaultdict(set)
    for user, item, rating in testset:
        if user in trainset._raw2inner_id_users and rating >= least:
            relevant[user].add(item)
    if not relevant:
        raise ValueError(
            f"No user of the trainset has a held-out rating that reaches threshold={threshold}. "
            "Lower it, or give None to count every held-out item."
        )

    lists = lists_of(list(relevant), n)
    scores = []
    for user, wanted in relevant.items():
        ranks = [rank for rank, item in enumerate(lists[user]) if item in wanted]
        ndcg = _dcg(ranks) / _dcg(range(min(n, len(wanted))))
        scores.append((len(ranks) / n, len(ranks) / len(wanted), ndcg))
    precision, recall, ndcg = np.mean(scores, axis=0).tolist()
    coverage = len(set().union(*lists.values())) / trainset.n_items
    return {"precision": precision, "recall": recall, "ndcg": ndcg, "coverage": coverage}


def _dcg(ranks: Iterable[int]) -> float:
    return sum(1 / math.log2(rank + 2) for rank in ranks)
