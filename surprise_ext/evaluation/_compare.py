"""Judging algorithms: several on the same folds, or one that is fitted already."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from surprise import AlgoBase, Prediction

from .._core import checks
from .._core.lazy import pd
from .._core.parallel import Processes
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
from ..datasets._load import as_dataset, read_testset
from ..model_selection.split import folds_of, splitter_for
from ._cache import Cache
from ._comparison import Algorithms, compared, entrants_of, parse_ks

# What a caller may mean by an argument that these functions do not have.
_NEAR_MISSES = {
    "k": " Give cutoff= for precision and recall, or ks= for numbers of neighbours.",
    "top_threshold": " Give threshold=, which holds for lists too.",
}


def compare(
    algos: Algorithms,
    data: Any,
    cv: Any = None,
    n_jobs: int | None = 1,
    random_state: Any = 0,
    *,
    cutoff: int = 10,
    threshold: float | str | None = AUTO,
    undefined: float = 0,
    top_n: int | None = None,
    verbose: bool = False,
    ks: Iterable[int] | None = None,
    by: str | None = None,
    include_seen: bool = False,
    **others: NoReturn,
) -> pd.DataFrame:
    """Cross-validate several algorithms on the same folds. Each is copied, so yours stay unfitted.

    Args:
        algos: Labels to algorithms. One may be a `GridSearchCV` or a `RandomizedSearchCV`. That is
            tuned inside each training fold, by its `refit` or else its first metric, and never sees
            the test fold.
        data: A Dataset of ratings or events, a DataFrame or a sparse matrix.
        cv: A number of random folds, a splitter, or (trainset, testset) pairs. By default events
            with times are split by them, and anything else into five random folds.
        n_jobs: As in joblib.
        random_state: Decides random folds, and seeds each algorithm that has no seed. With None,
            every run differs.
        cutoff, undefined: The `k` and the `undefined` of `precision_recall_at_k`.
        threshold: As in `cross_validate`. Without one, only lists are judged.
        top_n: Add the metrics of `evaluate_ranking` as columns that start with top_, and the
            reference rows. It is 10 where only lists can be judged: for events, counts, one-class
            data and `KNNRidge`.
        verbose: Show progress on stderr.
        ks: Numbers of neighbours. Each algorithm that has a k gets a row for each, in a column k.
        by: "fold", "user" or "item" for rows that are not averaged. The last two have a column
            train_ratings, for a look at cold users or long-tail items. The first has
            test_to_train, the ratio of the two parts' sizes, which a test over folds needs.
        include_seen: Judge lists that may repeat a user's items. By default only discoveries count.

    Returns:
        A row for each algorithm. The columns are algorithm, rmse, mae, coverage, precision, recall
            and seconds (fit and test): each the mean over the folds, followed by its standard
            deviation, such as rmse_std. With lists, ranked_by says whether a row's were ranked by
            the model's "score" for lists, by its "estimate" of the rating, or by a "rule". With a
            search, best_params holds what it picked on each fold.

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
    _refuse_others("compare", others)
    plan, view = Plan(threshold, include_seen, top_n, cutoff, undefined), _view(by)
    algos, folds = entrants_of(algos, random_state), folds_of(cv, data, random_state)
    processes = Processes(n_jobs, "Comparing", verbose, log=True)
    return compared(algos, folds, plan, ks, [view], processes, None, random_state).table(by)


def study(
    algos: Algorithms,
    datasets: Mapping[Hashable, Any],
    cv: Any = None,
    n_jobs: int | None = 1,
    random_state: Any = 0,
    *,
    cache: Any = None,
    cutoff: int = 10,
    threshold: Any = AUTO,
    undefined: float = 0,
    top_n: int | None = None,
    verbose: bool = False,
    ks: Iterable[int] | None = None,
    by: str | None = None,
    include_seen: bool = False,
    **others: NoReturn,
) -> pd.DataFrame:
    """Run `compare` on several data sets, for a paper's results section.

    Args:
        algos: As in `compare`, searches included.
        datasets: Names to data sets.
        cv, threshold: As in `compare`; or a dict with one for each data set.
        n_jobs: As in joblib, so a Dask cluster can do the work.
        random_state: As in `compare`.
        cache: A folder that keeps each finished fit's scores. A stopped study goes on where it was,
            and whatever has changed code, settings or data is run again. An edit to a module of
            your own repeats every run. Its files are pickles, so use only a folder of your own.
        cutoff, undefined, top_n, verbose, ks, by, include_seen: As in `compare`.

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
    _refuse_others("study", others)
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

    experiments = {}
    for name in datasets:  # so that a mistake in the last one shows before any work
        data = as_dataset(datasets[name])
        plan = Plan(setting("threshold", threshold, name), include_seen, top_n, cutoff, undefined)
        experiments[name] = data, splitter_for(setting("cv", cv, name), data, random_state), plan
    for name, (data, splitter, plan) in experiments.items():
        processes = Processes(n_jobs, f"Comparing on {name}", verbose, log=True)
        done = compared(
            algos, folds_of(splitter, data), plan, ks, [view], processes, store, random_state
        )
        tables.append(done.table(by))
        tables[-1].insert(0, "dataset", [name] * len(tables[-1]))
    return pd.concat(tables, ignore_index=True)


def _view(by: str | None) -> str:
    return "fold" if by is None else checks.choice("by", by, ["fold", "user", "item"])


def _refuse_others(function: str, others: Mapping[str, Any]) -> None:
    for name in others:
        raise TypeError(f"{function}() has no argument {name!r}.{_NEAR_MISSES.get(name, '')}")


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
