"""Cross-validation of one algorithm, by the metrics that Surprise's `measures=` names."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from surprise import AlgoBase, Trainset, accuracy

from .._core import checks
from .._core.parallel import Processes, runs_here
from .._data.feedback import AUTO
from .._judging.fold import Fold
from .._judging.metrics import LIST_METRICS, RATING_METRICS, Metric
from .._judging.plan import Plan, estimates_ratings
from .._judging.runs import DivergedRun, Job, Run, run_all
from ._folds import folds_of

__all__ = ["cross_validate", "fit_and_score", "print_summary"]

OF_RATINGS = ["rmse", "mse", "mae", "fcp", "coverage"]
USUAL_MEASURES = ("rmse", "mae")
USUAL_FOR_LISTS = ("ndcg@10", "recall@10")  # where there are no ratings to estimate
FOR_LISTS = ", ".join(f"'{name}@10'" for name in LIST_METRICS)


class UnknownMeasureError(ValueError, AttributeError):
    """Also an AttributeError, which is what Surprise raises."""


class Scores(NamedTuple):
    """As Surprise's `fit_and_score` returns them."""

    test: dict[str, float]
    train: dict[str, float]
    fit_time: float
    test_time: float


@dataclass(frozen=True)
class WantedMetrics:
    """The metrics that `measures=` names, and how to get them from a Run."""

    names: tuple[str, ...]
    on_trainset: bool
    plan: Plan

    @classmethod
    def parse(
        cls, names: Iterable[str], threshold: Any, on_trainset: bool, include_seen: Any
    ) -> WantedMetrics:
        lowered = tuple(str(name).lower() for name in checks.listed("measures", names))
        for name in lowered:
            # A function that was added to Surprise's `accuracy` counts, as it does there.
            if not (_is_built_in(name) or callable(getattr(accuracy, name, None))):
                known = [*OF_RATINGS, *(f"{metric}@10" for metric in LIST_METRICS)]
                raise UnknownMeasureError(
                    f"{checks.shown(name)} is no measure.{checks.did_you_mean(name, known)} Give "
                    "'rmse', 'mse', 'mae', 'fcp' or 'coverage'; or one that judges lists from the "
                    f"whole catalogue, at any cutoff: {FOR_LISTS}."
                )
        longest = max(map(_cutoff, lowered), default=0) or None
        return cls(lowered, bool(on_trainset), Plan(threshold, include_seen, longest))

    def of(self, run: Run) -> Scores:
        test = {name: self._value(run, name) for name in self.names}
        train = {}
        if self.on_trainset:  # where no list can have a hit, as it holds only unseen items
            again = type(run)(run.algo, run.fold.on_itself)
            train = {name: math.nan if _cutoff(name) else self._value(again, name) for name in test}
        return Scores(test, train, run.fit_seconds, run.test_seconds)

    def to_choose_by(self, run: Run) -> Scores:
        """Return the scores for a search, which cannot rank settings without a coverage."""
        scores = self.of(run)
        if math.isnan(scores.test.get("coverage", 0)):
            raise ValueError(
                f"{type(run.algo).__name__} counts no neighbours, so it has no coverage to choose "
                "a setting by. Leave 'coverage' out of measures."
            )
        return scores

    def _value(self, run: Run, name: str) -> float:
        if cutoff := _cutoff(name):
            return _metric(name).overall(run.listed(self.plan, cutoff))
        if name == "coverage" and isinstance(run, DivergedRun):
            return 0.0
        if _is_built_in(name):
            return _metric(name).overall(run.estimated)
        return getattr(accuracy, name)(run.predictions, verbose=0)

    def resolved(self, fold: Fold, algo: Any) -> WantedMetrics:
        """Return the metrics for this data. One of ratings that could tell nothing is refused."""
        # FCP asks only for an order, which any score gives.
        useless = []
        if fold.is_one_class:
            useless = OF_RATINGS
        elif not estimates_ratings(algo):
            useless = [name for name in OF_RATINGS if name != "fcp"]
        built_in = filter(_is_built_in, self.names)
        if of_ratings := [name.upper() for name in built_in if name in useless]:
            cause = "This model's scores are no ratings"
            if fold.is_one_class:
                cause = "These are events or clicks, and no ratings"
            raise ValueError(
                f"{cause}, so {' and '.join(of_ratings)} cannot tell a good model from a bad one. "
                f"Give measures for lists: {FOR_LISTS}."
            )
        return replace(self, plan=self.plan.resolved(fold.train))


def _cutoff(name: str) -> int:
    """0 unless it is a measure for lists."""
    metric, _, n = name.partition("@")
    is_valid = metric in LIST_METRICS and n.isdecimal() and len(n) < 30
    return min(int(n), checks.LARGEST_COUNT) if is_valid else 0


def _is_built_in(name: str) -> bool:
    """Surprise has no coverage, so one in its `accuracy` is the user's own, and comes first."""
    if name == "coverage":
        return not hasattr(accuracy, name)
    return name in OF_RATINGS or bool(_cutoff(name))


def title_of(name: str) -> str:
    """Return a measure's name as a plot shows it."""
    return _metric(name).title + (f"@{_cutoff(name)}" if _cutoff(name) else "")


def larger_is_better(name: str) -> bool:
    if not _is_built_in(name):
        raise UnknownMeasureError(
            f"A search cannot tell whether a larger {name!r} is better. Use cross_validate for it."
        )
    return not _metric(name).lower_is_better


def _metric(name: str) -> Metric:
    return LIST_METRICS[name.partition("@")[0]] if _cutoff(name) else RATING_METRICS[name]


def cross_validate(
    algo: AlgoBase,
    data: Any,
    measures: Iterable[str] = USUAL_MEASURES,
    cv: Any = None,
    return_train_measures: bool = False,
    n_jobs: int | None = 1,
    pre_dispatch: Any = "2*n_jobs",
    verbose: bool = False,
    *,
    threshold: float | str | None = AUTO,
    include_seen: bool = False,
) -> dict[str, Any]:
    """Fit and score any algorithm on each fold, with Surprise's arguments and result.

    Args:
        algo: Any Surprise algorithm.
        data: A Dataset of ratings or events, a DataFrame or a sparse matrix.
        measures: Surprise's word for metrics: "rmse", "mse", "mae" and "fcp". "coverage" is the
            share of ratings that have enough neighbours for an estimate, and is NaN for a model
            without neighbours. For lists, "ndcg@10", and likewise precision, recall, f1, map, mrr,
            hit, coverage, novelty, diversity and gini, at any cutoff. Those are NaN on the
            trainset. For clicks, events and `KNNRidge`, the default is "ndcg@10" and "recall@10".
        cv: A number of folds, a splitter, or a list of (trainset, testset). By default events
            with times are split by them, and anything else into five random folds.
        return_train_measures, n_jobs, pre_dispatch, verbose: As in Surprise.
        threshold: The least rating of a relevant item. "auto" is 3.5 on five stars and the same
            place on another scale; events and counts have none. With None, every item is relevant.
        include_seen: Judge lists that may repeat a user's items, by all that the user went on to
            take. By default only discoveries count.

    Returns:
        A dict with an array such as "test_rmse" for each metric, and "fit_time" and "test_time".

    Raises:
        ValueError: For an unknown metric, a metric of ratings where there are none to estimate, a
            bad `cv`, or a fold with nothing to judge.

    >>> from surprise_ext.model_selection import LeaveLastOut, cross_validate
    >>> scores = cross_validate(model, ratings, ["hit@1"], cv=LeaveLastOut(), threshold=None)
    >>> print(scores["test_hit@1"])
    [0.2]
    """
    metrics = WantedMetrics.parse(measures, threshold, return_train_measures, include_seen)
    folds, n_folds, first = folds_of(cv, data)
    if measures is USUAL_MEASURES and (first.is_one_class or not estimates_ratings(algo)):
        metrics = WantedMetrics.parse(
            USUAL_FOR_LISTS, threshold, return_train_measures, include_seen
        )
    metrics = metrics.resolved(first, algo)
    del first
    is_alone = runs_here(n_jobs)  # or else threads might share the algorithm
    jobs = (Job(algo if is_alone else copy.deepcopy(algo), fold) for fold in folds)
    processes = Processes(n_jobs, "Folds", verbose, options={"pre_dispatch": pre_dispatch})
    done = list(run_all(jobs, n_folds, metrics.of, processes))
    tests, trains, fit_times, test_times = zip(*(scores for (scores,) in done), strict=True)
    test = {name: np.array([scores[name] for scores in tests]) for name in tests[0]}
    train = {name: np.array([scores[name] for scores in trains]) for name in trains[0]}
    if verbose:
        print_summary(algo, metrics.names, test, train, fit_times, test_times, len(done))
    sides = {"test": test, "train": train} if train else {"test": test}
    result = {f"{side}_{name}": sides[side][name] for name in test for side in sides}
    return {**result, "fit_time": fit_times, "test_time": test_times}


def fit_and_score(
    algo: AlgoBase,
    trainset: Trainset,
    testset: Iterable[Any],
    measures: Iterable[str],
    return_train_measures: bool = False,
    *,
    threshold: float | str | None = AUTO,
    include_seen: bool = False,
) -> Scores:
    """Fit and score one fold. Arguments and errors are those of `cross_validate`.

    Returns:
        The metrics on the testset, those on the trainset, and the seconds of the fit and the test.

    >>> from surprise_ext.model_selection.validation import fit_and_score
    >>> list(fit_and_score(model, model.trainset, [("ann", "Jaws", 4)], ["mae"])[0])
    ['mae']
    """
    metrics = WantedMetrics.parse(measures, threshold, return_train_measures, include_seen)
    fold = Fold(trainset, testset)
    here = Processes(1, "Folds", show=False)
    [[scores]] = run_all([Job(algo, fold)], 1, metrics.resolved(fold, algo).of, here)
    return scores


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
        rows[label] = [
            f"{value:.{digits}f}" for value in (*values, np.mean(values), np.std(values))
        ]

    for side, values_of in (("testset", test_measures), ("trainset", train_measures)):
        for name, values in values_of.items():
            add(f"{name.upper()} ({side})", values, 4)
    add("Fit time", fit_times, 2)
    add("Test time", test_times, 2)

    names, width = ", ".join(measures).upper(), max(18, 1 + max(map(len, rows)))
    print(f"Evaluating {names} of algorithm {type(algo).__name__} on {n_splits} split(s).\n")
    for label, cells in rows.items():
        print(label.ljust(width) + "".join(cell.ljust(8) for cell in cells))
