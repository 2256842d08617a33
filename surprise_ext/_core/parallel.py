"""Long work: bands of rows on a pool of threads, and tasks on joblib's workers."""

import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import joblib
import numpy as np
from tqdm import tqdm

from . import checks

Result = TypeVar("Result")

# A cost of 1 is about one step of an inner loop.
SMALLEST_BAND = 2e5  # less than this does not repay a thread
LARGEST_BAND = 4e6  # Ctrl-C is noticed between bands, and a step that misses the cache is slow
BANDS_PER_THREAD = 4
PROGRESS_DELAY = 1.0  # seconds before a bar appears
LOG_LINES = 5

_cpu_count = cache(joblib.cpu_count)


def thread_count(n_threads: Any) -> int:
    """The threads to use. joblib sets OMP_NUM_THREADS in its workers to share out the cores."""
    if n_threads is not None:
        return checks.whole_number("n_threads", n_threads, 1)
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(limit) if limit.isdecimal() and int(limit) > 0 else _cpu_count()


def progress_bar(label: str, total: float, show: bool) -> tqdm:
    """A bar on stderr that appears only on a terminal, and only for long work."""
    return tqdm(
        desc=label,
        total=total,
        disable=None if show else True,
        delay=PROGRESS_DELAY,
        leave=False,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
    )


def split(costs: np.ndarray, n_bands: int) -> list[tuple[int, int]]:
    """At most n_bands ranges (first, stop) that cover all rows and have about equal costs."""
    reached = np.cumsum(costs)
    cuts = np.searchsorted(reached, np.linspace(0, costs.sum(), n_bands + 1)[1:-1], side="right")
    return list(pairwise(sorted({0, *cuts.tolist(), len(costs)})))


@dataclass(frozen=True)
class Workers:
    """How to run long work: on how many threads, and whether to show progress."""

    n_threads: int = 1
    verbose: bool = False

    def run(
        self, work: Callable[[int, int], Result], costs: np.ndarray, label: str
    ) -> list[Result]:
        """The results of `work(first, stop)` for bands that cover all rows, in order."""
        total = float(costs.sum())
        band_cost = np.clip(total / self.n_threads / BANDS_PER_THREAD, SMALLEST_BAND, LARGEST_BAND)
        if total <= band_cost:
            return [work(0, len(costs))]

        bands = split(costs, int(np.ceil(total / band_cost)))
        results = []
        pool = ThreadPoolExecutor(min(self.n_threads, len(bands)))
        try:
            with progress_bar(label, len(bands), self.verbose) as bar:
                for result in pool.map(work, *zip(*bands, strict=True)):
                    results.append(result)
                    bar.update()
        finally:
            pool.shutdown(cancel_futures=True)
        return results


def job_count(n_jobs: Any) -> int | None:
    if n_jobs is not None and not (isinstance(n_jobs, int | np.integer) and n_jobs):
        raise ValueError(f"n_jobs={n_jobs!r} is not valid: give a count, or -1 for all workers.")
    return n_jobs if n_jobs is None else int(n_jobs)


def run_jobs(
    tasks: Iterable[Any], total: int, n_jobs: Any, label: str, show: bool, log: bool = False
) -> list[Any]:
    """The results of `joblib.delayed` tasks, in order, on whichever backend is configured.

    With `log`, progress is written as a few plain lines where there is no terminal for a bar.
    """
    n_jobs = job_count(n_jobs)
    try:
        parallel = joblib.Parallel(n_jobs, return_as="generator")
    except ValueError:  # the 'multiprocessing' backend can only return everything at once
        parallel = joblib.Parallel(n_jobs)
    results = []
    with progress_bar(label, total, show) as bar:
        for done, result in enumerate(parallel(tasks), 1):
            results.append(result)
            bar.update()
            if show and log and bar.disable and done % max(1, total // LOG_LINES) == 0:
                print(f"{label}: {done} of {total} done", file=sys.stderr)
    return results
