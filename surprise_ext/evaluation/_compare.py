"""Judging algorithms: several on the same folds, or one that is fitted already."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from surprise import AlgoBase, Prediction

from .._core import checks
from .._core.lazy import pd
from .._core.parallel import Processes
from .._core.tuples import encode
from .._data.trainset import snapshot
from .._judging.fold import Fold
from .._judging.metrics import LIST_METRICS, precision_and_recall
from .._judging.runs import ListRules, Run
from .._model.adapter import Model
from ..datasets._load import as_dataset, read_testset
from ..model_selection.split import KFold
from ._cache import Cache
from ._comparison import (
    USUAL_THRESHOLD,
    USUAL_TOP_THRESHOLD,
    Algorithms,
    Wanted,
    compared,
    entrants_of,
    parse_ks,
    warn_if_outside,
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
    """Cross-validate quiet copies of several algorithms on the same folds.

    Args:
        algos: Labels to algorithms. One may be a `GridSearchCV` or a `RandomizedSearchCV`. That is
            tuned inside each training fold, by its `refit` or else its first metric, and never sees
            the test fold.
        data: A Dataset of ratings or events, a DataFrame or a sparse matrix.
        cv: A number of folds, shuffled by `random_state`; a splitter; or (trainset, testset) pairs.
        n_jobs: As in joblib.
        k, threshold, undefined: As in `precision_recall_at_k`, so `k` is a cutoff and no number of
            neighbours. `threshold=None` judges by lists alone, as play counts should be.
        top_n, top_threshold: With top_n, add the metrics of `evaluate_ranking` as columns that
            start with top_, and the reference rows. It is 10 where only lists can be judged: for
            events, one-class data and `KNNRidge`. Events have no threshold unless one is given.
        verbose: Show progress on stderr.
        ks: Numbers of neighbours. Each algorithm that has a k gets a row for each, in a column k.
        by: "fold", "user" or "item" for rows that are not averaged. The last two have a column
            train_ratings, for a look at cold users or long-tail items.
        include_seen: Judge lists that may repeat a user's items. By default only discoveries count.

    Returns:
        A row for each algorithm. The columns are algorithm, rmse, mae, coverage, precision, recall
            and seconds (fit and test): each the mean over the folds, followed by its standard
            deviation, such as rmse_std. With a search, best_params holds what it picked on each
            fold.

    Raises:
        ValueError: For a bad argument, or a fold with nothing to judge.

    >>> from surprise_ext import BaselineOnly
    >>> from surprise_ext.evaluation import compare
    >>> algos = {"jaccard": model, "baseline": BaselineOnly()}
    >>> compare(algos, ratings, cv=3, random_state=0, ks=[1, 5])[["algorithm", "k", "mae"]].round(2)
      algorithm    k   mae
    0   jaccard  1.0  1.19
    1   jaccard  5.0  1.19
    2  baseline  NaN  0.99
    """
    wanted = Wanted(
        checks.whole_number("k", k, 1), threshold, undefined, top_n, top_threshold, include_seen
    )
    algos = entrants_of(algos, random_state)
    processes = Processes(n_jobs, "Comparing", verbose, log=True)
    return compared(
        algos, data, _splitter(cv, random_state), wanted, ks, [_view(by)], processes
    ).table(by)


def study(
    algos: Algorithms,
    datasets: Mapping[Hashable, Any],
    cv: Any = 5,
    n_jobs: int | None = 1,
    random_state: Any = 0,
    *,
    cache: Any = None,
    k: int = 10,
    threshold: Any = USUAL_THRESHOLD,
    undefined: float = 0,
    top_n: int | None = None,
    top_threshold: Any = USUAL_TOP_THRESHOLD,
    verbose: bool = False,
    ks: Iterable[int] | None = None,
    by: str | None = None,
    include_seen: bool = False,
) -> pd.DataFrame:
    """Run `compare` on several data sets, for a paper's results section.

    Args:
        algos: As in `compare`, searches included.
        datasets: Names to data sets.
        cv, threshold, top_threshold: As in `compare`; or a dict with one for each data set.
        n_jobs: As in joblib, so a Dask cluster can do the work.
        random_state: Decides the folds. It has a default, so that a study can be repeated.
        cache: A folder that keeps each finished fit's scores. A stopped study goes on where it was,
            and whatever has a changed formula, setting or data set is run again. Its files are
            pickles, so use only a folder of your own.
        k, undefined, top_n, verbose, ks, by, include_seen: As in `compare`.

    Returns:
        The rows of `compare`, after a column dataset. Those `by="fold"` or `by="user"` are what
            `results_table` takes.

    Raises:
        ValueError: As `compare` does.

    >>> from surprise_ext.evaluation import study
    >>> datasets = {"all": ratings, "early": ratings[:8]}
    >>> study({"jaccard": model}, datasets, cv=2)[["dataset", "algorithm"]]
      dataset algorithm
    0     all   jaccard
    1   early   jaccard
    """
    if not (isinstance(datasets, Mapping) and datasets):
        raise ValueError(
            "datasets must be a dict of names to data sets, such as {'demo': load_demo()}."
        )
    algos, view, ks, tables = entrants_of(algos, random_state), _view(by), parse_ks(ks), []
    store = None if cache is None else Cache(cache, algos)

    def setting(name: str, value: Any, dataset: Hashable) -> Any:
        if isinstance(value, Mapping) and set(value) != set(datasets):
            raise ValueError(
                f"{name} has the keys {checks.shown(list(value))}. Give one for each data set."
            )
        return value[dataset] if isinstance(value, Mapping) else value

    plans = {}
    for name in datasets:
        thresholds = (
            setting("threshold", threshold, name),
            setting("top_threshold", top_threshold, name),
        )
        wanted = Wanted(
            checks.whole_number("k", k, 1),
            thresholds[0],
            undefined,
            top_n,
            thresholds[1],
            include_seen,
        )
        plans[name] = (
            as_dataset(datasets[name]),
            _splitter(setting("cv", cv, name), random_state),
            wanted,
        )
    for name, (data, splitter, wanted) in plans.items():
        processes = Processes(n_jobs, f"Comparing on {name}", verbose, log=True)
        tables.append(
            compared(algos, data, splitter, wanted, ks, [view], processes, store).table(by)
        )
        tables[-1].insert(0, "dataset", [name] * len(tables[-1]))
    return pd.concat(tables, ignore_index=True)


def _view(by: str | None) -> str:
    return "fold" if by is None else checks.choice("by", by, ["fold", "user", "item"])


def _splitter(cv: Any, random_state: Any) -> Any:
    if cv is None or isinstance(cv, Real | str):
        return KFold(checks.whole_number("cv", 5 if cv is None else cv, 2), random_state)
    return cv


def precision_recall_at_k(
    predictions: Iterable[Prediction],
    k: int = 10,
    threshold: float = USUAL_THRESHOLD,
    undefined: float = 0,
) -> tuple[float, float]:
    """Return (precision, recall) among each user's k highest estimates, averaged over users.

    Args:
        predictions: Those of `algo.test(testset)`.
        k: The cutoff.
        threshold: An item is recommended if its estimate reaches it, and relevant if its true
            rating does.
        undefined: What 0/0 counts as, for a user with no recommended or no relevant item. With 1,
            precision can come out much higher; see docs/research.md.

    Raises:
        ValueError: If there are no predictions, or one has no true rating.

    >>> from surprise_ext.evaluation import precision_recall_at_k
    >>> precision_recall_at_k(model.test([("ann", "Jaws", 4), ("ann", "Heat", 5)]))
    (1.0, 0.5)
    """
    k = checks.whole_number("k", k, 1)
    least = checks.number("threshold", threshold, -math.inf)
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
    if not 1 <= arrays[1].min() <= arrays[1].max() <= 5:
        warn_if_outside("threshold", threshold, (arrays[1].min(), arrays[1].max()))
    precision, recall = precision_and_recall(*arrays, k, least, undefined)
    return float(precision.mean()), float(recall.mean())


def evaluate_ranking(
    algo: AlgoBase,
    testset: Any,
    n: int = 10,
    threshold: float | None = USUAL_TOP_THRESHOLD,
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
        threshold: The least rating of a relevant item; with None, every one is. Events have none
            unless it is given.
        include_seen: Judge lists that may repeat a user's items. By default a held-out pair that
            the trainset has too is left out.

    Returns:
        precision, recall, ndcg, coverage, map, mrr, hit, f1, novelty, diversity and gini, by name.
            docs/research.md defines them.

    Raises:
        ValueError: If no known user has a relevant item.
        KeyError: If a known id is given with another type.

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
    elif not train.all_equal and train.scale[1] > 5:  # on a lower scale, the error says it
        warn_if_outside("threshold", threshold, train.scale)
    rules = ListRules(
        checks.whole_number("n", n, 1), threshold, checks.flag("include_seen", include_seen)
    )
    listed = Run(algo, Fold(train, read_testset(testset, train))).listed(rules)
    return {name: float(metric.overall(listed)) for name, metric in LIST_METRICS.items()}
