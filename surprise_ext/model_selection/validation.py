"""Cross-validation of one algorithm."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from joblib import delayed
from surprise import AlgoBase, Trainset

from .._core.parallel import run_jobs, runs_here
from ._fold import Fold
from ._measures import Measures, Scores
from ._runs import fit_and_run
from .split import folds_of

__all__ = ["cross_validate", "fit_and_score", "print_summary"]


def cross_validate(
    algo: AlgoBase,
    data: Any,
    measures: Iterable[str] = ("rmse", "mae"),
    cv: Any = None,
    return_train_measures: bool = False,
    n_jobs: int | None = 1,
    pre_dispatch: Any = "2*n_jobs",
    verbose: bool = False,
    *,
    threshold: float | None = None,
) -> dict[str, Any]:
    """Fit and score any algorithm on each fold, with Surprise's arguments and result.

    Args:
        measures: "rmse", "mse", "mae" and "fcp"; and for lists "ndcg@10", and likewise precision,
            recall, map, mrr and hit, at any cutoff. Those are NaN on the trainset.
        cv: A number of folds, a splitter, or a list of (trainset, testset).
        threshold: The least rating of a relevant item. By default every held-out item is relevant.

    >>> from surprise_ext.model_selection import LeaveLastOut, cross_validate
    >>> print(cross_validate(model, ratings, ["hit@1"], cv=LeaveLastOut())["test_hit@1"])
    [0.2]
    """
    wanted = Measures.parse(measures, threshold, return_train_measures)
    folds, n_folds = folds_of(cv, data)
    is_alone = runs_here(n_jobs)  # or else threads might share the algorithm
    tasks = (
        delayed(fit_and_run)(algo if is_alone else copy.deepcopy(algo), fold, [{}], wanted.of)
        for fold in wanted.checked(folds, algo)
    )
    done = run_jobs(tasks, n_folds, n_jobs, "Folds", verbose, pre_dispatch=pre_dispatch)
    if not done:
        raise ValueError("cv gave no folds. Give a splitter with at least one.")
    tests, trains, fit_times, test_times = zip(*(scores for (scores,) in done), strict=True)
    test, train = (
        {m: np.array([one[m] for one in side]) for m in side[0]} for side in (tests, trains)
    )
    if verbose:
        print_summary(algo, wanted.names, test, train, fit_times, test_times, len(done))
    sides = {"test": test, "train": train}
    result = {f"{name}_{m}": side[m] for m in test for name, side in sides.items() if side}
    return {**result, "fit_time": fit_times, "test_time": test_times}


def fit_and_score(
    algo: AlgoBase,
    trainset: Trainset,
    testset: Iterable[Any],
    measures: Iterable[str],
    return_train_measures: bool = False,
    *,
    threshold: float | None = None,
) -> Scores:
    """One fold's (test measures, train measures, fit time, test time).

    >>> from surprise_ext.model_selection.validation import fit_and_score
    >>> list(fit_and_score(model, model.trainset, [("ann", "Jaws", 4)], ["mae"])[0])
    ['mae']
    """
    wanted = Measures.parse(measures, threshold, return_train_measures)
    return fit_and_run(algo, Fold(trainset, list(testset)), [{}], wanted.of)[0]


def print_summary(
    algo: AlgoBase,
    measures: Iterable[str],
    test_measures: Mapping[str, Any],
    train_measures: Mapping[str, Any],
    fit_times: Sequence[float],
    test_times: Sequence[float],
    n_splits: int,
) -> None:
    """The table of `cross_validate(verbose=True)`: Surprise's, with room for longer names.

    >>> from surprise_ext.model_selection.validation import print_summary
    >>> print_summary(model, ["mae"], {"mae": [0.7]}, {}, [1], [2], 1)  # doctest: +ELLIPSIS
    Evaluating MAE of algorithm KNNBasic on 1 split(s).
    ...
    """
    rows = {"": [*(f"Fold {fold + 1}" for fold in range(n_splits)), "Mean", "Std"]}

    def add(label: str, values: Any, digits: int) -> None:
        rows[label] = [f"{one:.{digits}f}" for one in (*values, np.mean(values), np.std(values))]

    for side, values_of in (("testset", test_measures), ("trainset", train_measures)):
        for name, values in values_of.items():
            add(f"{name.upper()} ({side})", values, 4)
    add("Fit time", fit_times, 2)
    add("Test time", test_times, 2)

    names, width = ", ".join(measures).upper(), max(18, 1 + max(map(len, rows)))
    print(f"Evaluating {names} of algorithm {type(algo).__name__} on {n_splits} split(s).\n")
    for label, cells in rows.items():
        print(label.ljust(width) + "".join(cell.ljust(8) for cell in cells))
