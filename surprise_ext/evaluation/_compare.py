"""Several algorithms on the same folds."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd
from joblib import delayed
from surprise import AlgoBase, Dataset, Trainset
from surprise.model_selection import KFold

from .._core import checks
from .._core.parallel import run_jobs
from ._metrics import precision_recall_at_k, rating_scores
from ._ranking import evaluate_most_popular, evaluate_ranking
from ._runs import Algorithms, check_algorithms, check_dataset, fitted_copy

MOST_POPULAR = "most_popular"

Top = tuple[int, float | None]  # n and threshold of the lists


def compare(
    algos: Algorithms,
    data: Dataset,
    cv: Any = 5,
    n_jobs: int | None = 1,
    random_state: Any = None,
    *,
    k: int = 10,
    threshold: float = 3.5,
    undefined: float = 0,
    top_n: int | None = None,
    top_threshold: float | None = 4,
    verbose: bool = False,
) -> pd.DataFrame:
    """Cross-validate copies of the algorithms on the same folds. One row for each.

    The columns are algorithm, then rmse, mae, coverage, precision, recall and seconds (fit and
    test): each the mean over the folds, followed by its standard deviation, such as rmse_std.

    Args:
        algos: Labels to algorithms.
        cv: A number of folds, shuffled by `random_state`, or a Surprise splitter.
        n_jobs: As in joblib.
        k, threshold, undefined: As in `precision_recall_at_k`.
        top_n, top_threshold: With top_n, add the columns of `evaluate_ranking`, which start
            with top_, and a most_popular row.
        verbose: Show progress on stderr.
    """
    check_algorithms(algos)
    check_dataset(data)
    splitter = _splitter(cv, data, random_state)
    precision_recall = partial(
        precision_recall_at_k,
        k=checks.whole_number("k", k, 1),
        threshold=checks.number("threshold", threshold, -math.inf),
        undefined=checks.number("undefined", undefined, 0, 1),
    )
    top = None if top_n is None else (checks.whole_number("top_n", top_n, 1), top_threshold)
    labels = [*algos, MOST_POPULAR] if top else list(algos)

    def tasks() -> Iterator[Any]:
        for trainset, testset in splitter.split(data):
            for algo in algos.values():
                yield delayed(_run)(algo, trainset, testset, precision_recall, top)
            if top:
                yield delayed(_run_most_popular)(trainset, testset, top)

    total = len(labels) * getattr(splitter, "n_splits", 1) * getattr(splitter, "n_repeats", 1)
    runs = pd.DataFrame(run_jobs(tasks(), total, n_jobs, "Comparing", verbose, log=True))
    by_algorithm = runs.groupby(runs.index % len(labels))
    means, spreads = by_algorithm.mean(), by_algorithm.std(ddof=0)
    table: dict[str, Any] = {"algorithm": labels}
    for metric in runs.columns:
        table |= {metric: means[metric], f"{metric}_std": spreads[metric]}
    return pd.DataFrame(table)


def _splitter(cv: Any, data: Dataset, random_state: Any) -> Any:
    if hasattr(cv, "split") and not isinstance(cv, str):
        return cv
    n_folds = checks.whole_number("cv", 5 if cv is None else cv, 2)
    if not hasattr(data, "raw_ratings"):
        raise ValueError("This Dataset comes with its folds. Give cv=PredefinedKFold().")
    if n_folds > len(data.raw_ratings):
        raise ValueError(
            f"{n_folds} folds need as many ratings, and the data has {len(data.raw_ratings)}. "
            "Give more ratings or fewer folds."
        )
    return KFold(n_folds, random_state)


def _run(
    algo: AlgoBase,
    trainset: Trainset,
    testset: list[Any],
    precision_recall: Callable[..., tuple[float, float]],
    top: Top | None,
) -> dict[str, float]:
    algo, seconds = fitted_copy(algo, trainset)
    start = time.perf_counter()
    predictions = algo.test(testset)
    seconds += time.perf_counter() - start
    precision, recall = precision_recall(predictions)
    scores = rating_scores(algo, predictions)
    scores |= {"precision": precision, "recall": recall, "seconds": seconds}
    return scores | (_prefixed(evaluate_ranking(algo, testset, *top)) if top else {})


def _run_most_popular(trainset: Trainset, testset: list[Any], top: Top) -> dict[str, float]:
    return _prefixed(evaluate_most_popular(trainset, testset, *top))


def _prefixed(scores: dict[str, float]) -> dict[str, float]:
    return {f"top_{metric}": value for metric, value in scores.items()}
