"""The one adapter to Surprise's interface. A model supplies its fit and its scorer."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Generic, NoReturn, TypeVar

import numpy as np
from surprise import AlgoBase, Prediction, PredictionImpossible, Trainset

from .._core import checks, files
from .._core.parallel import Workers, collector_paused, thread_count
from .._core.predictions import build_predictions
from .._core.tuples import read_queries
from .._data.dataset import testset_of
from .._data.ratings import Ratings
from .._data.trainset import ArrayTrainset, read_trainset
from .._data.updates import check_more, extended, reduced
from .._neighbors.scorers import EstimateScorer, Histories, Scorer
from ..datasets._load import as_dataset, read_more, read_testset
from . import saving
from .file import write_model
from .fitted import Fitted
from .subclasses import overrides, uses_attribute

Fit = TypeVar("Fit", bound=Fitted)
Self = TypeVar("Self", bound="Model")

# In place of a query's actual_k, where `predict` would call it impossible.
UNKNOWN, TOO_FEW = -1, -2
UNKNOWN_REASON, TOO_FEW_REASON = "User and/or item is unknown.", "Not enough neighbors."
NO_FEATURES = (
    "This model was fitted without features, so it cannot use new ones. Leave them out, or fit a "
    "model with features."
)


def read_training_data(data: Any, needs_ir: bool = True) -> tuple[Trainset, Ratings]:
    """Return whatever `fit` takes, as a Trainset and a checked snapshot of it."""
    # The class comes first, since asking a Trainset of ours for `ur` would build it.
    if not (isinstance(data, Trainset) or {"ur", "ir"} <= set(getattr(data, "__dict__", ()))):
        dataset = as_dataset(data, "a Trainset, ")
        if not hasattr(dataset, "build_full_trainset"):
            raise TypeError(
                "This Dataset comes in folds. Fit a trainset of PredefinedKFold().split(data)."
            )
        data = dataset.build_full_trainset()
    return read_trainset(data, needs_ir)


class Predictions(list):
    """A list of Predictions, which also knows the ratings of the fit, and so what a hit is."""

    def __init__(self, predictions: Iterable[Any] = (), fitted: Ratings | None = None) -> None:
        super().__init__(predictions)
        self.fitted = fitted

    def __reduce__(self) -> tuple[Any, ...]:
        """It is saved and copied as a plain list."""
        return list, (), None, iter(self)


class Model(AlgoBase, Generic[Fit]):
    """Surprise's `AlgoBase` over one Fitted value.

    `fit` builds a Fitted and assigns it last, so a fit that fails changes nothing.

    Users subclass our models, and give their own members names such as `_fit`. So, as in `enum`,
    each private name of a model has an underscore at both ends.
    """

    _fit_class_: ClassVar[type[Fitted]]
    _fitted_: Fit | None = None
    _estimates_ratings_ = True  # and not scores of another kind, which are never clipped
    _has_own_ids_ = True  # they stay as they were fitted, whatever is assigned to `trainset`
    _ranks_by_estimates_ = False  # and not by a score of its own for lists
    _file_mode_ = files.ANY_MODE  # of the file that it was opened from
    _counts_neighbors_ = False  # in each prediction's details
    _needs_ir_ = True  # Surprise's fit reads it, so it must agree with `ur`
    _gives_float64_ = True  # as an estimate, and not Python's float

    # The settings that Surprise's class of the same name lacks, as they were passed to ours.
    _added_settings_: Mapping[str, Any] = {}

    # For a subclass whose __init__ goes straight to one of Surprise's.
    n_threads: int | None = None
    verbose = False

    @property
    def _fit_(self) -> Fit:
        if self._fitted_ is None:
            raise checks.not_fitted(self)
        return self._fitted_

    @property
    def trainset(self) -> Trainset:
        """The Trainset that was fitted."""
        if self._fitted_ is not None:
            return self._fitted_.trainset
        if "trainset" not in vars(self):
            raise checks.not_fitted(self)
        return vars(self)["trainset"]

    @trainset.setter
    def trainset(self, trainset: Trainset) -> None:
        self._take_trainset_(trainset)

    def _take_trainset_(self, trainset: Trainset) -> None:
        if self._fitted_ is None:
            self.__dict__["trainset"] = trainset
        else:
            self._fitted_ = replace(self._fitted_, trainset=trainset)

    def fit(self: Self, trainset: Any) -> Self:
        """Fit the model to a snapshot of the ratings. If that fails, it stays as it was.

        Args:
            trainset: A Trainset, a Dataset, a DataFrame, or a sparse matrix of users by items.

        Returns:
            The model.

        Raises:
            ValueError: For a bad setting, no ratings, or a rating that is not finite.
            MemoryError: At once, for a matrix that cannot fit.

        >>> from surprise_ext import KNNBasic
        >>> KNNBasic(verbose=False).fit(ratings).trainset.n_ratings
        11
        """
        self._check_settings_()
        self._adopt_(self._new_fit_(*read_training_data(trainset, self._needs_ir_)))
        return self

    def _check_settings_(self) -> None:
        """Refuse a bad setting, before the data is read."""
        self._workers_()

    def _new_fit_(self, trainset: Trainset, ratings: Ratings) -> Fit:
        """Return the fit to these ratings. It must leave the model as it is."""
        raise NotImplementedError

    def _adopt_(self, fit: Fit) -> None:
        self._fitted_ = fit

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name, as in scikit-learn. The class takes them as its arguments.

        Args:
            deep: It has no effect. scikit-learn passes it.

        Raises:
            AttributeError: If a subclass does not keep an argument in an attribute of its name.

        >>> model.get_params()["sim_options"]
        {'name': 'jaccard', 'user_based': False}
        """
        settings = self._settings_()
        if lost := [name for name in checks.parameters_of(type(self)) if name not in settings]:
            raise AttributeError(
                f"{type(self).__name__} does not keep its argument {lost[0]!r}, so its settings "
                f"cannot be read. In its __init__, write self.{lost[0]} = {lost[0]}."
            )
        return settings

    def _settings_(self) -> dict[str, Any]:
        """Return the arguments of the class that the model has kept."""
        names = checks.parameters_of(type(self))
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    def set_params(self: Self, **settings: Any) -> Self:
        """Change some settings, as in scikit-learn. Call `fit` to learn with them.

        Returns:
            The model.

        Raises:
            ValueError: For a name that is no argument of the class. Nothing is changed then.

        >>> from surprise_ext import SVD
        >>> SVD().set_params(n_factors=20, lr_all=0.01)
        SVD(n_factors=20, lr_all=0.01)
        """
        current = self.get_params()
        if unknown := [name for name in settings if name not in current]:
            raise ValueError(
                f"{type(self).__name__} has no setting {unknown[0]!r}."
                f"{checks.did_you_mean(unknown[0], current)} It has {', '.join(current) or 'none'}."
            )
        self._take_settings_(type(self)(**current | settings), list(settings))
        return self

    def _take_settings_(self, other: Any, names: list[str]) -> None:
        """Take these settings from a new model, whose class has made its attributes of them."""
        for name in names:
            setattr(self, name, getattr(other, name))
        if "_added_settings_" in vars(other):
            self._added_settings_ = other._added_settings_

    def __sklearn_clone__(self: Self) -> Self:
        """scikit-learn's own way fails on a class that copies a dict, such as `sim_options`."""
        return type(self)(**copy.deepcopy(self.get_params()))

    def updated(self: Self, events: Any, features: Any = None) -> Self:
        """Return a new model that also knows these events, with their users and items.

        This model is left as it is, so a service can go on answering from it and then swap. Nothing
        is searched. An event that the model has already is skipped, so an update can be repeated.
        Of two ratings of a pair, the later in time stays.

        Args:
            events: What `fit` takes, or a path. A frame or a file is read as the model's own data
                was. Rows without times count as the latest. None adds only features.
            features: Those of new or changed items, for a model that was fitted with features.

        Returns:
            A model of the same class. docs/models.md says what each class renews.

        Raises:
            ValueError: If the data is of another kind than the model's, such as clicks for a model
                of ratings; or for what `fit` refuses.
            KeyError: If a known id is given with another type.

        >>> today = pd.DataFrame({"user": ["new"], "item": ["Up"], "rating": [5]})
        >>> model.updated(today).recommend("new", n=1).item.tolist()
        ['Alien']
        """
        ratings = self._fit_.ratings
        more = None if events is None else read_more(events, ratings)
        if more is not None and not more.is_empty:
            check_more(more, ratings)
            ratings = extended(ratings, more)
        model = self._twin_()
        if ratings is not self._fit_.ratings or features is not None:
            model._update_(ratings, features)
        return model

    def without(self: Self, users: Any = None, items: Any = None) -> Self:
        """Return a new model that holds no id, event or feature of these users and items.

        Use it for a deletion request, or for a product that is gone. No update brings them back:
        a user's events are skipped up to the end of this model's data, and an item's for good. The
        model is renewed as by `updated`, and `KNNRidge` learns its links again if a user is gone;
        see docs/lists.md.

        Args:
            users, items: Raw ids. Those that the model does not know yet are kept out too.

        Returns:
            A model of the same class. This one is left as it is.

        Raises:
            ValueError: If no rating would be left.
            KeyError: If a known id is given with another type.

        >>> model.without(items=["Jaws"]).recommend("ann").item.tolist()
        ['Heat']
        """
        gone, catalogue = {}, self._fit_.catalogue
        for ids, given in ((catalogue.users, users), (catalogue.items, items)):
            listed = [] if given is None else checks.listed(f"{ids.kind}s", given)
            gone[ids.kind] = [ids.stored(raw_id) for raw_id in listed]
        model, ratings = self._twin_(), self._fit_.ratings
        left = reduced(ratings, gone["user"], gone["item"])
        if left.schema.deletions != ratings.schema.deletions or len(left) < len(ratings):
            model._forget_(gone)
            model._update_(left, None)
        return model

    def _forget_(self, gone: dict[str, list[Any]]) -> None:
        """Drop these users and items from all that the model holds beside its ratings."""
        if gone["item"] and (report := getattr(self, "backtest_", None)):  # it names some items
            tables = [table | {"most_listed": []} for table in report["lists"]]
            self.backtest_ = report | {"lists": tables}

    def _twin_(self: Self) -> Self:
        """Return a copy whose settings can be changed. It shares the fit."""
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, dict | list | set):
                twin.__dict__[name] = copy.copy(value)
        return twin

    def save(self, path: Any) -> None:
        """Write the model to a file of arrays and JSON, which `load_model` opens.

        A model with code of your own, such as a formula or a subclass, is written as a pickle. If
        the write fails, an earlier file stays whole. A new file is no more readable than the one
        that the model's data came from.

        Raises:
            ValueError: For an id or another value of a type that the file cannot hold.
            OSError: If the file cannot be written.

        >>> import os
        >>> model.save(os.devnull)
        """
        files.write_whole(path, partial(write_model, self), self._most_open_mode_())

    def _most_open_mode_(self) -> int:
        if self._fitted_ is None:
            return self._file_mode_
        return self._file_mode_ & self._fitted_.ratings.schema.mode

    def _runs_beside_others_(self) -> bool:
        """Return whether a fit takes one thread, so that several are best run at once.

        Such a model also has `_with_own_seed_`.
        """
        return False

    def _update_(self, ratings: Ratings, features: Any) -> None:
        """Become a model of more ratings or of fewer, without a search."""
        if features is not None:
            raise ValueError(NO_FEATURES)
        self.fit(ArrayTrainset(ratings))

    def compute_baselines(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the users' and the items' biases by inner id, as in Surprise."""
        return self._fit_.ratings.biases(self.bsl_options)

    def _scorer_(self, fit: Fit, score: str) -> Scorer:
        """Return the scorer of lists by "sum" or by "rating"."""
        raise NotImplementedError

    def _setting_(self, name: str) -> Any:
        """Return a setting that may be unknown to Surprise.

        A subclass that was written for Surprise may keep a `damping` of its own. That attribute is
        then the subclass's, and ours is what it has passed on to our class.
        """
        cls: type = type(self)
        if name in self._added_settings_ and uses_attribute(cls, name):
            return self._added_settings_[name]
        return getattr(self, name)

    def _workers_(self) -> Workers:
        return Workers(thread_count(self._setting_("n_threads")), bool(self.verbose))

    def _estimates_(
        self, users: np.ndarray, items: np.ndarray, moments: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the unclipped est and the actual_k of each query. An inner id of -1 is unknown."""
        fit, est = self._fit_, np.full(len(users), float(self.default_prediction()))
        known = self._knows_(users, items)
        histories = Histories(
            fit.catalogue, users[known], moments=None if moments is None else moments[known]
        )
        scorer: Any = self._scorer_(fit, "rating")
        est[known] = scorer.estimates(histories, items[known], self._workers_())
        return est, np.where(known, 0, UNKNOWN).astype(np.intc)

    def _knows_(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return which queries have an estimate. The others are impossible."""
        return self._fit_.ratings.knows(users, items)

    def estimate(self, u: Any, i: Any) -> Any:
        """Return the unclipped estimate for an inner user id and an inner item id.

        Raises:
            PredictionImpossible: If the model has no estimate for an unknown id.

        >>> from surprise_ext import KNNRidge
        >>> print(KNNRidge().fit(ratings).estimate(0, 2).round(3))
        0.024
        """
        ratings = self._fit_.catalogue
        user, item = (
            inner if isinstance(inner, int | np.integer) and 0 <= inner < n else -1
            for inner, n in zip((u, i), ratings.shape, strict=True)
        )
        est, actual_k = self._estimates_(np.array([user]), np.array([item]))
        if actual_k[0] == UNKNOWN:
            raise PredictionImpossible(UNKNOWN_REASON)
        return est[0]

    def _is_plain_(self) -> bool:
        """Return whether `_estimates_` gives what `predict` would."""
        return not overrides(self, "estimate", "predict")

    def default_prediction(self) -> float:
        """The estimate where there is no other: the mean of all ratings."""
        return self._fit_.ratings.mean

    def predict(
        self,
        uid: Any,
        iid: Any,
        r_ui: float | None = None,
        clip: bool = True,
        verbose: bool = False,
    ) -> Prediction:
        """Return the Prediction for one user and one item, as in Surprise.

        Args:
            uid, iid: Raw ids. An unknown one makes the prediction impossible, and is no error.
            r_ui: The true rating, which is only passed on.
            clip: Keep the estimate within the rating scale.
            verbose: Print the prediction.

        Raises:
            ValueError: If the model is not fitted. It is an AttributeError too, as in Surprise.
            KeyError: If a known id is given with another type.

        >>> print(model.predict("ann", "Jaws").est.round(2))
        4.43
        """
        self._fit_.refuse_mistyped_ids(uid, iid)
        clip = clip and self._estimates_ratings_
        if self._has_own_ids_ and not overrides(self, "estimate"):
            return self._predictions_([(uid, iid, r_ui)], clip, verbose)[0]
        return super().predict(uid, iid, r_ui, clip, verbose)

    def test(self, testset: Any, verbose: bool = False) -> list[Prediction]:
        """Return a Prediction for each query, in order. It is `predict` as one batch on every core.

        Args:
            testset: (user, item, true rating) tuples, a DataFrame or a Dataset.
            verbose: Print each prediction.

        Raises:
            ValueError, KeyError: As `predict` does.

        >>> print(model.test([("ann", "Jaws", 4)])[0].est.round(2))
        4.43
        """
        testset = read_testset(testset, self._fit_.ratings) if self._fitted_ else testset
        queries = testset_of(testset) if isinstance(testset, Ratings) else testset
        if not self._is_plain_():
            predictions = AlgoBase.test(self, queries, verbose)
        else:
            predictions = self._predictions_(queries, True, verbose, self._moments_of_(testset))
        return Predictions(predictions, self._fit_.ratings) if self._fitted_ else predictions

    def _predictions_(
        self, testset: list[Any], clip: bool, verbose: bool, moments: Any = None
    ) -> list[Prediction]:
        """Return a Prediction for each query. `moments` are their times, for a model that uses
        them."""
        fit = self._fit_
        inner_of = fit.ratings.users.inner_of, fit.catalogue.items.inner_of
        queries, users, items = read_queries(testset, *inner_of)
        est, actual_k = self._estimates_(users, items, moments)
        are_unknown = (users < 0) | (items < 0)
        if self._has_own_ids_:
            for place in np.flatnonzero(are_unknown):
                fit.refuse_mistyped_ids(*queries[place][:2])
        else:  # `predict` will check them, and knows those that were added by hand
            actual_k = np.where(are_unknown, UNKNOWN, actual_k).astype(np.intc)
        scale = self._clipping_scale_() if clip else (-np.inf, np.inf)

        def impossible(uid: Any, iid: Any, r_ui: Any, cause: int) -> Prediction:
            if cause == UNKNOWN and not self._has_own_ids_:
                return self.predict(uid, iid, r_ui)
            default = max(scale[0], min(scale[1], self.default_prediction()))
            reason = UNKNOWN_REASON if cause == UNKNOWN else TOO_FEW_REASON
            return Prediction(uid, iid, r_ui, default, {"was_impossible": True, "reason": reason})

        with collector_paused:
            predictions = build_predictions(
                queries,
                est,
                actual_k,
                scale,
                self._counts_neighbors_,
                self._gives_float64_,
                impossible,
            )
        if verbose:
            for prediction in predictions:
                print(prediction)
        return predictions

    def _moments_of_(self, testset: Ratings | list[Any]) -> np.ndarray | None:
        """Return each query's time in seconds, if the model uses times and the testset carries
        them."""
        return None

    def _clipping_scale_(self) -> tuple[float, float]:
        return self.trainset.rating_scale if self._estimates_ratings_ else (-np.inf, np.inf)

    def __repr__(self) -> str:
        defaults = {"sim_options": {"name": "msd", "user_based": True}, "bsl_options": {}}
        return checks.call_repr(self, self._settings_(), defaults)

    def __str__(self) -> str:
        """As in Surprise, since scripts cut their labels out of it."""
        return object.__repr__(self)

    def __copy__(self) -> Any:
        """It shares the fit."""
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        fitted = state.pop("_fitted_", None)
        state.pop("_file_mode_", None)
        state["_fit_"] = None if fitted is None else fitted.to_plain()
        return saving.prepare_state(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = saving.restore_state(state, type(self))
        if (plain := state.pop("_fit_")) is not None:
            state["_fitted_"] = self._fit_class_.from_plain(plain)
        self.__dict__.update(state)


def scorer_by_predict(algo: AlgoBase, skip_impossible: bool = True) -> EstimateScorer:
    """Return a scorer for an algorithm whose estimates only `predict` can give."""

    def refuse(what: str) -> NoReturn:
        way_out = "Use score='sum', which does not depend on them."
        if getattr(algo, "_ranks_by_estimates_", True):
            way_out = "For a new user, call updated(their ratings), and then recommend."
        raise ValueError(
            f"{type(algo).__name__} overrides estimate or predict, so it cannot {what}. {way_out}"
        )

    least = max(1, getattr(algo, "min_k", 1))

    def estimate(user: object, item: object) -> float:
        *_, est, details = algo.predict(user, item, clip=False)
        details = details or {}
        is_weak = details.get("was_impossible") or details.get("actual_k", least) < least
        return np.nan if is_weak and skip_impossible else est

    def estimates(histories: Histories, items: np.ndarray, workers: Workers) -> np.ndarray:
        if histories.are_new:
            refuse("estimate ratings for a user who is not in its trainset")
        ratings = histories.ratings
        pairs = ratings.users.raw[histories.users], ratings.items.raw[items]
        return np.fromiter(map(estimate, *pairs), float)

    return EstimateScorer(estimates, lambda *_: refuse("explain an estimate"))
