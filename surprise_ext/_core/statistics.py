"""Means, standard deviations and histograms of rows."""

import numpy as np

from .rows import Rows

ROUND_OFF = 4 * float(np.finfo(np.float64).eps)


def means(rows: Rows) -> np.ndarray:
    """Each row's `np.mean`, to the bit; 0 for an empty row."""
    return rows.sums(rows.values) / np.maximum(rows.counts, 1)


def sds(rows: Rows, row_means: np.ndarray) -> np.ndarray:
    """Each row's `np.std`, to the bit, given its `np.mean`."""
    return np.sqrt(means(rows.with_values((rows.values - rows.spread(row_means)) ** 2)))


def exact_means(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """The mean of each group. One that is a member of its group but for round-off becomes that
    member, so that subtracting it gives exactly 0."""
    counts = np.maximum(np.bincount(groups, minlength=n_groups), 1)
    result = np.bincount(groups, values, n_groups) / counts
    tolerance = ROUND_OFF * np.bincount(groups, np.abs(values), n_groups)
    close = np.abs(values - result[groups]) <= tolerance[groups]
    result[groups[close]] = values[close]
    return result


def histograms(rows: Rows, codes: np.ndarray, n_levels: int) -> Rows:
    """How often each row holds each level, in ascending order. `codes` gives each entry's."""
    ordered = Rows(rows.indptr, codes, rows.values, n_levels).sorted()
    starts = ordered.run_starts()
    return ordered.where(starts).with_values(np.diff(np.flatnonzero(starts), append=len(codes)))
