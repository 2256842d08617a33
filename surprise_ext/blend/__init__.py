"""KNNBlend: several neighbourhoods, one estimate."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
from surprise import AlgoBase, Prediction, Trainset
from surprise.utils import get_rng

from .._core import checks
from .._core.lazy import pd
from .._core.parallel import progress_bar
from .._data.dataset import TimedTestset
from .._data.feedback import AUTO, check_threshold
from .._data.ids import Ids, objects
from .._data.ratings import Ratings
from .._data.times import Times, number_of, ticks_per_second
from .._data.trainset import ArrayTrainset
from .._judging.tuning import FEWEST_RATINGS, affordable_sides
from .._model.adapter import NO_FEATURES, Model
from .._model.lists import JACCARD_K, SCORES, Recommender
from .._model.subclasses import overrides
from .._neighbors.scorers import EstimateScorer, Histories, Scorer, SumScorer
from ..auto import Neighborhood, best_baselines
from ..model_selection._folds import folds_for_estimates
from ._estimates import EXAMPLES, BlendFit
from ._parts import default_parts, grouped_parts, unfitted
from ._times import seconds_of
from ._weights import HeldOut, learned_weights

__all__ = ["KNNBlend"]


class KNNBlend(Recommender[BlendFit]):
    """The most accurate estimates here: a baseline, plus a weighted sum of several algorithms'.

    The weights are learned on ratings held out of the trainset, and the parts are then fitted to
    all of it. With under 200 ratings, or one rating value, the baseline stands alone.
    `score="sum"` and `similar` use item-based `jaccard`. docs/models.md lists the terms.

    Args:
        random_state: Decides which ratings are held out.
        parts: Labels to unfitted Surprise algorithms, of which copies are fitted. By default eight
            neighbourhoods on each side. A side that would cost far more than it gains is left out
            of those, with a warning.
        times: Also use the user's ratings near in time. `predict` and `explain` then take `time=`,
            and our folds and a frame that is given to `test` carry it.
        threshold: The least rating of a like in lists, as in `KNNBasic`.
        verbose: Show progress bars on a terminal.
        n_threads: By default OMP_NUM_THREADS, or else every core. It changes no result.

    >>> from surprise_ext import SVD, KNNBasic, KNNBlend
    >>> blend = KNNBlend(parts={"knn": KNNBasic(), "svd": SVD(random_state=0)})
    >>> print(blend.fit(ratings).predict("ann", "Jaws").est.round(2))
    3.45
    """

    _fit_class_ = BlendFit

    def __init__(
        self,
        random_state: Any = 0,
        *,
        parts: Mapping[Hashable, AlgoBase] | None = None,
        times: bool = False,
        threshold: float | str | None = AUTO,
        verbose: bool = True,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(sim_options={"user_based": False})
        self.random_state, self.parts, self.times = random_state, parts, times
        self.threshold, self.verbose, self.n_threads = threshold, verbose, n_threads

    def _check_settings_(self) -> None:
        super()._check_settings_()
        checks.flag("times", self.times)
        check_threshold(self.threshold)
        if self.parts is not None:
            checks.algorithms("parts", self.parts)

    def _new_fit_(self, trainset: Trainset, ratings: Ratings) -> BlendFit:
        rng, workers = get_rng(self.random_state), self._workers_()
        if self.times:
            ratings.times_for("KNNBlend(times=True)")
        if ratings.all_equal or len(ratings) < FEWEST_RATINGS:
            bsl_options, no_weights = Neighborhood().bsl_options, np.empty(0)
            return BlendFit(trainset, ratings, bsl_options, [], [], no_weights, False, no_weights)

        folds = folds_for_estimates(ratings, rng, EXAMPLES, EXAMPLES)
        bsl_options = best_baselines(folds[: 3 if len(ratings) > 50_000 else None]).bsl_options
        sides = [False] if self.parts else affordable_sides(ratings, "KNNBlend", strict=True)
        parts = grouped_parts(self.parts or default_parts(ratings, sides, bsl_options))
        with progress_bar("Blending", len(folds) + 1, workers.verbose) as advance:
            examples = []
            while folds:  # each is let go once it has been used
                examples.append(HeldOut.of(folds.pop(0), parts, bsl_options, self.times, workers))
                advance()
            labels, (weights, time_weights) = examples[0].labels, learned_weights(examples)
            del examples
            parts = [part.fitted(ratings, workers.n_threads) for part in parts]
        return BlendFit(
            trainset, ratings, bsl_options, parts, labels, weights, sides[0], time_weights
        )

    def _update_(self, ratings: Ratings, features: Any) -> None:
        if features is not None:
            raise ValueError(NO_FEATURES)
        fit, n_threads = self._fit_, self._workers_().n_threads
        parts = [part.fitted(ratings, n_threads) for part in fit.parts]
        self._fitted_ = replace(
            fit, trainset=ArrayTrainset(ratings), ratings=ratings, parts=parts, _jaccard={}
        )

    def _most_open_mode_(self) -> int:
        mode = super()._most_open_mode_()
        for part in self._fit_.parts if self._fitted_ else []:
            if isinstance(part.algo, Model):  # it may hold features
                mode &= part.algo._most_open_mode_()
        return mode

    def _forget_(self, gone: dict[str, list[Any]]) -> None:
        super()._forget_(gone)
        parts = [part.forgetting(gone) for part in self._fit_.parts]
        self._fitted_ = replace(self._fit_, parts=parts)
        if self.parts:  # the caller's own algorithms may hold features, or a fit
            cleaned = {label: part.at(label) for part in parts for label in part.settings}
            self.parts = {
                label: unfitted(algo) for label, algo in ({**self.parts, **cleaned}).items()
            }

    def _knows_(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        # The held-out ratings showed what is usual for an unknown id.
        return np.ones(len(users), bool)

    @property
    def weights_(self) -> pd.Series:
        """What each term counts for, by label.

        A part's value is its estimate less the baseline. Its gates, such as "svd x item count",
        add to its weight where the item has more ratings than usual.

        >>> KNNBlend().fit(ratings).weights_.empty
        True
        """
        labels = self._term_labels_(self._fit_, "rating").index
        return pd.Series(self._fit_.all_weights, labels.rename("term"), name="weight", copy=True)

    def predict(
        self,
        uid: Any,
        iid: Any,
        r_ui: float | None = None,
        clip: bool = True,
        verbose: bool = False,
        *,
        time: Any = None,
    ) -> Prediction:
        """Return the Prediction for a raw user id and a raw item id, as any model does.

        Args:
            uid, iid, r_ui, clip, verbose: As in Surprise.
            time: When the rating is given, for a model with `times=True`: a date, or a number like
                those of the trainset. Without it, the terms in time are 0.

        Raises:
            ValueError: For a time that is of another kind than the trainset's.

        >>> print(KNNBlend(times=True).fit(ratings).predict("ann", "Jaws", time=11).est.round(2))
        3.45
        """
        if (moments := self._moment_(time)) is None:
            return super().predict(uid, iid, r_ui, clip, verbose)
        if overrides(self, "estimate"):
            raise ValueError(
                f"{type(self).__name__} overrides estimate, which takes no time. Leave out time=."
            )
        return self._predictions_([(uid, iid, r_ui)], clip, verbose, moments)[0]

    def explain(
        self, user: Hashable, item: Hashable, score: str = "sum", *, time: Any = None
    ) -> pd.DataFrame:
        """Return the neighbours behind a list's score or, with "rating", an estimate by term.

        Args:
            user, item: Raw ids.
            score: "sum" is as in the other models.
            time: As in `predict`, for "rating".

        Returns:
            For "rating", a frame with the columns term, value, weight and contribution. The
                contributions plus `attrs["offset"]`, the baseline, add up to the estimate.

        Raises:
            KeyError: If a known id is given with another type.

        >>> round(KNNBlend().fit(ratings).explain("ann", "Jaws", "rating").attrs["offset"], 2)
        3.45
        """
        if checks.choice("score", score, SCORES) == "sum":
            if time is not None:
                raise ValueError("score='sum' does not depend on time=. Give score='rating'.")
            return super().explain(user, item, score)
        fit = self._fit_
        users, items = fit.ratings.users.find_typed([user]), fit.ratings.items.find_typed([item])
        histories = Histories(fit.ratings, users, moments=self._moment_(time))
        terms = self._list_scorer_(fit, score).terms(histories, items, self._workers_())
        columns = {"term": self._term_labels_(fit, score).index, "value": terms.ratings}
        frame = pd.DataFrame(
            {**columns, "weight": fit.all_weights, "contribution": terms.contributions.values}
        )
        frame.attrs.update(offset=float(terms.offsets[0]), score=score)
        return frame

    def _moment_(self, time: Any) -> np.ndarray | None:
        """Return the caller's time in seconds, in an array of one."""
        fit = self._fit_
        if time is not None and not self.times:
            raise ValueError("time= would have no effect on this model. Fit KNNBlend(times=True).")
        if time is None or not len(fit.time_weights):
            return None
        stamps = cast(Times, fit.ratings.stamps)
        return np.array(
            [number_of("time", time, stamps) / (ticks_per_second(stamps.moments()) or 1)]
        )

    def _moments_of_(self, testset: Ratings | list[Any]) -> np.ndarray | None:
        if not len(self._fit_.time_weights):
            return None
        if isinstance(testset, Ratings):
            return None if testset.stamps is None else seconds_of(testset)
        return testset.seconds() if isinstance(testset, TimedTestset) else None

    def _term_labels_(self, fit: BlendFit, score: str) -> Ids:
        if score == "sum":
            return fit.ratings.ids(fit.sums_by_user)
        return Ids("term", objects(fit.all_labels))

    def _scorer_(self, fit: BlendFit, score: str) -> Scorer:
        if score == "sum":
            votes = self._votes_(fit)
            neighbors = votes.similarities(fit.jaccard(fit.sums_by_user))
            return SumScorer(neighbors, JACCARD_K, votes, {})
        return EstimateScorer(fit.estimates, fit.terms)
