"""`compare` and `study`: from their arguments to the table of a Comparison."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from .._core import checks
from .._core.lazy import pd
from .._core.parallel import Processes
from .._data.feedback import AUTO
from .._judging.plan import Plan
from ..datasets._load import as_dataset
from ..model_selection._folds import folds_of, splitter_for
from ._cache import Cache
from ._comparison import Algorithms, entrants_of, parse_ks, run_comparison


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
    plan, view = Plan(threshold, include_seen, top_n, cutoff, undefined), _view(by)
    algos, folds = entrants_of(algos, random_state), folds_of(cv, data, random_state)
    processes = Processes(n_jobs, "Comparing", verbose, log=True)
    comparison = run_comparison(algos, folds, plan, ks, [view], processes, None, random_state)
    return comparison.table(by)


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
    if not (isinstance(datasets, Mapping) and datasets):
        raise ValueError(
            "datasets must be a dict of names to data sets, such as {'demo': load_demo()}."
        )
    algos, view, ks, tables = entrants_of(algos, random_state), _view(by), parse_ks(ks), []
    store = None if cache is None else Cache(cache, algos)

    thresholds, cvs = by_dataset("threshold", threshold, datasets), by_dataset("cv", cv, datasets)
    experiments = {}
    for name in datasets:  # so that a mistake in the last one shows before any work
        data = as_dataset(datasets[name])
        plan = Plan(thresholds[name], include_seen, top_n, cutoff, undefined)
        experiments[name] = data, splitter_for(cvs[name], data, random_state), plan
    for name, (data, splitter, plan) in experiments.items():
        processes = Processes(n_jobs, f"Comparing on {name}", verbose, log=True)
        comparison = run_comparison(
            algos, folds_of(splitter, data), plan, ks, [view], processes, store, random_state
        )
        table = comparison.table(by)
        table.insert(0, "dataset", [name] * len(table))
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def by_dataset(name: str, value: Any, datasets: Mapping[Hashable, Any]) -> Mapping[Hashable, Any]:
    """Return an argument's value for each data set. It was given once, or as such a dict."""
    if not isinstance(value, Mapping):
        return dict.fromkeys(datasets, value)
    if set(value) != set(datasets):
        raise ValueError(
            f"{name} has the keys {checks.shown(list(value))}. Give one for each data set."
        )
    return value


def _view(by: str | None) -> str:
    return "fold" if by is None else checks.choice("by", by, ["fold", "user", "item"])
