"""The backtest of a nightly job: one model beside the reference rows, on a split that it never
saw."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from .._core.lazy import pd
from .._judging.fold import Fold, NothingRelevantError
from .._judging.metrics import LIST_METRICS, Listed
from .._judging.plan import Plan
from .._judging.references import references_for
from .._judging.runs import Job, Run
from .._judging.tuning import paired_gain

STANDARD_ERRORS = 2  # by which a model must lead, for its gain to count as shown


@dataclass(frozen=True, eq=False)
class Backtest:
    """The lists of the model and of each reference row, for the same users."""

    label: str  # the model's
    listed: dict[str, Listed]

    def table(self, metrics: Iterable[str]) -> pd.DataFrame:
        return pd.DataFrame(
            {"algorithm": label}
            | {f"top_{name}": LIST_METRICS[name].overall(lists) for name in metrics}
            for label, lists in self.listed.items()
        )

    def gains(self) -> dict[str, tuple[float, float]]:
        """Return the model's mean lead in NDCG over each reference row, and its standard error."""
        own = self.listed[self.label].ndcg()
        return {
            label: paired_gain(own, lists.ndcg())
            for label, lists in self.listed.items()
            if label != self.label
        }

    def not_beaten(self) -> list[str]:
        """Return the reference rows over which the model's lead may be chance."""
        return [
            label
            for label, (gain, error) in self.gains().items()
            if not gain > STANDARD_ERRORS * error
        ]


def backtest(label: str, algo: Any, fold: Fold, plan: Plan) -> dict[bool, Backtest | str]:
    """Fit a copy to the fold, and judge its lists of new items and, where pairs repeat, of all.

    The result is by `include_seen`. Where there is nothing to judge, it holds the reason.
    """

    def judged(run: Run, include_seen: bool) -> Backtest | str:
        references = references_for(fold.train, include_seen)
        runs = {label: run} | {name: Run(reference, fold) for name, reference in references.items()}
        try:
            asked = replace(plan.resolved(fold), include_seen=include_seen)
            return Backtest(label, {name: runs[name].listed(asked) for name in runs})
        except NothingRelevantError as error:
            return str(error)

    sides = [False, True] if plan.include_seen or fold.are_seen.any() else [False]
    job = Job(algo, fold, on_a_copy=True)
    return job.run(lambda run: {side: judged(run, side) for side in sides})[0]
