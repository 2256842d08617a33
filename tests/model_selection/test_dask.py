"""A real cluster of two worker processes gives the local results."""

import os

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from surprise import Trainset
from surprise.model_selection import GridSearchCV, KFold, RandomizedSearchCV, cross_validate

from helpers import assert_same_bits, each_storage, fit
from surprise_ext import KNNBaseline, KNNWithMeans
from surprise_ext.evaluation import compare, sweep


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        assert os.getpid() not in client.run(os.getpid).values()
        yield client


def local_and_remote(client, job):
    def tasks_done():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    local, before = job(1), tasks_done()
    with joblib.parallel_config(backend="dask"):
        remote = job(-1)
    assert tasks_done() > before
    return local, remote


@each_storage
def test_cross_validate(client, data, storage):
    algo = KNNWithMeans(sim_options={"name": "ratio_sparse", "storage": storage}, verbose=False)

    def job(n_jobs):
        return cross_validate(algo, data, cv=KFold(6, 0), n_jobs=n_jobs)["test_rmse"]

    assert_same_bits(*local_and_remote(client, job))


@pytest.mark.parametrize("search", [GridSearchCV, RandomizedSearchCV])
def test_searches(client, data, search):
    grid = {"k": [1, 2, 3, 5, 9], "sim_options": {"name": ["jaccard", "pip"]}, "verbose": [False]}

    def job(n_jobs):
        searcher = search(KNNBaseline, grid, cv=KFold(2, 0), n_jobs=n_jobs)
        searcher.fit(data)
        return sorted(searcher.cv_results["mean_test_rmse"])

    assert_same_bits(*local_and_remote(client, job))


def test_compare_and_sweep(client, data):
    algos = {name: KNNWithMeans(sim_options={"name": name}) for name in ("jaccard", "tmj")}
    for job in (
        lambda n_jobs: compare(algos, data, 3, n_jobs, 0, top_n=3),
        lambda n_jobs: sweep(algos, data, [0.8, 0.9], [2, 5], [0, 1], n_jobs=n_jobs),
    ):
        frames = local_and_remote(client, job)
        pd.testing.assert_frame_equal(*(f.filter(regex="^(?!seconds)") for f in frames))


@each_storage
def test_neighbor_graph_sends_no_trainset(client, split, storage, monkeypatch):
    algo = fit(split[0], "pearson_baseline", storage=storage)
    monkeypatch.setattr(Trainset, "__reduce_ex__", lambda *_: pytest.fail("sent"), raising=False)
    assert_same_bits(*local_and_remote(client, lambda n: algo.neighbor_graph(5, n).toarray()))
