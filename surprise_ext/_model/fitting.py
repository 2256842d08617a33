"""Construction, `fit`, and what a fitted model holds and saves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from surprise import Trainset
from surprise.prediction_algorithms.knns import SymmetricAlgo

from .._core import baselines, checks
from .._core.neighbors import Estimator
from .._core.parallel import Workers, thread_count
from .._core.ratings import Ratings, flatten_trainset, read_trainset
from .._measures import options as measures
from .._measures.custom import custom_matrix
from .._measures.profiles import Profiles
from .._measures.storage import OnDemandSimilarities, Storage, empty_dense, from_plain, storage_of
from .ids import Ids
from .saving import stamped, unstamped

Model = TypeVar("Model", bound="Fitting")

ARGUMENTS = ["k", "min_k", "sim_options", "bsl_options", "verbose", "n_threads", "damping"]


class TrainsetView:
    """Everything that is derived from one trainset alone. It is never saved."""

    def __init__(self, trainset: Trainset, ratings: Ratings) -> None:
        self.trainset = trainset
        self.ratings = ratings
        self.users = Ids("user", trainset._raw2inner_id_users)
        self.items = Ids("item", trainset._raw2inner_id_items)
        self.warned: set[str] = set()

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self.warned:
            self.warned.add(topic)
            checks.warn(message)


class Fitting(SymmetricAlgo):
    """The part of a k-NN class that comes before any prediction."""

    # For a subclass whose __init__ goes straight to one of Surprise's.
    n_threads: int | None = None
    damping: float = 0

    # Derived from `sim`, and dropped whenever it is assigned.
    _options: dict[str, Any] | None = None  # the built-in measure's, if `sim` is just that
    _graph: tuple[int, tuple[Any, ...]] | None = None  # k, and the arguments of its Rows

    _cached_view: TrainsetView | None = None

    def __init__(
        self,
        k: int = 40,
        min_k: int = 1,
        sim_options: Mapping[str, Any] | None = None,
        verbose: bool = True,
        *,
        bsl_options: Mapping[str, Any] | None = None,
        n_threads: int | None = None,
        damping: float = 0,
        **kwargs: Any,
    ) -> None:
        for key in kwargs:
            _warn_of_unknown_argument(type(self).__name__, key)
        super().__init__(
            sim_options=_own_copy("sim_options", sim_options),
            bsl_options=_own_copy("bsl_options", bsl_options),
            verbose=verbose,
        )
        self.k, self.min_k, self.n_threads, self.damping = k, min_k, n_threads, damping

    def fit(self: Model, trainset: Trainset) -> Model:
        # Everything is checked first, so that bad input leaves an earlier fit as it was.
        self._settings()
        self._workers()
        baselines.parse_bsl_options(self.bsl_options)
        checks.warn_of_unknown_keys("bsl_options", self.bsl_options, baselines.KEYS)
        self._builtin_options()
        return self._fit_checked(
            *read_trainset(trainset, measures.parse_user_based(self.sim_options))
        )

    def _fit_checked(self: Model, trainset: Trainset, ratings: Ratings) -> Model:
        self._drop_similarities()
        self.sim_options["user_based"] = measures.parse_user_based(self.sim_options)
        SymmetricAlgo.fit(self, trainset)
        self._cached_view = TrainsetView(trainset, ratings)
        self._fit_statistics()
        self.sim = self.compute_similarities()
        self._options = self._builtin_options()
        return self

    def _builtin_options(self) -> dict[str, Any] | None:
        """The checked `sim_options`, unless the user supplies the similarities."""
        if not inherits(self, "compute_similarities", Fitting):
            return None
        options = measures.parse_sim_options(self.sim_options)
        return None if options.is_custom else asdict(options)

    def _fit_statistics(self) -> None:
        """Set the class's own attributes, such as `means`."""

    def _estimator(self, yr: Any, damping: float, newcomer: Any = None) -> Estimator:
        """The class's estimate formula over `yr`, which the newcomer joins if one is given."""
        raise NotImplementedError

    def compute_baselines(self) -> tuple[np.ndarray, np.ndarray]:
        ratings = self._view.ratings
        if self.bu is None:  # type: ignore[has-type]
            settings = baselines.parse_bsl_options(self.bsl_options)
            self._say(f"Estimating biases using {settings['method']}...")
            self.bu, self.bi = baselines.fit_biases(ratings, settings)
        return self.bu, self.bi

    def compute_similarities(self) -> np.ndarray | OnDemandSimilarities:
        options = measures.parse_sim_options(self.sim_options)
        measures.warn_of_likely_mistakes(self.sim_options, options)
        view, user_based = self._view, options.user_based
        profiles = self._profiles(options)

        self._say(f"Computing the {options.label} similarity matrix...")
        result: np.ndarray | OnDemandSimilarities
        if options.is_custom:
            ids, yr = (
                (view.users, self.trainset.ir) if user_based else (view.items, self.trainset.ur)
            )
            result = custom_matrix(options, profiles.xr, yr, ids.raw.tolist())
        elif options.is_dense(profiles.xr.n_rows):
            matrix = empty_dense(profiles.xr.n_rows)
            result = OnDemandSimilarities(profiles, options)._fill(matrix, self._workers())
        else:
            result = OnDemandSimilarities(profiles, options)
        self._say("Done computing similarity matrix.")
        return result

    def _profiles(self, options: measures.Options) -> Profiles:
        ratings = self._view.ratings
        xr = ratings.sorted_xr(options.user_based)
        if options.is_custom or not options.measure.needs_baselines:
            return Profiles(xr, xr, ratings.scale)
        bx, by = self.switch(*self.compute_baselines())
        return Profiles(xr, xr, ratings.scale, (ratings.mean, np.array(bx), np.array(by)))

    @property
    def sim(self) -> Any:
        """The similarities by inner id: an ndarray or, on demand, an object that acts as one."""
        if "sim" not in self.__dict__:
            raise checks.not_fitted(self)
        return self.__dict__["sim"]

    @sim.setter
    def sim(self, value: Any) -> None:
        self._drop_similarities()
        self.__dict__["sim"] = value

    @sim.deleter
    def sim(self) -> None:
        self._drop_similarities()

    def _drop_similarities(self) -> None:
        for name in ("sim", "_storage", "_options", "_graph", "_graph_rows"):
            self.__dict__.pop(name, None)

    @cached_property
    def _storage(self) -> Storage:
        return storage_of(self.sim, self._view.ratings.xr(self._user_based).n_rows)

    @property
    def _view(self) -> TrainsetView:
        """Rebuilt after loading, and for a subclass whose `fit` sets `trainset` itself."""
        view, trainset = self._cached_view, getattr(self, "trainset", None)
        if trainset is None:
            raise checks.not_fitted(self)
        if view is None or view.trainset is not trainset:
            view = self._cached_view = TrainsetView(trainset, flatten_trainset(trainset))
        return view

    @property
    def _user_based(self) -> bool:
        return bool(self.sim_options["user_based"])

    def _settings(self) -> tuple[int, int, float]:
        """k, min_k and damping, which may change between predictions."""
        return (
            checks.whole_number("k", self.k, 1),
            checks.whole_number("min_k", self.min_k, 0),
            checks.number("damping", self.damping),
        )

    def _workers(self) -> Workers:
        return Workers(thread_count(self.n_threads), bool(self.verbose))

    def _say(self, line: str) -> None:
        if self.verbose:
            print(line)

    def __getstate__(self) -> dict[str, Any]:
        derived = ("_cached_view", "_storage", "_graph_rows")
        state = {name: value for name, value in self.__dict__.items() if name not in derived}
        if isinstance(state.get("sim"), OnDemandSimilarities):
            state["_on_demand"] = state.pop("sim")._to_plain()
        return stamped(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = unstamped(state)
        if "_on_demand" in state:
            state["sim"] = from_plain(state.pop("_on_demand"))
        self.__dict__.update(state)


def inherits(model: object, method: str, owner: type) -> bool:
    """Whether neither a subclass nor the instance has replaced the owner's method."""
    return getattr(getattr(model, method), "__func__", None) is getattr(owner, method)


def _own_copy(name: str, options: Any) -> dict[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        example = "{'name': 'jaccard'}" if name == "sim_options" else "{'reg_u': 5}"
        raise TypeError(f"{name}={options!r} is not valid: give a dict, such as {example}.")
    return dict(options or {})


def _warn_of_unknown_argument(class_name: str, key: str) -> None:
    if key in measures.KEYS or key in baselines.KEYS:
        home = "sim_options" if key in measures.KEYS else "bsl_options"
        hint = f" Did you mean {home}={{{key!r}: ...}}?"
    else:
        hint = checks.did_you_mean(key, ARGUMENTS)
    checks.warn(f"{class_name} has no argument {key!r}, so it is ignored.{hint}")
