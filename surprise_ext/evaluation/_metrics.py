"""Metrics of a list of predictions."""

import math
from collections import defaultdict
from collections.abc import Iterable
from operator import itemgetter

import numpy as np
from surprise import AlgoBase, Prediction, accuracy
from surprise.prediction_algorithms.knns import SymmetricAlgo

from .._core import checks


def precision_recall_at_k(
    predictions: Iterable[Prediction], k: int = 10, threshold: float = 3.5, undefined: float = 0
) -> tuple[float, float]:
    """(precision, recall) among each user's k highest estimates, averaged over users.

    An item is recommended if its estimate reaches `threshold`, and relevant if its true rating
    does. `undefined` is what 0/0 counts as, for a user with no recommended or no relevant item.
    With 1, precision can come out much higher; see docs/evaluation.md.
    """
    k = checks.whole_number("k", k, 1)
    threshold = checks.number("threshold", threshold, -math.inf)
    undefined = checks.number("undefined", undefined, 0, 1)
    by_user = defaultdict(list)
    for uid, iid, r_ui, est, _ in predictions:
        if r_ui is None:
            raise ValueError(
                f"The prediction for user {uid!r}, item {iid!r} has no true rating. Use the "
                "predictions of algo.test(testset)."
            )
        by_user[uid].append((est, r_ui >= threshold))
    if not by_user:
        raise ValueError("There are no predictions. Give those of algo.test(testset).")

    precisions, recalls = [], []
    for pairs in by_user.values():
        top = sorted(pairs, key=itemgetter(0), reverse=True)[:k]
        recommended = [relevant for est, relevant in top if est >= threshold]
        hits, n_relevant = sum(recommended), sum(relevant for _, relevant in pairs)
        precisions.append(hits / len(recommended) if recommended else undefined)
        recalls.append(hits / n_relevant if n_relevant else undefined)
    return float(np.mean(precisions)), float(np.mean(recalls))


def rating_scores(algo: AlgoBase, predictions: list[Prediction]) -> dict[str, float]:
    """RMSE, MAE, and coverage: the share of estimates for which enough neighbours counted."""
    counts = [prediction.details.get("actual_k") for prediction in predictions]
    coverage = math.nan
    if isinstance(algo, SymmetricAlgo) or any(count is not None for count in counts):
        enough = max(1, getattr(algo, "min_k", 1))
        coverage = sum((count or 0) >= enough for count in counts) / len(counts)
    return {
        "rmse": accuracy.rmse(predictions, verbose=False),
        "mae": accuracy.mae(predictions, verbose=False),
        "coverage": coverage,
    }
