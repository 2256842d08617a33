"""A study's finished runs on disk. Wherever it is in doubt, a run is repeated.

A run is named by its pickled algorithm, its data and what is asked of it. Its file also lists the
user's modules that were loaded, and counts only while their text is the same. They cannot be part
of the name, since a fit may import one that nothing has loaded before.
"""

from __future__ import annotations

import os
import pickle
import tempfile
import warnings
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import joblib

from .._data.dataset import TimedTestset
from .._data.ratings import Ratings
from .._data.saved_ratings import ratings_to_plain
from .._judging.fold import Fold
from .._judging.runs import Run
from .._model.subclasses import is_ours
from ..model_selection.search import NestedSearch
from ._sources import Source, describe_this_package, find_loaded_sources, is_on_disk

# The attributes of our models and of a search that change no score, or that a fit replaces.
IDLE_IN_A_MODEL = {"_fitted_", "_file_mode_", "trainset", "verbose", "n_threads"}
IDLE_IN_A_SEARCH = {
    *("n_jobs", "joblib_verbose", "pre_dispatch"),
    "param_distributions",  # the settings have been drawn from them already
    *("cv_results", "best_estimator", "best_params", "best_score", "best_index"),
}
# The fields of a Schema that say where the rows came from, and not what they are.
IDLE_IN_A_SCHEMA = {"mode", "batches"}


class Cache:
    """One pickle for each fit. It is read and written by the calling process alone."""

    def __init__(self, folder: Any, algos: Mapping[Hashable, Any]) -> None:
        self.folder = Path(folder).expanduser()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._package = describe_this_package()
        self._sources = find_loaded_sources()
        # Before any fit, which may change what an algorithm refers to.
        self._algos = {id(algo): _digest_algorithm(label, algo) for label, algo in algos.items()}
        self._folds: WeakKeyDictionary[Fold, str] = WeakKeyDictionary()

    def key(self, label: Hashable, algo: Any, fold: Fold, question: Any) -> str | None:
        """Return the name of a run, or None if it cannot be kept.

        `question` is what is asked of the fitted algorithm.
        """
        if id(algo) in self._algos:
            of_algo = self._algos[id(algo)]
        else:  # a reference row
            of_algo = _digest_algorithm(label, algo)
        if of_algo is None:
            return None
        if fold not in self._folds:
            self._folds[fold] = _digest_fold(fold)
        return joblib.hash((self._package, of_algo, self._folds[fold], repr(question)))

    def load(self, key: str) -> list[dict[str, Any]] | None:
        """Return the scores, or None if they are missing, unreadable or of other code."""
        with suppress(Exception), open(self.folder / f"{key}.pickle", "rb") as file:
            sources = pickle.load(file)
            has_new_module = not self._sources <= sources
            if not has_new_module and all(map(is_on_disk, sources - self._sources)):
                return pickle.load(file)
        return None

    def save(self, key: str, scores: list[dict[str, Any]]) -> None:
        """Keep each variant's scores, as `score_with_sources` has given them."""
        sources: set[Source] = self._sources.union(*(variant["sources"] for variant in scores))
        with tempfile.NamedTemporaryFile(dir=self.folder, suffix=".draft", delete=False) as file:
            pickle.dump(sources, file)
            import_module("cloudpickle").dump(scores, file)
        os.replace(file.name, self.folder / f"{key}.pickle")


def score_with_sources(score: Callable[[Run], dict[str, Any]], run: Run) -> dict[str, Any]:
    """Return the scores, and the user's modules in the process that has done the run."""
    return score(run) | {"sources": find_loaded_sources()}


def _digest_algorithm(label: Hashable, algo: Any) -> str | None:
    from ._digest import digest  # only now, since it loads cloudpickle

    try:
        return digest(_without_idle_parts(algo))
    except Exception as error:  # pickling runs the user's code, which may raise anything
        warnings.warn(
            f"The cache cannot tell whether {label!r} has changed, so it is run every time. "
            f"Its code refers to something that cannot be pickled ({error}). Create that inside "
            "the function that uses it.",
            stacklevel=2,
        )
        return None


def _without_idle_parts(algo: Any) -> Any:
    """Any other algorithm counts whole, since its fit may go on from an earlier one."""
    if isinstance(algo, NestedSearch):
        search = type(algo.search), _without(vars(algo.search), IDLE_IN_A_SEARCH)
        return vars(algo) | {"search": search}
    if is_ours(algo):
        return type(algo), _without(vars(algo), IDLE_IN_A_MODEL)
    return algo


def _digest_fold(fold: Fold) -> str:
    with_times = fold.carrier.held if isinstance(fold.carrier, TimedTestset) else fold.held
    parts = (fold.train, fold.pasts, fold.held, with_times)
    return joblib.hash([_digest_ratings(part) for part in parts])


def _digest_ratings(ratings: Ratings) -> str:
    plain = ratings_to_plain(ratings)
    return joblib.hash(plain | {"schema": _without(plain["schema"], IDLE_IN_A_SCHEMA)})


def _without(fields: Mapping[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: fields[name] for name in sorted(fields.keys() - names)}
