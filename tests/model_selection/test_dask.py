"""A real cluster of two worker processes gives the local results."""

import os

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from surprise import Trainset
from surprise import model_selection as stock
from surprise.model_selection import KFold

from helpers import assert_same_bits, each_storage, fit, random_frame
from surprise_ext import KNNBaseline, KNNRidge, KNNWithMeans, model_selection
from surprise_ext._core.parallel import thread_count
from surprise_ext.evaluation import compare, study, sweep

THREADS_BEFORE = thread_count(None)
each_module = pytest.mark.parametrize("module", [stock, model_selection])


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
@each_module
def test_cross_validate(client, data, storage, module):
    algo = KNNWithMeans(sim_options={"name": "ratio_sparse", "storage": storage}, verbose=False)

    def job(n_jobs):
        return module.cross_validate(algo, data, cv=KFold(6, 0), n_jobs=n_jobs)["test_rmse"]

    assert_same_bits(*local_and_remote(client, job))


@each_module
@pytest.mark.parametrize("search", ["GridSearchCV", "RandomizedSearchCV"])
def test_searches(client, data, search, module):
    grid = {"k": [1, 2, 3, 5, 9], "sim_options": {"name": ["jaccard", "pip"]}, "verbose": [False]}

    def job(n_jobs):
        searcher = getattr(module, search)(KNNBaseline, grid, cv=KFold(2, 0), n_jobs=n_jobs)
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


def test_ridge_tunes_and_fits_on_the_workers(client, data):
    def job(n_jobs):
        model = KNNRidge(5, activity=0, reg=5, rank=0, random_state=0)
        return model.fit(data, None if n_jobs == -1 else n_jobs).recommend_all().score

    assert_same_bits(*local_and_remote(client, job))


def test_a_cluster_leaves_our_own_threads_alone(client):
    assert os.environ["OMP_NUM_THREADS"] == "1"  # which Dask set, for its workers
    assert thread_count(None) == THREADS_BEFORE
    assert client.submit(thread_count, None).result() == 1


def test_the_regressions_of_order_and_a_nested_study_run_on_the_workers(client):
    frame = random_frame(40, 30, 0.3)
    search = model_selection.GridSearchCV(KNNWithMeans, {"k": [1, 9]}, cv=2)
    fixed = {"reg": 5, "reg_scale": 0, "activity": 0, "popularity": 0, "rank": 0, "order": 2}
    for job in (
        lambda n_jobs: KNNRidge(5, **fixed).fit(frame, n_jobs).recommend_all().score,
        lambda n_jobs: study({"tuned": search}, {"data": frame}, 2, n_jobs, by="fold").rmse,
    ):
        assert_same_bits(*local_and_remote(client, job))
