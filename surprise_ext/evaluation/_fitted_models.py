"""Judging an algorithm that is fitted already, by its estimates or by its lists."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from surprise import AlgoBase, Prediction

from .._core import checks
from .._data.entries import Entries
from .._data.feedback import AUTO, decide_feedback
from .._data.records import Records, records_of_tuples
from .._data.schema import Schema
from .._data.trainset import snapshot
from .._judging.fold import Fold
from .._judging.metrics import LIST_METRICS, precision_and_recall
from .._judging.plan import Plan
from .._judging.runs import Run
from .._model.adapter import Model
from ..datasets._load import read_testset


def precision_recall_at_k(
    predictions: Iterable[Prediction],
    k: int = 10,
    threshold: float | str | None = AUTO,
    undefined: float = 0,
) -> tuple[float, float]:
    """Return (precision, recall) among each user's k highest estimates, averaged over users.

    Args:
        predictions: Those of `algo.test(testset)`.
        k: The cutoff.
        threshold: An item is recommended if its estimate reaches it, and relevant if its true
            rating does. "auto" is that of `compare`, which is 3.5 on five stars.
        undefined: What 0/0 counts as, for a user with no recommended or no relevant item. With 1,
            precision can come out much higher; see docs/metrics.md.

    Raises:
        ValueError: If there are no predictions, one has no true rating, or they are of clicks.

    >>> from surprise_ext.evaluation import precision_recall_at_k
    >>> precision_recall_at_k(model.test([("ann", "Jaws", 4), ("ann", "Heat", 5)]))
    (1.0, 0.5)
    """
    plan = Plan(threshold, cutoff=checks.whole_number("k", k, 1), undefined=undefined)
    fitted = getattr(predictions, "fitted", None)
    if not (predictions := list(predictions)):
        raise ValueError("There are no predictions. Give those of algo.test(testset).")
    users, items, truth, est, _ = zip(*predictions, strict=True)
    if None in truth:
        user, item = (checks.shown(ids[truth.index(None)]) for ids in (users, items))
        raise ValueError(
            f"The prediction for user {user}, item {item} has no true rating. Use the predictions "
            "of algo.test(testset)."
        )
    held = records_of_tuples([(*prediction[:3], None) for prediction in predictions], Schema())
    if threshold == AUTO:
        plan = replace(plan, threshold=_usual_threshold(fitted or _as_fitted(held)))
    precision, recall = precision_and_recall(held.inner_users, held.values, np.array(est), plan)
    return float(precision.mean()), float(recall.mean())


def _as_fitted(held: Records) -> Records:
    """Return true ratings as the best sign of what was fitted. A plain list tells no more."""
    lowest, highest = held.extremes
    held = held.with_feedback(decide_feedback(held, is_scale_given=0 <= lowest <= highest <= 5))
    if 1 <= lowest <= highest <= 5 or 0 <= lowest <= 4 < highest <= 5:
        return held.on_scale((0, 5))
    if lowest > 1 and not held.feedback.adds_up:
        raise ValueError(
            f"The true ratings run from {lowest:g} to {highest:g}, and a plain list of predictions "
            "does not tell their scale. Give threshold=, the least rating of a hit."
        )
    return held


def _usual_threshold(fitted: Entries) -> float:
    threshold = fitted.feedback.hit_threshold(fitted)
    if threshold is None:
        raise ValueError(
            "These are clicks, events or counts, so no estimate can be told from a miss, and every "
            "model would get the same figures. Judge its lists, with evaluate_ranking(algo, "
            "testset); or give threshold=."
        )
    return threshold


def evaluate_ranking(
    algo: AlgoBase,
    testset: Any,
    n: int = 10,
    threshold: float | str | None = AUTO,
    *,
    include_seen: bool = False,
) -> dict[str, float]:
    """Judge a fitted algorithm's top-n lists, drawn from the whole catalogue.

    An algorithm without `recommend_all` ranks by its estimate of every item. That is quick for
    `SVD`, `NMF` and `BaselineOnly`, and slow for any other.

    Args:
        algo: A fitted algorithm.
        testset: (user, item, rating) tuples, a DataFrame or a Dataset.
        n: The length of the lists.
        threshold: The least rating of a relevant item, as in `cross_validate`.
        include_seen: Judge lists that may repeat a user's items. By default a held-out pair that
            the trainset has too is left out.

    Returns:
        precision, recall, ndcg, coverage, map, mrr, hit, f1, novelty, diversity and gini, by name.
            docs/metrics.md defines them.

    Raises:
        ValueError: If no known user has a relevant item.
        KeyError: If a known id is given with another type.

    >>> from surprise_ext.evaluation import evaluate_ranking
    >>> evaluate_ranking(model, [("ann", "Heat", 5)], n=2)["mrr"]
    0.5
    """
    if not hasattr(algo, "trainset"):
        raise checks.not_fitted(algo)
    is_ours = isinstance(algo, Model) and algo._fitted_ is not None
    train = algo._fit_.ratings if is_ours else snapshot(algo.trainset)
    plan = Plan(threshold, include_seen, checks.whole_number("n", n, 1))
    fold = Fold(train, read_testset(testset, train))
    listed = Run(algo, fold).listed(plan.resolved(train))
    return {name: float(metric.overall(listed)) for name, metric in LIST_METRICS.items()}
