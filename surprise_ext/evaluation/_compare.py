"""Several algorithms on the same folds."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import chain
from numbers import Real
from typing import Any

import pandas as pd
from joblib import delayed

from .._core import checks
from .._core.parallel import run_jobs
from .._model.knn import shares_fits
from ..model_selection._runs import Run, Variant
from ..model_selection.split import KFold, folds_of
from ._arguments import Algorithms, has_k, parse_ks
from ._scoring import Scoring, run_copy


def compare(
    algos: Algorithms,
    data: Any,
    cv: Any = 5,
    n_jobs: int | None = 1,
    random_state: Any = None,
    *,
    k: int = 10,
    threshold: float | None = 3.5,
    undefined: float = 0,
    top_n: int | None = None,
    top_threshold: float | None = 4,
    verbose: bool = False,
    ks: Iterable[int] | None = None,
    by: str | None = None,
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
    options = k, threshold, undefined, top_n, top_threshold, verbose, ks
    return Comparison(algos, data, cv, n_jobs, by == "user", *options).table(by)


class Comparison:
    """The runs of `compare`, from which each of its tables can be made."""

    def __init__(
        self,
        algos: Algorithms,
        data: Any,
        cv: Any,
        n_jobs: int | None,
        with_users: bool,
        k: int = 10,
        threshold: float | None = 3.5,
        undefined: float = 0,
        top_n: int | None = None,
        top_threshold: float | None = 4,
        verbose: bool = False,
        ks: Iterable[int] | None = None,
    ) -> None:
        checks.algorithms("algos", algos)
        at_k = (
            checks.whole_number("k", k, 1),
            checks.threshold("threshold", threshold),
            checks.number("undefined", undefined, 0, 1),
        )
        ks, (folds, n_folds) = parse_ks(ks), folds_of(cv, data)
        if (first := next(folds, None)) is None:
            raise ValueError("cv gave no folds. Give a splitter with at least one.")
        has_ratings = threshold is not None and not first.is_one_class
        scoring = Scoring.choose(algos, has_ratings, top_n, top_threshold, at_k)

        fits = [
            (label, algo, one) for label, algo in scoring.entrants(algos) for one in _fits(algo, ks)
        ]
        score = partial(_scores, scoring, with_users)
        tasks = (
            delayed(run_copy)(algo, fold, variants, score)
            for fold in chain([first], folds)
            for _, algo, variants in fits
        )
        done = run_jobs(
            tasks, n_folds and n_folds * len(fits), n_jobs, "Comparing", verbose, log=True
        )
        self._scores = list(chain.from_iterable(done))
        self._names = [
            {"algorithm": label} | ({"k": variant.get("k", math.nan)} if ks else {})
            for label, _, variants in fits
            for variant in variants
        ]

    def table(self, by: str | None) -> pd.DataFrame:
        rows = []
        for at, name in enumerate(self._names):
            by_fold = [scores[by == "user"] for scores in self._scores[at :: len(self._names)]]
            rows += [name | row for row in (_unaveraged(by_fold) if by else [_averaged(by_fold)])]
        if by == "user":
            return pd.concat(map(_frame_of_users, rows), ignore_index=True)
        return pd.DataFrame(rows)


def _scores(scoring: Scoring, with_users: bool, run: Run) -> tuple[dict[str, Any], ...]:
    return scoring.of_fold(run), scoring.of_users(run) if with_users else {}


def _fits(algo: Any, ks: list[int] | None) -> list[list[Variant]]:
    """For each fit, the variants that share it."""
    if not (ks and has_k(algo)):
        return [[{}]]
    variants: list[Variant] = [{"k": k} for k in dict.fromkeys(ks)]
    return [variants] if shares_fits(type(algo)) else [[variant] for variant in variants]


def _unaveraged(by_fold: list[Any]) -> list[dict[str, Any]]:
    return [{"fold": fold, **row} for fold, row in enumerate(by_fold)]


def _averaged(by_fold: list[Any]) -> dict[str, float]:
    row: dict[str, float] = {}
    for metric, values in pd.DataFrame(by_fold).items():
        row |= {str(metric): values.mean(), f"{metric}_std": values.std(ddof=0)}
    return row


def _frame_of_users(row: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame({**row, "algorithm": [row["algorithm"]] * len(row["user"])})
