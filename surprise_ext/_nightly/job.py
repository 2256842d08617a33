"""What `train` and `update` do with their data, and with the file that they replace."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any

import surprise

from .._core import files
from .._data.dataset import ArrayDataset, rows_of
from .._data.deletions import Deletions
from .._data.records import Records
from .._model.file import load_model
from .._model.knn import KNN
from .._model.lists import Recommender
from ..auto import KNNAuto
from ..knns import KNNBaseline
from ..ridge import KNNRidge
from .gate import objections


def open_fitted(path: str, allow_code: bool) -> Recommender:
    model = load_model(path, allow_code)
    if not (isinstance(model, Recommender) and model._fitted_):
        raise ValueError(f"{path} holds no fitted model of surprise-ext. Make one with train.")
    return model


@dataclass(frozen=True)
class Target:
    """The file that a job will replace, as it was when the job began."""

    path: str
    is_forced: bool  # it is replaced whatever it holds, and whatever the gate says
    version: Any  # the job writes nothing if another has replaced the file meanwhile

    @classmethod
    def at(cls, path: str, is_forced: bool) -> Target:
        return cls(path, is_forced, None if files.is_stream(path) else files.version_of(path))

    def read_rows(self, allow_code: bool) -> Records | None:
        """Return the data of the model that is there, if there is one."""
        if not self.version or not os.path.getsize(self.path):
            return None
        try:
            return open_fitted(self.path, allow_code)._fit_.ratings.rows
        except ValueError as error:
            if self.is_forced:
                return None
            raise ValueError(f"{error} To replace it unseen, give --force.") from None

    def admit(self, old: Records, new: Records, is_whole: bool) -> None:
        """Refuse new data that looks broken beside the model's own."""
        if not self.is_forced and (signs := objections(old, new, is_whole)):
            raise ValueError(
                f"{self.path} was not replaced, since the data looks broken: {'; '.join(signs)}. "
                "Check the export. If it is right, give --force."
            )


def admit_for_training(
    data: surprise.Dataset,
    target: Target,
    old: Records | None,
    deletions: Deletions,
    excluded: list[Any],
) -> surprise.Dataset:
    """Return a whole export without deleted users and excluded items, if it passes the gate.

    `old` is the data of the model at the target. `deletions` are an earlier model's. Its users stay
    deleted, and the items that it had retired come back.
    """
    lasting = replace(deletions, items=()).with_items(excluded)
    rows = rows_of(data)
    if rows.seconds is None:  # then a deleted user's old events cannot be told from new ones
        lasting = replace(lasting, users=dict.fromkeys(lasting.users))
    rows = lasting.remove_from(rows)
    if rows.are_returns.all():
        raise ValueError("No row is left, since each is of a deleted user or an excluded item.")
    if old is not None:
        # An item that either of the two leaves out is no loss and no gain.
        of_either = deletions.with_items(excluded)
        target.admit(of_either.remove_from(old), of_either.remove_from(rows), is_whole=True)
    if lasting.to_plain() is None:
        return data
    return ArrayDataset(rows.with_schema(deletions=lasting.to_plain()), _own_reader(data))


def _own_reader(data: surprise.Dataset) -> surprise.Reader | None:
    """A log has no Reader of its own: its scale is that of its sums."""
    return None if rows_of(data).feedback.keeps_every_row else data.reader


def copy_settings(earlier: Any, features: Any, changes: dict[str, Any]) -> Any | None:
    """Return an unfitted model that needs no search; or None, if the earlier one has none to reuse.

    `features` are today's, or None to keep the earlier ones.
    """
    new_features = {} if features is None else {"features": features}
    if isinstance(earlier, KNNRidge):
        return KNNRidge(**earlier.best_params_ | changes | new_features, verbose=False)
    if isinstance(earlier, KNNAuto):
        kept = {"threshold": earlier.threshold}
        return KNNBaseline(**earlier.best_params_ | kept | changes, verbose=False)
    if isinstance(earlier, KNN):
        own = {"sim_options": earlier.sim_options | new_features, "verbose": False}
        return type(earlier)(**earlier.get_params() | own | changes)
    return None
