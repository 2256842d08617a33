"""Several algorithms on the same folds: the runs, and their rows by fold or by user."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.parallel import Processes
from .._data.ratings import Ratings
from .._judging.fold import Fold
from .._judging.metrics import LIST_METRICS, RATING_METRICS, AtCutoff, Estimated
from .._judging.references import Reference, references_for
from .._judging.runs import NO_FOLDS, Job, ListRules, Run, Variant, estimates_ratings, run_all
from .._model.knn import shares_fits
from ..auto import KNNAuto
from ..model_selection.split import folds_of

Algorithms = Mapping[Hashable, Any]

USUAL_TOP_N = 10
USUAL_THRESHOLD, USUAL_TOP_THRESHOLD = checks.Usual(3.5), checks.Usual(4)
RATING_COLUMNS = ["rmse", "mae", "coverage", "precision", "recall"]


@dataclass(frozen=True)
class Wanted:
    """The arguments of `compare` that say what to measure."""

    k: int | None = None  # None for no precision and recall of estimates
    threshold: float | None = USUAL_THRESHOLD
    undefined: float = 0
    top_n: int | None = None
    top_threshold: float | None = USUAL_TOP_THRESHOLD
    include_seen: bool = False

    def columns(self, algos: Algorithms, ratings: Ratings, is_one_class: bool) -> Columns:
        """Return the columns for this data. Lists are judged unasked where nothing else can be."""
        least, top_threshold = checks.threshold("threshold", self.threshold), self.top_threshold
        checks.threshold("top_threshold", top_threshold)
        at_cutoff, undefined = None, checks.number("undefined", self.undefined, 0, 1)
        if self.k is not None:
            at_cutoff = AtCutoff(checks.whole_number("k", self.k, 1), least, undefined)
        has_ratings = self.threshold is not None and not is_one_class
        if ratings.origin.are_events:
            given = [
                one for one in (top_threshold, self.threshold) if not isinstance(one, checks.Usual)
            ]
            top_threshold = given[0] if given else None
        elif not has_ratings:
            top_threshold = None

        include_seen, lists = checks.flag("include_seen", self.include_seen), None
        if (
            self.top_n is not None
            or include_seen
            or not (has_ratings and all(map(estimates_ratings, algos.values())))
        ):
            top_n = (
                USUAL_TOP_N if self.top_n is None else checks.whole_number("top_n", self.top_n, 1)
            )
            lists = ListRules(top_n, top_threshold, include_seen)
        return Columns(has_ratings, lists, at_cutoff)


@dataclass(frozen=True)
class Columns:
    """Which metrics a table holds."""

    has_ratings: bool  # or else only lists are judged
    lists: ListRules | None
    at_cutoff: AtCutoff | None = None  # without it, there is no precision and recall of estimates

    def _estimated(self, run: Run) -> Estimated | None:
        is_judged = self.has_ratings and estimates_ratings(run.algo)
        return replace(run.estimated, at_cutoff=self.at_cutoff) if is_judged else None

    def by_fold(self, run: Run) -> dict[str, Any]:
        """Return the run's value of each column."""
        estimated, names = self._estimated(run), RATING_COLUMNS[: None if self.at_cutoff else 3]
        row = dict.fromkeys(names, math.nan)
        if estimated:
            row = {name: RATING_METRICS[name].overall(estimated) for name in names}
        seconds = run.test_seconds
        listed = self.lists and run.listed(self.lists)
        seconds = run.fit_seconds + (seconds if estimated else run.test_seconds)
        row["seconds"] = math.nan if isinstance(run.algo, Reference) else seconds
        if listed:
            row |= {f"top_{name}": metric.overall(listed) for name, metric in LIST_METRICS.items()}
        return row

    def by_user(self, run: Run) -> dict[str, Any]:
        """Return each column, with a value for each held-out user."""
        estimated = self._estimated(run)
        fold = run.tested if estimated else run.fold
        held, inner = fold.held, fold.inner_users
        counts = np.where(inner < 0, 0, fold.train.user_counts[inner])
        columns = {"user": held.users.index, "train_ratings": counts}
        columns |= dict.fromkeys(RATING_COLUMNS, math.nan)
        if estimated:
            columns |= {name: RATING_METRICS[name].by_user(estimated) for name in RATING_COLUMNS}
        if self.lists:
            listed = run.listed(self.lists)
            for name, metric in LIST_METRICS.items():
                if metric.per == "user":
                    values = np.full(len(fold.train.users) + 1, np.nan)  # -1 finds the last
                    values[listed.relevant.users] = metric.values(listed)
                    columns[f"top_{name}"] = values[inner]
        return columns


class Comparison:
    """The algorithms, the numbers of neighbours and the columns of one table."""

    def __init__(
        self, algos: Algorithms, columns: Columns, ks: list[int] | None, train: Ratings
    ) -> None:
        self.columns, self.has_ks = columns, bool(ks)
        self.entrants = list(algos.items())
        if columns.lists:
            self.entrants += references_for(train, columns.lists.include_seen).items()
        self.fits = [
            (label, algo, variants) for label, algo in self.entrants for variants in _fits(algo, ks)
        ]

    def run(
        self, folds: Iterable[Fold], n_folds: int | None, views: list[str], processes: Processes
    ) -> None:
        """Fit and judge everything. `views` are "fold" or "user": what tables may be made by."""
        fits, score = self.fits, partial(_views, self.columns, views)
        jobs = (Job(algo, fold, variants, True) for fold in folds for _, algo, variants in fits)
        done = run_all(jobs, n_folds and n_folds * len(fits), score, processes)
        self.scores = list(chain.from_iterable(done))

    def rows(self, view: str) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
        """Yield the algorithm and k of each variant, and its scores on each fold."""
        names = [(label, variant) for label, _, variants in self.fits for variant in variants]
        for place, (label, variant) in enumerate(names):
            name = {"algorithm": label} | ({"k": variant.get("k", math.nan)} if self.has_ks else {})
            yield name, [scores[view] for scores in self.scores[place :: len(names)]]

    def table(self, by: str | None) -> pd.DataFrame:
        """Return the table of `compare`."""
        if by is None:
            return pd.DataFrame([name | _averaged(scores) for name, scores in self.rows("fold")])
        rows: list[Any] = [
            name | {"fold": fold} | row
            for name, scores in self.rows(by)
            for fold, row in enumerate(scores)
        ]
        if by == "fold":
            return pd.DataFrame(rows)
        frames = (
            pd.DataFrame(row | {"algorithm": [row["algorithm"]] * len(row[by])}) for row in rows
        )
        return pd.concat(frames, ignore_index=True)


def _views(columns: Columns, views: Sequence[str], run: Run) -> dict[str, dict[str, Any]]:
    return {view: getattr(columns, f"by_{view}")(run) for view in views}


def _fits(algo: Any, ks: list[int] | None) -> list[list[Variant]]:
    """For each fit, the variants that share it."""
    if not (ks and has_k(algo)):
        return [[{}]]
    variants: list[Variant] = [{"k": k} for k in dict.fromkeys(ks)]
    return [variants] if shares_fits(type(algo)) else [[variant] for variant in variants]


def _averaged(by_fold: list[Any]) -> dict[str, float]:
    row: dict[str, float] = {}
    for metric, values in pd.DataFrame(by_fold).items():
        row |= {str(metric): values.mean(), f"{metric}_std": values.std(ddof=0)}
    return row


def several(name: str, values: Any) -> list[Any]:
    """One value or many, as a list."""
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    if not (listed := list(values) if is_many else [values]):
        raise ValueError(f"{name} is empty. Give at least one value.")
    return listed


def parse_ks(ks: Any) -> list[Any] | None:
    return None if ks is None else [checks.whole_number("k", k, 1) for k in several("ks", ks)]


def has_k(algo: Any) -> bool:
    """Whether the caller may set its number of neighbours."""
    return hasattr(algo, "k") and not isinstance(algo, KNNAuto)


def compared(
    algos: Algorithms,
    data: Any,
    cv: Any,
    wanted: Wanted,
    ks: Any,
    views: list[str],
    processes: Processes,
) -> Comparison:
    """Run the algorithms on the folds of `cv`. The first fold settles the columns."""
    checks.algorithms("algos", algos)
    ks, (folds, n_folds) = parse_ks(ks), folds_of(cv, data)
    if (first := next(folds, None)) is None:
        raise ValueError(NO_FOLDS)
    comparison = Comparison(
        algos, wanted.columns(algos, first.train, first.is_one_class), ks, first.train
    )
    comparison.run(chain([first], folds), n_folds, views, processes)
    return comparison
