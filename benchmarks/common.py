"""What the benchmark scripts share: data, timing and tables."""

import argparse
import gc
import multiprocessing
import os
import resource
import statistics
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import pandas as pd
from surprise.model_selection import train_test_split

from surprise_ext import load_ratings

FILES = {
    "ml-100k": "ml-100k/ml-100k/u.data",
    "ml-1m": "ml-1m/ml-1m/ratings.dat",
    "ml-latest-small": "ml-latest-small/ratings.csv",
    "filmtrust": "filmtrust/ratings.txt",
    "movietweetings": "movietweetings-100k/ratings.dat",
    "jester": "jester-2k/ratings.tsv",
    "epinions": "epinions/ratings.tsv",
}
THREAD_VARIABLES = ["OMP", "OPENBLAS", "MKL", "RAYON", "LK"]


def parser(description):
    result = argparse.ArgumentParser(description=description)
    result.add_argument("folder", type=Path, help=f"holds {', '.join(FILES.values())}")
    return result


def load(folder, name):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*repeated an earlier")
        return load_ratings(folder / FILES[name])


def split(folder, name, seed=0):
    return train_test_split(load(folder, name), test_size=0.2, random_state=seed)


def seconds(job):
    """The time of one call. Freeing its result, or what came before it, is not counted."""
    gc.collect()
    start = time.perf_counter()
    _result = job()
    return time.perf_counter() - start


def medians(jobs, repeats):
    """The median time of each job. They take turns, so that a slow spell hits all alike."""
    times = [{label: seconds(job) for label, job in jobs.items()} for _ in range(repeats)]
    return {label: statistics.median(one[label] for one in times) for label in jobs}


def around(time_slow_job, job, repeats=3):
    """One time of a slow job, and the median of a quick one's from just before and after it."""
    before = [seconds(job) for _ in range(repeats)]
    slow = time_slow_job()
    return slow, statistics.median(before + [seconds(job) for _ in range(repeats)])


def fit_and_test(cls, trainset, testset, **sim_options):
    """A job for `seconds`. The measure is pearson unless it is given."""
    options = {"name": "pearson", **sim_options}
    return lambda: cls(k=40, sim_options=options, verbose=False).fit(trainset).test(testset)


def in_new_process(function, *args, threads=None):
    """For its own peak memory, or for thread counts that libraries read when they load."""
    limits = {f"{name}_NUM_THREADS": str(threads) for name in THREAD_VARIABLES} if threads else {}
    context = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, limits), ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *args).result()


def peak_mb():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def report(title, rows, digits=3):
    print(f"\n{title}\n{pd.DataFrame(rows).round(digits).to_string(index=False)}", flush=True)
