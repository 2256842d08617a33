"""Searches over settings. Those that differ only in k, min_k or damping share one fit."""

import copy
from collections.abc import Iterable, Mapping
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from surprise.dataset import DatasetUserFolds
from surprise.model_selection import search as stock
from surprise.model_selection import split as stock_split
from surprise.utils import get_rng

from .. import _migrations
from .._core import checks
from .._core.parallel import Processes
from .._data.dataset import ArrayDataset
from .._data.feedback import AUTO
from .._data.ids import objects
from .._data.ratings import Ratings
from .._judging.fold import Fold
from .._judging.plan import estimates_ratings
from .._judging.runs import Job, run_all
from .._measures.options import formula_keys, without_unused
from .._model.knn import fit_key, shares_fits
from .._neighbors.estimates import Voting
from ..datasets._load import as_dataset
from ._folds import folds_of, splitter_for
from .validation import USUAL_FOR_LISTS, USUAL_MEASURES, Scores, WantedMetrics, larger_is_better

__all__ = ["BaseSearchCV", "GridSearchCV", "RandomizedSearchCV"]


class BaseSearchCV(stock.BaseSearchCV):
    """What both searches share. A subclass sets `param_combinations`, as in Surprise."""

    __repr__ = checks.call_repr

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.threshold: Any = AUTO
        self.include_seen = False
        self._is_quiet = False  # its fits print nothing
        self._seed: int | None = None  # for algorithms that have none

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(_migrations.with_all_arguments(state, type(self)))

    def fit(self, data: Any) -> None:
        """Score every setting on the same folds. Then `best_params`, `best_score`, `best_estimator`
        and `cv_results` are set, as in Surprise.

        Args:
            data: A Dataset of ratings or events, a DataFrame or a sparse matrix.

        Raises:
            ValueError: If there is no setting to try, or as `cross_validate` does.
        """
        if self.refit and isinstance(data, DatasetUserFolds):
            raise ValueError(
                "refit is not possible with data from load_from_folds, which has no whole to fit. "
                "Give refit=False, and fit best_estimator yourself."
            )
        metrics = WantedMetrics.parse(
            self.measures, self.threshold, self.return_train_measures, self.include_seen
        )
        larger = {name: larger_is_better(name) for name in metrics.names}
        settings = self._usable_settings()
        if not len(settings):
            raise ValueError("There is no setting to try. Give each parameter at least one value.")
        data = as_dataset(data) if self.refit else data
        results = _table(self._scores(settings, data, metrics), larger)
        results["params"] = settings
        results |= {f"param_{key}": [setting[key] for setting in settings] for key in settings[0]}

        means = {name: results[f"mean_test_{name}"] for name in larger}
        best = {m: means[m].argmax() if larger[m] else means[m].argmin() for m in means}
        estimators = {name: self.algo_class(**settings[place]) for name, place in best.items()}
        self.param_combinations = settings  # so that `best_index` points into it
        self.best_index, self.best_estimator, self.cv_results = best, estimators, results
        self.best_params = {name: settings[place] for name, place in best.items()}
        self.best_score = {name: means[name][place] for name, place in best.items()}
        if self.refit:
            self._refit(data.build_full_trainset(), larger[self.refit])

    def _usable_settings(self) -> Any:
        """Return the settings, with a formula's arguments only where the measure takes them.

        A grid hands every key to every measure. Settings that differ only in keys that their
        measure lacks become one. A user's class gets them all, as it may read them.
        """
        settings = self.param_combinations
        drawn_from = getattr(self, "param_distributions", {}).get("sim_options", [])
        keys = formula_keys([*drawn_from, *(setting.get("sim_options") for setting in settings)])
        if not keys or not shares_fits(self.algo_class):
            return settings
        distinct: dict[Any, dict[str, Any]] = {}
        for given in settings:
            setting = {**given, "sim_options": without_unused(given["sim_options"], keys)}
            voting = tuple(repr(setting.get(name)) for name in Voting._fields)
            distinct.setdefault((fit_key(setting), voting), setting)
        return list(distinct.values())

    def _refit(self, trainset: Any, is_larger_better: bool) -> None:
        """Fit the best setting to all data. If it diverges only there, the next best takes over."""
        metric, means = self.refit, self.cv_results[f"mean_test_{self.refit}"]
        order = np.argsort(-means if is_larger_better else means, kind="stable")
        for place in order:
            setting = self.param_combinations[place]
            estimator = self.algo_class(**setting)
            try:
                estimator.fit(trainset)
            except checks.DivergedError:
                if place == order[-1]:
                    raise
                checks.warn(f"{setting} diverged on all data, so the next best setting is taken.")
                continue
            self.best_index[metric], self.best_estimator[metric] = place, estimator
            self.best_params[metric], self.best_score[metric] = setting, means[place]
            return

    def _scores(self, settings: Any, data: Any, metrics: WantedMetrics) -> list[list[Scores]]:
        """By setting and fold. A task is one group of settings on one fold."""
        folds = list(folds_of(self.cv, data).every)
        metrics = metrics.resolved(folds[0], self.algo_class)
        free = Voting._fields if shares_fits(self.algo_class) else ()
        groups: dict[Any, list[int]] = {}
        for place, setting in enumerate(settings):
            groups.setdefault(fit_key(setting) if free else place, []).append(place)

        def job(group: list[int], fold: Fold) -> Job:
            variants = [
                {key: settings[place][key] for key in free if key in settings[place]}
                for place in group
            ]
            setting = settings[group[0]]
            return Job(
                self.algo_class(**setting),
                fold,
                variants,
                self._is_quiet,
                setting=setting,
                seed=self._seed,
            )

        pairs = list(product(groups.values(), folds))
        options = {"pre_dispatch": self.pre_dispatch, "verbose": self.joblib_verbose}
        processes = Processes(
            self.n_jobs, "Searching", not (self.joblib_verbose or self._is_quiet), options=options
        )
        jobs = (job(*pair) for pair in pairs)
        done = list(run_all(jobs, len(pairs), metrics.to_choose_by, processes))
        scores: list[list[Scores]] = [[] for _ in settings]
        for (group, _), found in zip(pairs, done, strict=True):
            for place, scored in zip(group, found, strict=True):
                scores[place].append(scored)
        return scores


def _measures_for(algo_class: Any, measures: Iterable[str]) -> Iterable[str]:
    """Return the metrics of lists in place of the default, where no ratings are estimated."""
    is_unsuited = measures is USUAL_MEASURES and not estimates_ratings(algo_class)
    return USUAL_FOR_LISTS if is_unsuited else measures


def _table(scores: list[list[Scores]], larger: dict[str, bool]) -> dict[str, Any]:
    """`cv_results`, in Surprise's order."""
    results = {}

    def summarise(label: str, values: np.ndarray) -> None:
        results[f"mean_{label}"], results[f"std_{label}"] = values.mean(axis=1), values.std(axis=1)

    for name, is_larger in larger.items():
        values = {
            f"{side}_{name}": np.array(
                [[getattr(scored, side)[name] for scored in row] for row in scores]
            )
            for side in ("test", "train")
            if getattr(scores[0][0], side)
        }
        for fold in range(len(scores[0])):
            results |= {f"split{fold}_{label}": scored[:, fold] for label, scored in values.items()}
        for label, scored in values.items():
            summarise(label, scored)
        means = results[f"mean_test_{name}"]
        if (
            "@" in name or name == "coverage"
        ):  # equal scores are usual here, and the first must be the best
            order = np.argsort(-means, kind="stable")
        else:
            order = means.argsort()[:: -1 if is_larger else 1]
        results[f"rank_test_{name}"] = order.argsort() + 1
    for label in ("fit_time", "test_time"):
        summarise(label, np.array([[getattr(scored, label) for scored in row] for row in scores]))
    return results


class GridSearchCV(BaseSearchCV, stock.GridSearchCV):
    """Cross-validate every combination of settings, as Surprise's class does.

    Settings of a k-NN class that differ only in k, min_k or damping share one fit. Each of them
    reports that fit's whole time, and its share of the test's.

    Args:
        algo_class: The class of any Surprise algorithm.
        param_grid: For each argument, a list of values. `sim_options` and `bsl_options` are dicts
            of lists. A formula's arguments go only to the measures that take them.
        measures, cv, threshold, include_seen: As in `cross_validate`.
        refit: Fit the best settings to all data: True for the first metric, or a metric's name.
        return_train_measures, n_jobs, pre_dispatch, joblib_verbose: As in Surprise.

    Raises:
        ValueError: For an unknown metric, or a `refit` that is not among them.

    >>> from surprise_ext import KNNBasic
    >>> from surprise_ext.model_selection import GridSearchCV, KFold
    >>> grid = {"k": [1, 2], "sim_options": {"name": ["msd", "jaccard"]}, "verbose": [False]}
    >>> search = GridSearchCV(KNNBasic, grid, ["mae"], cv=KFold(3, random_state=0))
    >>> search.fit(ratings)
    >>> search.best_params["mae"]
    {'k': 1, 'sim_options': {'name': 'msd'}, 'verbose': False}
    """

    def __init__(
        self,
        algo_class: Any,
        param_grid: Mapping[str, Any],
        measures: Iterable[str] = USUAL_MEASURES,
        cv: Any = None,
        refit: bool | str = False,
        return_train_measures: bool = False,
        n_jobs: int | None = 1,
        pre_dispatch: Any = "2*n_jobs",
        joblib_verbose: int = 0,
        *,
        threshold: float | str | None = AUTO,
        include_seen: bool = False,
    ) -> None:
        measures = _measures_for(algo_class, measures)
        names = WantedMetrics.parse(measures, threshold, return_train_measures, include_seen).names
        running = {"n_jobs": n_jobs, "pre_dispatch": pre_dispatch, "joblib_verbose": joblib_verbose}
        super().__init__(algo_class, param_grid, names, cv, refit, return_train_measures, **running)
        self.threshold, self.include_seen = threshold, include_seen


class RandomizedSearchCV(BaseSearchCV, stock.RandomizedSearchCV):
    """`GridSearchCV` over a random sample of settings, for a space that is too large to try whole.

    Args:
        param_distributions: For each argument, a list or a SciPy distribution.
        n_iter: How many settings to draw.
        random_state: Decides the draw.
        algo_class, measures, cv and the others: As in `GridSearchCV`, whose errors it raises too.

    >>> from scipy.stats import randint
    >>> from surprise_ext import KNNBasic
    >>> from surprise_ext.model_selection import RandomizedSearchCV
    >>> choices = {"k": randint(1, 50), "verbose": [False]}
    >>> search = RandomizedSearchCV(KNNBasic, choices, n_iter=3, cv=2, random_state=0)
    >>> search.fit(ratings)
    >>> search.cv_results["param_k"]
    [45, 48, 1]
    """

    def __init__(
        self,
        algo_class: Any,
        param_distributions: Mapping[str, Any],
        n_iter: int = 10,
        measures: Iterable[str] = USUAL_MEASURES,
        cv: Any = None,
        refit: bool | str = False,
        return_train_measures: bool = False,
        n_jobs: int | None = 1,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        joblib_verbose: int = 0,
        *,
        threshold: float | str | None = AUTO,
        include_seen: bool = False,
    ) -> None:
        measures = _measures_for(algo_class, measures)
        names = WantedMetrics.parse(measures, threshold, return_train_measures, include_seen).names
        running = {"n_jobs": n_jobs, "pre_dispatch": pre_dispatch, "joblib_verbose": joblib_verbose}
        running |= {"refit": refit, "return_train_measures": return_train_measures}
        super().__init__(
            algo_class, param_distributions, n_iter, names, cv, random_state=random_state, **running
        )
        self.threshold, self.include_seen = threshold, include_seen

    @staticmethod
    def _sample_parameters(
        param_distributions: Mapping[str, Any], n_iter: int, random_state: Any = None
    ) -> Any:
        """Where every parameter is a list, Surprise's own draw ignores `random_state`."""
        lists = list(param_distributions.values())
        if random_state is None or any(hasattr(values, "rvs") for values in lists):
            return stock.RandomizedSearchCV._sample_parameters(
                param_distributions, n_iter, random_state
            )
        grid = objects(
            dict(zip(param_distributions, values, strict=True)) for values in product(*lists)
        )
        return get_rng(random_state).choice(grid, n_iter, replace=False)


class NestedSearch:
    """A search among the algorithms of a table. It is tuned on each fold's training part alone."""

    def __init__(self, search: Any, random_state: Any) -> None:
        if not (
            search.cv is None or isinstance(search.cv, Integral) or hasattr(search.cv, "split")
        ) or isinstance(search.cv, stock_split.PredefinedKFold):
            raise ValueError(
                "A search among the algorithms is tuned inside each training fold, so its cv "
                "cannot be ready-made folds. Give it a number of folds or a splitter."
            )
        self.search = copy.copy(search)
        if type(search) in (stock.GridSearchCV, stock.RandomizedSearchCV):
            self.search.__class__ = GridSearchCV  # the same settings, on our engine
            self.search.threshold, self.search.include_seen = AUTO, False
        self.metric, self.random_state = search.refit or search.measures[0], random_state
        self.search.refit, self.search._is_quiet = False, True
        self._estimates_ratings_ = estimates_ratings(search.algo_class)

    def tuned_on(self, train: Ratings, seed: int | None) -> tuple[Any, dict[str, Any]]:
        """Return an unfitted algorithm with the best settings, and those."""
        search, data = copy.deepcopy(self.search), ArrayDataset(train)
        search.cv = splitter_for(search.cv, data, copy.deepcopy(self.random_state))
        search._seed = seed
        search.fit(data)
        return search.best_estimator[self.metric], search.best_params[self.metric]
