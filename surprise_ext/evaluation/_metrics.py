"""The metrics of one list of predictions, or of one fitted algorithm's lists."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from surprise import AlgoBase, Prediction

from .._core import checks
from .._core.tuples import encode
from .._model.base import Model
from .._scoring.metrics import precision_and_recall
from ..model_selection._fold import Fold
from ..model_selection._runs import Run
from ._scoring import list_scores


def precision_recall_at_k(
    predictions: Iterable[Prediction], k: int = 10, threshold: float = 3.5, undefined: float = 0
) -> tuple[float, float]:
    """(precision, recall) among each user's k highest estimates, averaged over users.

    An item is recommended if its estimate reaches `threshold`, and relevant if its true rating
    does. `undefined` is what 0/0 counts as, for a user with no recommended or no relevant item.
    With 1, precision can come out much higher; see docs/research.md.

    >>> from surprise_ext.evaluation import precision_recall_at_k
    >>> precision_recall_at_k(model.test([("ann", "Jaws", 4), ("ann", "Heat", 5)]))
    (1.0, 0.5)
    """
    k = checks.whole_number("k", k, 1)
    threshold = checks.number("threshold", threshold, -math.inf)
    undefined = checks.number("undefined", undefined, 0, 1)
    if not (predictions := list(predictions)):
        raise ValueError("There are no predictions. Give those of algo.test(testset).")
    users, items, truth, est, _ = zip(*predictions, strict=True)
    if None in truth:
        user, item = (checks.shown(ids[truth.index(None)]) for ids in (users, items))
        raise ValueError(
            f"The prediction for user {user}, item {item} has no true rating. Use the predictions "
            "of algo.test(testset)."
        )
    arrays = encode(list(users), {}), np.array(truth, float), np.array(est, float)
    precision, recall = precision_and_recall(*arrays, k, threshold, undefined)
    return float(precision.mean()), float(recall.mean())


def evaluate_ranking(
    algo: AlgoBase, testset: Iterable[Any], n: int = 10, threshold: float | None = 4
) -> dict[str, float]:
    """precision, recall, ndcg, coverage, map, mrr and hit of a fitted algorithm's top-n lists.

    A held-out item is relevant if its rating reaches `threshold`; with None, every one is.
    Coverage is the share of items in any list, and the others are means over the known users with
    a relevant item. An algorithm without `recommend_all` ranks by its estimate of every unrated
    item, which is slow.

    >>> from surprise_ext.evaluation import evaluate_ranking
    >>> evaluate_ranking(model, [("ann", "Heat", 5)], n=2)["mrr"]
    0.5
    """
    if not hasattr(algo, "trainset"):
        raise checks.not_fitted(algo)
    is_ours = isinstance(algo, Model) and algo._fitted is not None
    fold = Fold(algo._fit.ratings if is_ours else algo.trainset, list(testset))
    scores = list_scores(Run(algo, fold), checks.whole_number("n", n, 1), threshold)
    return {metric: float(np.mean(values)) for metric, values in scores.items()}
