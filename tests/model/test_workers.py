"""Everyone's lists and pages on joblib's workers: equal results, and shared work done once."""

import os
import threading
from collections import Counter

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from test_contract import (
    FIXED,
    FRAME,
    GROUPS,
    ITEMS,
    PAIRS,
    USERS,
    each_model,
    fitted,
    has_neighbors,
    has_similar,
    knn,
    new,
)

from helpers import random_log
from surprise_ext import SVD, KNNBasic, KNNRidge
from surprise_ext._core import parcels
from surprise_ext._model import ranking
from surprise_ext._neighbors.graph import LinkedNeighbors, Neighbors


def assert_equal(left, right):
    pd.testing.assert_frame_equal(left, right, check_exact=True)
    assert left.to_numpy().tolist() == right.to_numpy().tolist()  # also inside `because`


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        yield client


def calls_of(model):
    explain = 2 if has_neighbors(model) else 0
    capped = {"groups": GROUPS, "max_per_group": 1}
    some = [USERS[5], "new", *USERS[:3], "newer"]
    yield model.recommend_all, {"n": 15, "fill": True, "explain": explain}
    yield model.recommend_all, {"score": "rating", "explain": explain, "exclude": PAIRS, **capped}
    yield model.recommend_all, {"candidates": PAIRS[:9], "include_seen": True, "explain": explain}
    yield model.recommend_all, {"users": some, "fill": True, "exclude": ITEMS[:5]}
    if has_similar(model):
        yield model.similar_all, {"user_based": False, "min_support": 4, "fill": True, **capped}
        yield model.similar_all, {"n": 3, "user_based": True}


@each_model
def test_dask_gives_the_local_tables(client, name):
    def tasks_done():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    for method, arguments in calls_of(fitted(name)):
        before = tasks_done()
        with joblib.parallel_config(backend="dask"):
            remote = method(**arguments)
        assert tasks_done() > before + 1
        assert_equal(remote, method(**arguments))


@pytest.mark.parametrize("name", ["KNNWithMeans-item", "KNNRidge-curves", "KNNBlend", "SVD"])
def test_joblibs_processes_give_the_local_tables(name):
    for method, arguments in calls_of(fitted(name)):
        assert_equal(method(**arguments, n_jobs=2), method(**arguments))


def test_what_is_bought_together_is_equal(client):
    log = random_log(n_users=6)
    model = KNNRidge(5, rank=0, **FIXED, verbose=False).fit(log)
    with joblib.parallel_config(backend="dask"):
        remote = model.similar_all(by="basket", fill=True)
    assert_equal(remote, model.similar_all(by="basket", fill=True))


@pytest.mark.parametrize("backend", ["dask", "loky"])
@pytest.mark.parametrize("method", ["recommend_all", "similar_all"])
def test_the_model_is_pickled_once_and_opened_once_by_each_worker(
    client, tmp_path, backend, method
):
    path = str(tmp_path / "log")

    class Counted(KNNBasic):
        def __getstate__(self):
            with open(path, "a") as log:
                print(os.getpid(), file=log)
            return super().__getstate__()

        def __setstate__(self, state):
            with open(path, "a") as log:
                print(os.getpid(), file=log)
            super().__setstate__(state)

    model = Counted(verbose=False).fit(FRAME)
    with joblib.parallel_config(backend=backend):
        getattr(model, method)(n_jobs=2)
    by_process = Counter((tmp_path / "log").read_text().split())
    assert len(by_process) > 1
    assert set(by_process.values()) == {1}


def test_dask_sends_the_model_to_each_worker_once(client):
    def start_counting(dask_worker):
        from surprise_ext._core.parcels import Parcel

        dask_worker.arrivals, dask_worker.receive = 0, Parcel.__setstate__

        def counted(parcel, state):
            dask_worker.arrivals += 1
            dask_worker.receive(parcel, state)

        Parcel.__setstate__ = counted

    client.run(start_counting)
    with joblib.parallel_config(backend="dask"):
        fitted("KNNRidge-broad").recommend_all()
    assert max(client.run(lambda dask_worker: dask_worker.arrivals).values()) == 1


@pytest.fixture
def on_copies(monkeypatch):
    """Tasks run on a received parcel, but on threads of this process, where calls are counted."""

    class Received(parcels.Parcel):
        def open(self):
            self.pack()
            self._set_up = None
            return super().open()

    monkeypatch.setattr(parcels, "Parcel", Received)
    monkeypatch.setattr(parcels, "_latest_work", {})
    with joblib.parallel_config(backend="threading"):
        yield


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)

    def counted(*arguments):
        calls.append(name)
        return original(*arguments)

    monkeypatch.setattr(owner, name, counted)
    return calls


@pytest.mark.parametrize("has_labels", [False, True])
def test_no_worker_builds_the_graph_again(on_copies, monkeypatch, has_labels):
    frame = FRAME.assign(rating=(FRAME.rating > 2).astype(int)) if has_labels else FRAME
    model = knn(KNNBasic, "cosine", False, verbose=False).fit(frame)
    graphs = count_calls(monkeypatch, Neighbors, "new_graph")
    model.recommend_all(explain=1, n_jobs=2)
    assert len(graphs) == 1


@pytest.mark.parametrize("name", ["KNNBasic-user", "KNNBlend"])
def test_no_worker_builds_a_matrix_again(on_copies, monkeypatch, name):
    model = new(name).fit(FRAME)
    model.recommend("u1", score="rating")
    matrices = count_calls(monkeypatch, Neighbors, "_computed")
    model.recommend_all(score="rating", n_jobs=2)
    assert matrices == []


def test_no_worker_counts_the_support_of_all_links_again(on_copies, monkeypatch):
    counts = count_calls(monkeypatch, LinkedNeighbors, "supported_links")
    new("KNNRidge-broad").fit(FRAME).similar_all(min_support=2, n_jobs=2)
    assert len(counts) == 1


def test_the_bands_of_reasons_change_no_bit(monkeypatch):
    model = fitted("KNNRidge-broad")
    whole = model.recommend_all(explain=3)
    monkeypatch.setattr(ranking, "TERMS_AT_ONCE", 150)
    assert_equal(model.recommend_all(explain=3), whole)


def test_errors_reach_the_caller(client):
    model = SVD(2).fit(FRAME)
    with joblib.parallel_config(backend="dask"):
        with pytest.raises(ValueError, match="cannot explain"):
            model.recommend_all(explain=1)
        model.lock = threading.Lock()
        with pytest.raises(TypeError, match="pickle"):
            model.recommend_all()
    with pytest.raises(ValueError, match="n_jobs=0"):
        model.recommend_all(n_jobs=0)
