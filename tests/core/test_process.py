"""What we assume of threads, joblib, tqdm, the collector and containers."""

import gc
import os
import signal
import subprocess
import sys
import threading
import weakref

import joblib
import numpy as np
import pytest

from helpers import dataset, fit
from surprise_ext._core import memory, parallel
from surprise_ext._core.parallel import collector_paused
from surprise_ext.evaluation import compare

PRELUDE = """
import pandas as pd
from surprise_ext import *
from surprise_ext._core import parallel
parallel.SMALLEST_BAND = 1
frame = pd.DataFrame({"user": [1, 2, 3, 3], "item": [7, 7, 7, 8], "rating": [1, 2, 3, 4]})
"""


def output_of(script):
    done = subprocess.run([sys.executable, "-c", PRELUDE + script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()[-1]


def test_default_thread_count_honours_omp_num_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert (parallel.thread_count(None), parallel.thread_count(3)) == (7, 3)


def test_a_task_of_the_threading_backend_takes_one_thread(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(parallel, "_cpu_count", lambda: 8)
    tasks = [joblib.delayed(parallel.thread_count)(None)] * 2
    assert joblib.Parallel(2, backend="threading")(tasks) == [1, 1]
    assert joblib.Parallel(1)(tasks) == [8, 8]


@pytest.mark.skipif(sys.platform == "win32", reason="sends itself SIGINT")
def test_ctrl_c_abandons_the_remaining_bands(request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # off in background jobs
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    started, has_returned = [], threading.Event()

    def work(first, stop):
        started.append(first)
        if first == 20:
            os.kill(os.getpid(), signal.SIGINT)
        if first >= 20:  # each later band is slow, so that few can start before the signal is seen
            has_returned.wait(0.2)

    with pytest.raises(KeyboardInterrupt):
        parallel.Workers(2).run(work, np.full(2000, parallel.LARGEST_BAND), "Waiting")
    has_returned.set()
    assert 20 in started
    assert len(started) < 40


def test_a_fit_leaves_the_start_method_open():
    script = "KNNBasic().fit(frame)\nimport multiprocessing as m\nm.set_start_method('spawn')"
    assert output_of(script + "\nprint('ok')") == "ok"


def test_a_fit_in_a_thread_that_outlives_the_main_one():
    script = """
import threading
def late():
    threading.main_thread().join()
    print(KNNBasic(n_threads=2).fit(frame).predict(1, 8).est)
threading.Thread(target=late).start()
"""
    assert output_of(script) == "4.0"


def test_without_a_stderr(monkeypatch, data):
    monkeypatch.setattr(parallel, "SMALLEST_BAND", 1)
    monkeypatch.setattr(sys, "stderr", None)
    model = fit(data)
    model.verbose = True
    assert len(model.fit(data).recommend_all(1)) == 60
    assert len(compare({"knn": model}, data, 2, verbose=True)) == 1


def test_an_id_with_a_lone_surrogate():
    model = fit(dataset([("a", "p", 1), ("b", "p", 1), ("b", "\udc80", 1)]))
    assert model.recommend_all().item.tolist() == ["\udc80"]


def test_the_collector_runs_again_when_the_last_thread_is_done():
    collector_paused.__enter__()
    thread = threading.Thread(target=collector_paused.__enter__)
    thread.start()
    thread.join()
    collector_paused.__exit__()
    assert not gc.isenabled()
    collector_paused.__exit__()
    assert gc.isenabled()


def test_a_cycle_through_a_predictions_details_is_collected(split):
    class Marker:
        pass

    prediction, marker = fit(split[0]).test(split[1])[0], Marker()
    prediction.details.update(own=prediction, marker=marker)
    alive = weakref.ref(marker)
    del prediction, marker
    gc.collect()
    assert alive() is None


def test_the_tightest_control_group_counts_less_what_is_in_use(tmp_path, monkeypatch):
    for group, limit, used in [("", "max", 0), ("pod", 1000, 900), ("pod/job", 500, 100)]:
        (tmp_path / group).mkdir(exist_ok=True)
        for name, text in {"max": limit, "current": used, "stat": "inactive_file 50"}.items():
            (tmp_path / group / f"memory.{name}").write_text(f"{text}\n")
    (tmp_path / "own").write_text("0::/pod/job\n")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    assert memory.available_bytes() == 150
