"""Users and items that were deleted from a model, and must not come back with more data.

Only a salted hash of each id is kept, so the model cannot list whom it has forgotten.
"""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from .._core.lazy import pd
from .entries import Entries
from .ids import Ids, plain_spelling
from .records import Records

ROUND_OFF = 1e-6  # seconds; a time may have been converted from another unit


@dataclass(frozen=True)
class Deletions:
    """A user is gone up to a moment, and an item for good. A Schema keeps this as plain values."""

    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    # For each user's hash, the end of the model's data in seconds; None where there are no times.
    users: Mapping[str, float | None] = field(default_factory=dict)
    items: tuple[str, ...] = ()

    @classmethod
    def of(cls, entries: Entries) -> Deletions:
        return cls(**(entries.schema.deletions or {}))

    def to_plain(self) -> dict[str, Any] | None:
        return asdict(self) if self.users or self.items else None

    def _hashes(self, raw_ids: Iterable[Any]) -> list[str]:
        texts = (f"{self.salt}{plain_spelling(raw_id)}" for raw_id in raw_ids)
        encoded = (text.encode(errors="backslashreplace") for text in texts)
        return [hashlib.sha256(text).hexdigest()[:24] for text in encoded]

    def with_users(self, users: list[Any], rows: Records) -> Deletions:
        """Return the deletions with these users, up to the end of the rows that a model has."""
        until = None
        if (seconds := rows.seconds) is not None:
            is_theirs = np.isin(rows.inner_users, rows.users.find(users))
            until = float(seconds[is_theirs].max(initial=rows.usual_period[1]))
        deleted = dict(self.users)
        for user in self._hashes(users):
            earlier = deleted.get(user)
            deleted[user] = until if until is None or earlier is None else max(until, earlier)
        return replace(self, users=deleted)

    def with_items(self, items: list[Any]) -> Deletions:
        return replace(self, items=tuple(dict.fromkeys([*self.items, *self._hashes(items)])))

    def are_retired(self, raw_items: Iterable[Any]) -> np.ndarray:
        retired = set(self.items)
        return np.array([item in retired for item in self._hashes(raw_items)], bool)

    def remove_from(self, rows: Records) -> Records:
        """Return the rows without those that were deleted. It is the same object if none was."""
        is_gone = self._are_of_deleted_users(rows)
        if self.items:
            is_gone |= self.are_retired(rows.items.raw.tolist())[rows.inner_items]
            if rows.guests is not None:
                guests = Deletions(self.salt, items=self.items).remove_from(rows.guests)
                rows = rows if guests is rows.guests else replace(rows, guests=guests or None)
        return rows.without_trace_of(is_gone) if is_gone.any() else rows

    def _are_of_deleted_users(self, rows: Records) -> np.ndarray:
        if not self.users:
            return np.zeros(len(rows), bool)
        ends = [self.users.get(user, -np.inf) for user in self._hashes(rows.users.raw.tolist())]
        until = np.array([np.inf if end is None else end for end in ends])[rows.inner_users]
        if rows.seconds is None:  # such rows count as later than any time
            return until == np.inf
        return rows.seconds <= until + ROUND_OFF

    def remove_from_features(self, features: pd.DataFrame, known: Ids) -> pd.DataFrame:
        """Return a table of features without the ids that are gone. `known` are the model's."""
        gone = set(self.items if known.kind == "item" else self.users)
        if not gone:
            return features
        raw_ids = features.index.tolist()
        is_kept = [
            hashed not in gone or known.knows(raw_id)
            for raw_id, hashed in zip(raw_ids, self._hashes(raw_ids), strict=True)
        ]
        return features[np.array(is_kept, bool)]
