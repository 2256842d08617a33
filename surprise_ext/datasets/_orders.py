"""The rows of one order. Some shops write what holds for all of them only on the first."""

from __future__ import annotations

import numpy as np

from .._core.lazy import pd
from ._fillers import NOTHING
from ._table import Table


def number_orders(table: Table) -> np.ndarray:
    """Return a number for each row's order: its user's basket, or else its user and time."""
    users = table.columns["user"][0]
    occasions = np.arange(len(users))
    if table.stamps is not None:
        is_arrow = hasattr(table.stamps, "to_pylist")
        stamps = table.stamps.to_pandas() if is_arrow else pd.Series(table.stamps)
        has_time = (stamps.notna() & ~stamps.isin([""])).to_numpy()
        occasions = np.where(has_time, len(users) + pd.factorize(stamps)[0], occasions)
    if "basket" in table.columns:
        baskets = 2 * len(users) + table.columns["basket"][0].astype(np.int64)
        occasions = np.where(table.holds("basket", NOTHING), occasions, baskets)
    return pd.factorize(users * np.int64(3 * len(users)) + occasions)[0]


def filled_by_order(table: Table, role: str) -> Table:
    """Return the table in which each empty cell of this role has the value of its order."""
    if role not in table.columns or not (is_empty := table.holds(role, NOTHING)).any():
        return table
    (codes, cells), orders = table.columns[role], number_orders(table)
    own = pd.Series(codes).mask(is_empty)
    filled = own.groupby(orders).ffill().groupby(orders).bfill()
    is_on_later_lines = (pd.Series(orders).duplicated() & ~is_empty).any()
    if is_on_later_lines and filled.isna().any():
        return table  # it marks single lines, as 'returned' does, and is empty for all others
    codes = filled.fillna(pd.Series(codes)).to_numpy(np.intc)
    return table._replace(columns=table.columns | {role: (codes, cells)})
