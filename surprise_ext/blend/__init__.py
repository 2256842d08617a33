"""KNNBlend: several neighbourhoods, one estimate."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from surprise import AlgoBase, Trainset
from surprise.utils import get_rng

from .._core import checks
from .._core.parallel import progress_bar
from .._data.ids import Ids, objects
from .._data.ratings import Ratings
from .._judging.tuning import FEWEST_RATINGS, affordable_sides, random_folds
from .._model.lists import JACCARD_K, Recommender
from .._neighbors.scorers import EstimateScorer, Histories, Scorer, SumScorer
from ..auto import Neighborhood, best_baselines
from ._estimates import EXAMPLES, BlendFit
from ._parts import default_parts, grouped_parts
from ._weights import held_out_terms, ridge_weights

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
        verbose: Show progress bars on a terminal.
        n_threads: By default OMP_NUM_THREADS, or else every core. It changes no result.

    >>> from surprise_ext import SVD, KNNBasic, KNNBlend
    >>> blend = KNNBlend(parts={"knn": KNNBasic(), "svd": SVD(random_state=0)})
    >>> round(blend.fit(ratings).predict("ann", "Jaws").est, 2)
    3.45
    """

    _fit_class = BlendFit
    _estimates_unknown_ids = True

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

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.parts is not None:
            checks.algorithms("parts", self.parts)

    def _new_fit(self, trainset: Trainset, ratings: Ratings) -> BlendFit:
        rng, workers = get_rng(self.random_state), self._workers()
        if ratings.all_equal or len(ratings) < FEWEST_RATINGS:
            return BlendFit(
                trainset, ratings, Neighborhood().bsl_options, [], [], np.empty(0), False
            )

        folds = list(random_folds(ratings, rng, EXAMPLES, EXAMPLES))
        bsl_options = best_baselines(folds[: 3 if len(ratings) > 50_000 else None]).bsl_options
        sides = [False] if self.parts else affordable_sides(ratings, "KNNBlend", strict=True)
        parts = grouped_parts(self.parts or default_parts(ratings, sides, bsl_options))
        with progress_bar("Blending", len(folds) + 1, workers.verbose) as advance:
            blocks, targets = [], []
            while folds:
                labels, block, is_gate, target = held_out_terms(
                    folds.pop(0), parts, bsl_options, workers
                )
                blocks.append(block)
                targets.append(target)
                advance()
            weights = ridge_weights(np.vstack(blocks), is_gate, np.concatenate(targets))
            parts = [part.fitted(ratings, workers.n_threads) for part in parts]
        return BlendFit(trainset, ratings, bsl_options, parts, labels, weights, sides[0])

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
        users, items = fit.ratings.users.find_typed([user]), fit.ratings.items.find_typed([item])
        terms = self._list_scorer(fit, score).terms(
            Histories(fit.ratings, users), items, self._workers()
        )
        columns = {"term": self._term_labels(fit, score).index, "value": terms.ratings}
        frame = pd.DataFrame(
            {**columns, "weight": fit.weights, "contribution": terms.contributions.values}
        )
        frame.attrs["offset"] = float(terms.offsets[0])
        return frame

    def _term_labels(self, fit: BlendFit, score: str) -> Ids:
        if score == "sum":
            return fit.ratings.ids(fit.sums_by_user)
        return Ids("term", objects(fit.labels))

    def _scorer(self, fit: BlendFit, score: str) -> Scorer:
        if score == "sum":
            return SumScorer(fit.jaccard(fit.sums_by_user), JACCARD_K, {})
        return EstimateScorer(fit.estimates, fit.terms)
