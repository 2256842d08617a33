"""On-demand similarities, the neighbour graph, threads and long work."""

import io
import pickle
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array

import references
from helpers import (
    assert_same_bits,
    dataset,
    each_class,
    each_side,
    each_storage,
    fit,
    random_trainset,
)
from surprise_ext import KNNBaseline
from surprise_ext._core import memory, parallel


def chain_of(n_users):
    """User u rated the items u // 2 and u // 2 + 1."""
    rows = [(u, u // 2 + step, 1 + (u + step) % 5) for u in range(n_users) for step in (0, 1)]
    return dataset(rows).build_full_trainset()


def test_on_demand_sim_reads_like_the_matrix(split):
    dense, sim = (fit(split[0], "ratio_sparse", storage=how).sim for how in ("auto", "on_demand"))
    assert isinstance(dense, np.ndarray)
    assert not isinstance(sim, np.ndarray)
    assert sim.shape == dense.shape
    for key in [(3, 7), (-1, np.int32(2)), 5, -2, (4, slice(2, 9)), (4, [1, 1, 0])]:
        assert_same_bits(sim[key], dense[key])
    assert_same_bits(np.asarray(sim), dense)
    assert_same_bits(list(pickle.loads(pickle.dumps(sim))), dense)
    for key in [60, (0, 60), (-61, 0), (0, 10**30), (0, 0, 0)]:
        with pytest.raises(IndexError):
            sim[key]
    with pytest.raises(TypeError, match="one row at a time"):
        sim[:2]


@each_class
@each_side
def test_every_class_predicts_the_same_in_both_storages(split, cls, user_based):
    dense, on_demand = (
        fit(split[0], "pearson_baseline", cls, args={"k": 3}, user_based=user_based, storage=how)
        for how in ("dense", "on_demand")
    )
    assert dense.test(split[1]) == on_demand.test(split[1])
    assert dense.test(split[1]) == [on_demand.predict(*row) for row in split[1]]


def test_100_000_users_work_and_a_dense_matrix_of_them_is_refused(monkeypatch):
    trainset = chain_of(100_000)
    algo = fit(trainset)
    assert algo.sim.shape == (100_000, 100_000)
    assert algo.sim[0, 2] == 1 / 3
    assert algo.predict(0, 2).est == (4 + 5) / 2
    assert algo.neighbor_graph(2).nnz == 200_000

    monkeypatch.setattr(memory, "available_bytes", lambda: 2**34)
    with pytest.raises(MemoryError, match=r"74\.5 GiB.*on_demand"):
        fit(trainset, storage="dense")
    with pytest.raises(MemoryError, match=r"74\.5 GiB"):
        np.asarray(algo.sim)
    with pytest.raises(MemoryError, match="needs dense storage"):
        fit(trainset, lambda n_x, yr, min_support: None)


def test_auto_is_dense_up_to_16_000(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 0)
    assert not isinstance(fit(chain_of(16_001)).sim, np.ndarray)
    with pytest.raises(MemoryError, match="16,000 x 16,000"):
        fit(chain_of(16_000))


@each_storage
@pytest.mark.parametrize("name", ["jaccard", "pearson", "ratio_sparse"])
@pytest.mark.parametrize(("k", "n_items"), [(1, 8), (5, 8), (30, 8), (30, 20), (10**9, 20)])
def test_neighbor_graph_follows_its_rules(storage, name, k, n_items):
    algo = fit(random_trainset(400, n_items, 1.6 / n_items), name, storage=storage)
    sim, graph = np.asarray(algo.sim), algo.neighbor_graph(k)
    expected = np.zeros(sim.shape)
    for x, row in enumerate(sim.tolist()):
        for other, value in references.nearest(row, k, skip=x):
            expected[x, other] = value
    assert isinstance(graph, csr_array)
    assert graph.nnz == np.count_nonzero(expected)
    assert_same_bits(graph.toarray(), expected)


@each_storage
def test_neighbor_graph_in_processes(split, storage):
    algo = fit(split[0], "pearson_baseline", storage=storage)
    assert_same_bits(algo.neighbor_graph(4, n_jobs=2).toarray(), algo.neighbor_graph(4).toarray())
    with pytest.raises(ValueError, match="n_jobs=0"):
        algo.neighbor_graph(4, n_jobs=0)


@pytest.mark.parametrize(("terminal", "verbose"), [(True, True), (True, False), (False, True)])
def test_a_bar_shows_only_on_a_terminal_when_verbose(split, monkeypatch, terminal, verbose):
    stderr = io.StringIO()
    stderr.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setattr(parallel, "LARGEST_BAND", 100)
    monkeypatch.setattr(parallel, "PROGRESS_DELAY", 0)
    KNNBaseline(verbose=verbose).fit(split[0])
    assert ("Similarities" in stderr.getvalue()) == (terminal and verbose)
