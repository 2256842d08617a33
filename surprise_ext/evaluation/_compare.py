"""Judging algorithms: several on the same folds, or one that is fitted already."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from surprise import AlgoBase, Prediction

from .._core import checks
from .._core.parallel import Processes
from .._core.tuples import encode
from .._data.trainset import snapshot
from .._judging.fold import Fold
from .._judging.metrics import LIST_METRICS, precision_and_recall
from .._judging.runs import ListRules, Run
from .._model.adapter import Model
from ..datasets._load import read_testset
from ..model_selection.split import KFold
from ._comparison import (
    USUAL_THRESHOLD,
    USUAL_TOP_THRESHOLD,
    Algorithms,
    Wanted,
    compared,
)


def compare(
    algos: Algorithms,
    data: Any,
    cv: Any = 5,
    n_jobs: int | None = 1,
    random_state: Any = None,
    *,
    k: int = 10,
    threshold: float | None = USUAL_THRESHOLD,
    undefined: float = 0,
    top_n: int | None = None,
    top_threshold: float | None = USUAL_TOP_THRESHOLD,
    verbose: bool = False,
    ks: Iterable[int] | None = None,
    by: str | None = None,
    include_seen: bool = False,
) -> pd.DataFrame:
    """Cross-validate copies of the algorithms on the same folds. One row for each.

    The columns are algorithm, then rmse, mae, coverage, precision, recall and seconds (fit and
    test): each the mean over the folds, followed by its standard deviation, such as rmse_std.
    One-class data is judged by lists alone, and so is `KNNRidge`; their other columns are NaN.

    Args:
        algos: Labels to algorithms.
        cv: A number of folds, shuffled by `random_state`; a splitter; or (trainset, testset) pairs.
        n_jobs: As in joblib.
        k, threshold, undefined: As in `precision_recall_at_k`, so `k` is a cutoff and no number of
            neighbours. `threshold=None` treats the data as one-class, as play counts should be.
        top_n, top_threshold: With top_n, add the columns of `evaluate_ranking`, which start
            with top_, and a most_popular row. It is 10 where only lists can be judged.
        verbose: Show progress on stderr.
        ks: Numbers of neighbours. Each algorithm that has a k gets a row for each, in a column k.
        by: "fold" or "user" for rows that are not averaged. The latter have the columns fold, user
            and train_ratings, and are what `paired_test` takes.

    >>> from surprise_ext import BaselineOnly
    >>> from surprise_ext.evaluation import compare
    >>> algos = {"jaccard": model, "baseline": BaselineOnly()}
    >>> compare(algos, ratings, cv=3, random_state=0, ks=[1, 5])[["algorithm", "k", "mae"]].round(2)
      algorithm    k   mae
    0   jaccard  1.0  1.19
    1   jaccard  5.0  1.19
    2  baseline  NaN  0.99
    """
    by = by if by is None else checks.choice("by", by, ["fold", "user"])
    if cv is None or isinstance(cv, Real | str):
        cv = KFold(checks.whole_number("cv", 5 if cv is None else cv, 2), random_state)
    wanted = Wanted(
        checks.whole_number("k", k, 1), threshold, undefined, top_n, top_threshold, include_seen
    )
    processes = Processes(n_jobs, "Comparing", verbose, log=True)
    return compared(algos, data, cv, wanted, ks, [by or "fold"], processes).table(by)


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
    algo: AlgoBase,
    testset: Any,
    n: int = 10,
    threshold: float | None = USUAL_TOP_THRESHOLD,
    *,
    include_seen: bool = False,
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
    train = algo._fit.ratings if is_ours else snapshot(algo.trainset)
    if train.origin.are_events and isinstance(threshold, checks.Usual):
        threshold = None
    rules = ListRules(
        checks.whole_number("n", n, 1), threshold, checks.flag("include_seen", include_seen)
    )
    listed = Run(algo, Fold(train, read_testset(testset, train))).listed(rules)
    return {name: float(metric.overall(listed)) for name, metric in LIST_METRICS.items()}
