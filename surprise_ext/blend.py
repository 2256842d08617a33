"""Several neighbourhoods, one estimate."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from surprise import AlgoBase
from surprise.utils import get_rng

from ._core import checks
from ._core.parallel import Workers
from ._core.progress import progress_bar
from ._core.rows import Rows
from ._data.ids import Ids, objects
from ._data.ratings import Ratings
from ._data.trainset import is_rated
from ._model.base import read_training_data
from ._model.fitted import Fitted
from ._model.knn import sum_scorer
from ._model.lists import JACCARD_K, Recommender
from ._model.overridden import scorer_by_predict
from ._model.parts import Part, grouped_parts
from ._scoring.features import ENOUGH_HELD_OUT, Features
from ._scoring.predictor import Terms
from ._scoring.scorers import EstimateScorer, Scorer
from ._tuning.estimates import Similarity, best_baselines, usable_name
from ._tuning.holdout import FEWEST_RATINGS, HoldOut, affordable_sides, random_hold_outs
from ._tuning.regression import ridge_weights
from ._weights.neighbors import Neighbors
from .knns import KNNBaseline
from .model_selection._fold import Fold

__all__ = ["KNNBlend"]

# The default parts, on each side: measure, shrinkage, k and damping.
NEIGHBORHOODS = [
    ("pearson_baseline", 100, 40, 0.25),
    ("pearson_baseline", 100, 300, 2),
    ("adjusted_cosine", 100, 40, 0.25),
    ("jmsd", 0, 15, 0.3),
    ("jmsd", 0, 15, 3),
    ("jmsd", 0, 100, 0.3),
    ("rp3beta", 0, 15, 0.05),
    ("rp3beta", 0, 100, 0.5),
]
LARGEST_DENSE = 2500  # xs; there are four matrices on each side


@dataclass(frozen=True, eq=False)
class BlendFit(Fitted):
    bsl_options: dict[str, Any]
    parts: Sequence[Part]
    labels: Sequence[Any]
    weights: np.ndarray  # for each label; none where the baseline stands alone
    sums_by_user: bool  # the side of `score="sum"`

    @cached_property
    def features(self) -> Features:
        return Features.of(self.ratings, self.bsl_options)

    def _columns(
        self, us: np.ndarray, its: np.ndarray, workers: Workers, newcomer: Rows | None
    ) -> tuple[np.ndarray, Iterator[np.ndarray]]:
        """The baselines, and the values of each term."""
        features = self.features
        if newcomer:
            features = features.for_newcomer(newcomer, self.bsl_options)
        columns = _columns(features, self.parts, self.ratings, us, its, workers, newcomer)
        trust = features.trust(us, its)
        terms = (trust * values for _, values, _ in columns)
        return features.baseline(us, its), terms if self.parts else iter(())

    def estimates(
        self, us: np.ndarray, its: np.ndarray, workers: Workers, newcomer: Rows | None = None
    ) -> np.ndarray:
        est, columns = self._columns(us, its, workers, newcomer)
        for weight, values in zip(self.weights, columns, strict=True):
            est += weight * values  # one at a time, so that a batch changes no digit
        return est

    def terms(
        self, us: np.ndarray, its: np.ndarray, workers: Workers, newcomer: Rows | None = None
    ) -> Terms:
        """In place of similarities and ratings, the weights and the values."""
        baselines, columns = self._columns(us, its, workers, newcomer)
        n, width = len(us), len(self.weights)
        values, weights = np.array(list(columns)).T.ravel(), np.tile(self.weights, n)
        rows = Rows(np.arange(n + 1) * width, np.tile(np.arange(width), n), weights * values, width)
        return Terms(baselines, rows, weights, values)

    def _own_to_plain(self) -> dict[str, Any]:
        same = ("bsl_options", "labels", "weights", "sums_by_user")
        return {name: getattr(self, name) for name in same} | {
            "parts": list(map(tuple, self.parts))
        }

    @classmethod
    def _own_from_plain(cls, plain: dict[str, Any], ratings: Ratings) -> dict[str, Any]:
        same = ("bsl_options", "labels", "weights", "sums_by_user")
        return {name: plain[name] for name in same} | {"parts": [Part(*p) for p in plain["parts"]]}


def _columns(
    features: Features,
    parts: Sequence[Part],
    ratings: Ratings,
    us: np.ndarray,
    its: np.ndarray,
    workers: Workers,
    newcomer: Rows | None = None,
) -> Iterator[tuple[Any, np.ndarray, bool]]:
    found = (
        one for part in parts for one in part.estimates(ratings, us, its, workers.quiet, newcomer)
    )
    return features.columns(us, its, found)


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
        verbose: Show progress bars on a terminal.
        n_threads: By default OMP_NUM_THREADS, or else every core. It changes no result.

    >>> from surprise_ext import SVD, KNNBasic, KNNBlend
    >>> blend = KNNBlend(parts={"knn": KNNBasic(), "svd": SVD(random_state=0)})
    >>> round(blend.fit(ratings).predict("ann", "Jaws").est, 2)
    3.45
    """

    _fit_class = BlendFit

    def __init__(
        self,
        random_state: Any = None,
        *,
        parts: Mapping[Hashable, AlgoBase] | None = None,
        verbose: bool = True,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(sim_options={"user_based": False})
        self.random_state, self.parts = random_state, parts
        self.verbose, self.n_threads = verbose, n_threads

    def fit(self, trainset: Any) -> KNNBlend:
        """Learn the weights, then fit the parts. It takes what `KNNBasic.fit` takes.

        >>> KNNBlend().fit(ratings).trainset.n_ratings
        11
        """
        rng, workers = get_rng(self.random_state), self._workers()
        if self.parts is not None:
            checks.algorithms("parts", self.parts)
        trainset, ratings = read_training_data(trainset)
        if ratings.all_equal or len(ratings) < FEWEST_RATINGS:
            self._fitted = BlendFit(
                trainset, ratings, Similarity().bsl_options, [], [], np.empty(0), False
            )
            return self

        folds = list(random_hold_outs(ratings, rng, ENOUGH_HELD_OUT, ENOUGH_HELD_OUT))
        bsl_options = best_baselines(folds[: 3 if len(ratings) > 50_000 else None]).bsl_options
        sides = [False] if self.parts else affordable_sides(ratings, "KNNBlend", strict=True)
        parts = grouped_parts(self.parts or _default_parts(ratings, sides, bsl_options))
        with progress_bar("Blending", len(folds) + 1, workers.verbose) as advance:
            blocks, targets = [], []
            while folds:
                labels, block, is_gate, target = _held_out(
                    folds.pop(0), parts, bsl_options, workers
                )
                blocks.append(block)
                targets.append(target)
                advance()
            weights = ridge_weights(np.vstack(blocks), is_gate, np.concatenate(targets))
            parts = [part.fitted(ratings, workers.n_threads) for part in parts]
        self._fitted = BlendFit(trainset, ratings, bsl_options, parts, labels, weights, sides[0])
        return self

    @property
    def weights_(self) -> pd.Series:
        """What each term counts for, by label.

        A part's value is its estimate less the baseline. Its gates, such as "svd x item count",
        add to its weight where the item has more ratings than usual.

        >>> KNNBlend().fit(ratings).weights_.empty
        True
        """
        labels = self._term_labels(self._fit, "rating").index
        return pd.Series(self._fit.weights, labels.rename("term"), name="weight", copy=True)

    def estimate(self, u: Any, i: Any) -> float:
        """The unclipped estimate for inner ids.

        An unknown one gets the baseline, unless the held-out ratings showed what is usual for such.

        >>> round(KNNBlend().fit(ratings).estimate(0, "unknown"), 2)
        3.66
        """
        ratings = self._fit.ratings
        u, i = (
            u if is_rated(u, ratings.user_counts) else -1,
            i if is_rated(i, ratings.item_counts) else -1,
        )
        return float(self._estimates(np.array([u]), np.array([i]))[0][0])

    def _estimates(self, us: np.ndarray, its: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._fit.estimates(us, its, self._workers()), np.zeros(len(us), np.intc)

    def explain(self, user: Hashable, item: Hashable, score: str = "rating") -> pd.DataFrame:
        """An estimate by term, with the columns term, value, weight and contribution.

        The contributions plus `frame.attrs["offset"]`, the baseline, add up to the unclipped
        estimate. With `score="sum"`, it gives that score's neighbours, as the other models do.

        >>> round(KNNBlend().fit(ratings).explain("ann", "Jaws").attrs["offset"], 2)
        3.45
        """
        if checks.choice("score", score, ["sum", "rating"]) == "sum":
            return super().explain(user, item, score)
        fit = self._fit
        us, its = fit.ratings.users.find_typed([user]), fit.ratings.items.find_typed([item])
        terms = self._scorer(fit, score).terms(us, its, self._workers())
        columns = {"term": self._term_labels(fit, score).index, "value": terms.ratings}
        frame = pd.DataFrame(
            {**columns, "weight": fit.weights, "contribution": terms.contributions.values}
        )
        frame.attrs["offset"] = float(terms.offsets[0])
        return frame

    def _neighbors(self, fit: BlendFit) -> Neighbors:
        return fit.jaccard(False)

    def _term_labels(self, fit: BlendFit, score: str) -> Ids:
        return (
            fit.ratings.ids(fit.sums_by_user)
            if score == "sum"
            else Ids("term", objects(fit.labels))
        )

    def _scorer(self, fit: BlendFit, score: str, newcomer: Rows | None = None) -> Scorer:
        if score == "sum":
            return sum_scorer(fit.jaccard(fit.sums_by_user), JACCARD_K, newcomer, {})
        if not self._is_plain():
            return scorer_by_predict(self, fit.ratings, newcomer)
        return EstimateScorer(
            partial(fit.estimates, newcomer=newcomer), partial(fit.terms, newcomer=newcomer)
        )


def _default_parts(
    ratings: Ratings, sides: list[bool], bsl_options: dict[str, Any]
) -> dict[Hashable, AlgoBase]:
    parts: dict[Hashable, AlgoBase] = {}
    for user_based in sides:
        ids = ratings.ids(user_based)
        options = {
            "user_based": user_based,
            "storage": "dense" if len(ids) <= LARGEST_DENSE else "on_demand",
        }
        for name, shrinkage, k, damping in NEIGHBORHOODS:
            name = usable_name(name, ratings)
            sim_options = {"name": name, "shrinkage": shrinkage, **options}
            label = f"{ids.kind}-based {name} (k={k}, damping={damping})"
            parts[label] = KNNBaseline(k, 1, sim_options, bsl_options, damping=damping)
    return parts


def _held_out(
    hold_out: HoldOut, parts: list[Part], bsl_options: dict[str, Any], workers: Workers
) -> tuple[list[Any], np.ndarray, np.ndarray, np.ndarray]:
    """The terms' labels and values and which are gates; and what the baseline misses by."""
    fold = Fold(*(side.renumbered()[0] for side in hold_out))
    features, (us, its) = Features.of(fold.train, bsl_options), fold.queries
    fitted: Any = (part.fitted(fold.train, workers.n_threads) for part in parts)  # one at a time
    labels, values, is_gate = zip(
        *_columns(features, fitted, fold.train, us, its, workers), strict=True
    )
    target = fold.held.values - features.baseline(us, its)
    return list(labels), np.column_stack(values), np.array(is_gate), target
