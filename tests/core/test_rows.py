"""Rows, which every unchecked loop trusts."""

import numpy as np
import pytest

from surprise_ext._core import statistics
from surprise_ext._core.rows import Rows, grouped, look_up


def test_rows_do_not_alias_their_input():
    indices, values = np.array([0, 1], np.intc), np.array([1.0, 2.0])
    rows = Rows([0, 2], indices, values, 2)
    indices[0], values[0] = 10**9, 7
    assert (rows.indices.tolist(), rows.values.tolist()) == ([0, 1], [1, 2])
    with pytest.raises(ValueError, match="read-only"):
        rows.indices[0] = 5


@pytest.mark.parametrize("index", [-1, 2, 2**32, 2**32 + 1])
def test_an_index_is_checked_before_it_is_narrowed(index):
    rows, bad = Rows([0, 1, 1], [0], [1], 2), np.array([index])
    for call in (
        lambda: Rows([0, 1], bad, [1], 2),
        lambda: grouped(bad, [0], [1], 2, 2),
        lambda: rows.take(bad),
        lambda: look_up(rows, bad, [0]),
    ):
        with pytest.raises(ValueError, match="range"):
            call()


def test_means_have_numpys_bits_at_any_length():
    rng, lengths = np.random.default_rng(0), [1, 7, 129, 8192, 8193, 30_000]
    parts = [rng.uniform(1, 5, n) for n in lengths]
    rows = Rows(np.cumsum([0, *lengths]), np.zeros(sum(lengths)), np.concatenate(parts), 1)
    assert statistics.means(rows).tolist() == [np.mean(part) for part in parts]
