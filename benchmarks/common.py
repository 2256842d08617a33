"""What the benchmark scripts share: data, timing and tables."""

import argparse
import gc
import multiprocessing
import os
import re
import resource
import statistics
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from surprise_ext import load_ratings
from surprise_ext.model_selection import train_test_split

RATED = {
    "ml-100k": "ml-100k/ml-100k/u.data",
    "ml-1m": "ml-1m/ml-1m/ratings.dat",
    "ml-latest-small": "ml-latest-small/ratings.csv",
    "filmtrust": "filmtrust/ratings.txt",
    "movietweetings": "movietweetings-100k/ratings.dat",
    "jester": "jester-2k/ratings.tsv",
    "epinions": "epinions/ratings.tsv",
}
FILES = RATED | {
    "steam": "steam/hours.csv",
    "retailrocket": "retailrocket/views.csv",
    "gowalla": "gowalla/train.csv",
    "gowalla-ordered": "gowalla/train-ordered.csv.gz",
    "gowalla-test": "gowalla/test.csv",
    "yelp2018": "yelp2018/train.csv.gz",
    "yelp2018-test": "yelp2018/test.csv.gz",
    "amazon-beauty": "amazon-beauty/sequences.csv.gz",
    "amazon-beauty-features": "amazon-beauty/attributes.csv.gz",
    "amazon-sports": "amazon-sports/sequences.csv.gz",
    "amazon-sports-features": "amazon-sports/attributes.csv.gz",
    "ml-1m-ordered": "ml-1m-ordered/sequences.csv.gz",
    "online-retail": "online-retail/transactions.csv.gz",
    "deskdrop": "deskdrop/events.csv.gz",
    "tafeng": "tafeng/baskets.csv.gz",
    "diginetica": "diginetica/train.csv.gz",
    "diginetica-test": "diginetica/test.csv.gz",
    "citeulike": "citeulike-a/interactions.csv.gz",
    "citeulike-features": "citeulike-a/item_tags.csv.gz",
    "douban": "douban/train.csv.gz",
    "douban-test": "douban/test.csv.gz",
    "flixster": "flixster/train.csv.gz",
    "flixster-test": "flixster/test.csv.gz",
    "yahoo-music": "yahoo-music/train.csv.gz",
    "yahoo-music-test": "yahoo-music/test.csv.gz",
}
THREAD_VARIABLES = ["OMP", "OPENBLAS", "MKL", "RAYON", "LK"]


def run_parts(description, *parts):
    """The command line of a script: call each part, or the named ones, with the folder."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help=f"holds {', '.join(FILES.values())}")
    parser.add_argument("--only", nargs="+", choices=list(by_name), default=list(by_name))
    args = parser.parse_args()
    for name in args.only:
        by_name[name](args.folder)


def load(folder, name):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*repeated an earlier")
        return load_ratings(folder / FILES[name], columns=(0, 1, 2) if name == "steam" else None)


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


def around(slow_job, timers, repeats=3):
    """One time of a slow job, and each timer's median from just before and after it."""
    before = [[timer() for timer in timers] for _ in range(repeats)]
    slow = seconds(slow_job)
    after = [[timer() for timer in timers] for _ in range(repeats)]
    return slow, *map(statistics.median, zip(*before, *after, strict=True))


def synthetic(n_users, n_items, per_user, seed=0):
    """Random ratings and times, with item popularity falling as rank^-0.8."""
    rng, size = np.random.default_rng(seed), per_user * n_users
    popularity = np.arange(1, n_items + 1) ** -0.8
    columns = {
        "user": rng.integers(n_users, size=size),
        "item": rng.choice(n_items, size, p=popularity / popularity.sum()),
        "rating": rng.integers(1, 6, size),
        "timestamp": rng.integers(10**9, 2 * 10**9, size),
    }
    return pd.DataFrame(columns).drop_duplicates(["user", "item"])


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
    """Of this process alone. On Linux, getrusage would start from the peak of its parent."""
    if sys.platform == "linux":
        return (
            int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1.024e-3
        )
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def report(title, rows, digits=3):
    print(f"\n{title}\n{pd.DataFrame(rows).round(digits).to_string(index=False)}", flush=True)
