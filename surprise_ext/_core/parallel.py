"""Running long work: bands of rows on threads, and tasks on joblib's workers.

While it runs, it may show a progress bar, pause the garbage collector, or hold BLAS to one thread.
"""

import gc
import os
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any, TypeVar

import joblib
import numpy as np

from . import checks

Result = TypeVar("Result")
Band = tuple[int, int]  # first and stop

# A cost of 1 is about one step of an inner loop.
SMALLEST_BAND = 2e5  # less than this does not repay a thread
LARGEST_BAND = 4e6  # Ctrl-C is noticed between bands, and a step that misses the cache is slow
BANDS_PER_THREAD = 4
TASKS_PER_JOB = 4
LOG_LINES = 5

if sys.platform != "win32" and os.uname().machine in ("arm64", "aarch64"):
    # The matrix unit of newer Arm chips, such as Apple's, sets error flags on valid input.
    warnings.filterwarnings("ignore", ".* encountered in matmul", RuntimeWarning, "surprise_ext")

_cpu_count = cache(joblib.cpu_count)


def thread_count(n_threads: Any) -> int:
    """Return the threads to use. joblib sets OMP_NUM_THREADS in its processes to share out the
    cores.
    Its other backends do not, and a task of theirs takes one thread.
    """
    if n_threads is not None:
        return checks.whole_number("n_threads", n_threads, 1)
    if in_dask_task():
        return _omp_limit() or 1
    limit = _limit_at_import if _dask_set_the_limit() else _omp_limit()
    in_task = joblib.parallel.get_active_backend()[0].nesting_level
    return limit or (1 if in_task else _cpu_count())


def _omp_limit() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(limit) if limit.isdecimal() else 0


def in_dask_task() -> bool:
    worker = sys.modules.get("distributed.worker")
    return hasattr(getattr(worker, "thread_state", None), "execution_state")


def _dask_set_the_limit() -> bool:
    """To start a local worker, Dask writes that worker's limits into our own environment."""
    if "distributed.nanny" not in sys.modules:
        return False
    theirs = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ")
    return "OMP_NUM_THREADS" in theirs and all(
        os.environ.get(name) == str(value) for name, value in theirs.items()
    )


_limit_at_import = 0 if _dask_set_the_limit() else _omp_limit()


def split(costs: np.ndarray, n_bands: float) -> list[Band]:
    """At most n_bands ranges that cover all rows and have about equal costs."""
    if n_bands <= 1 or not len(costs):
        return [(0, len(costs))]
    reached = np.cumsum(costs)
    marks = np.linspace(0, reached[-1], int(min(np.ceil(n_bands), 4 * len(costs))) + 1)[1:-1]
    cuts = np.searchsorted(reached, marks, side="right")
    return list(pairwise(sorted({0, *cuts.tolist(), len(costs)})))


def steps(n: int, size: int) -> list[Band]:
    """Ranges of one size that cover range(n). There is always one."""
    return [(first, min(n, first + size)) for first in range(0, max(n, 1), size)]


@dataclass(frozen=True)
class Workers:
    """How to run long work: on how many threads, and whether to show progress."""

    n_threads: int = 1
    verbose: bool = False

    @property
    def quiet(self) -> "Workers":
        return replace(self, verbose=False)

    def run(
        self, work: Callable[[int, int], Result], costs: np.ndarray, label: str
    ) -> list[Result]:
        """Return the results of `work(first, stop)` for bands that cover all rows, in order."""
        total = float(costs.sum())
        even = total / self.n_threads / BANDS_PER_THREAD if self.n_threads > 1 else total
        band_cost = min(max(even, SMALLEST_BAND), LARGEST_BAND)
        return self.run_bands(work, split(costs, total / band_cost), label)

    def run_bands(
        self, work: Callable[[int, int], Result], bands: Sequence[Band], label: str
    ) -> list[Result]:
        """Return work(first, stop) of each band, in order. The first error stops them all."""
        if len(bands) == 1:
            return [work(*bands[0])]
        waiting = deque(enumerate(bands))
        results: dict[int, Result] = {}
        errors: dict[int, BaseException] = {}

        def take_bands() -> None:
            while not errors:
                try:
                    place, band = waiting.popleft()
                except IndexError:
                    return
                try:
                    results[place] = work(*band)
                except BaseException as error:
                    errors[place] = error
                advance()

        limits_blas = one_blas_thread.is_held_here

        def help_out() -> None:
            with one_blas_thread if limits_blas else nullcontext():
                take_bands()

        # Plain threads, since a ThreadPoolExecutor refuses work once the main thread has ended.
        helpers = []
        with progress_bar(label, len(bands), self.verbose) as advance:
            try:
                with suppress(RuntimeError):  # no more can be started; this one does the work
                    for _ in range(min(self.n_threads, len(bands)) - 1):
                        helper = threading.Thread(target=help_out)
                        helper.start()
                        helpers.append(helper)
                take_bands()
            finally:
                waiting.clear()
                for helper in helpers:
                    helper.join()
        if errors:  # Ctrl-C, or else the error that one thread would have met first
            raise errors[
                min(errors, key=lambda failed: (isinstance(errors[failed], Exception), failed))
            ]
        return [results[place] for place in range(len(bands))]


def job_count(n_jobs: Any) -> int | None:
    if n_jobs is not None and not (isinstance(n_jobs, int | np.integer) and n_jobs):
        raise ValueError(
            f"n_jobs={checks.shown(n_jobs)} is not valid: give a count, or -1 for all workers."
        )
    return n_jobs if n_jobs is None else int(n_jobs)


def runs_here(n_jobs: Any) -> bool:
    """Return whether joblib would run the tasks in this thread, one after the other."""
    return job_count(n_jobs) == 1 or joblib.effective_n_jobs(n_jobs) == 1


def uses_workers(n_jobs: Any) -> bool:
    """Return whether work should leave this process. With None, that is up to joblib's
    configuration,
    except inside a task, which has its share of the workers already.
    """
    in_task = in_dask_task() or joblib.parallel.get_active_backend()[0].nesting_level
    return not (runs_here(n_jobs) or (n_jobs is None and in_task))


def job_bands(costs: np.ndarray, n_jobs: int | None) -> list[Band]:
    return split(costs, TASKS_PER_JOB * joblib.effective_n_jobs(n_jobs))


@dataclass(frozen=True)
class Processes:
    """How to run tasks on joblib's workers, with whichever backend is configured."""

    n_jobs: Any
    label: str
    show: bool
    log: bool = False  # write progress as a few plain lines where there is no display for a bar
    options: dict[str, Any] = field(default_factory=dict)  # for joblib.Parallel

    def run(self, tasks: Iterable[Any], total: int | None) -> Iterator[Any]:
        """Yield the results of `joblib.delayed` tasks, in order."""
        try:
            parallel = joblib.Parallel(
                job_count(self.n_jobs), return_as="generator", **self.options
            )
        except ValueError:  # the 'multiprocessing' backend can only return everything at once
            parallel = joblib.Parallel(job_count(self.n_jobs), **self.options)
        return self.with_progress(parallel(tasks), total)

    def with_progress(self, results: Iterable[Any], total: int | None) -> Iterator[Any]:
        """Yield the results, and show how many are done."""
        log = self.log and self.show and not has_display()
        with progress_bar(self.label, total, self.show) as advance:
            for done, result in enumerate(results, 1):
                yield result
                advance()
                if log and done % max(1, (total or 0) // LOG_LINES) == 0:
                    write_note(f"{self.label}: {done}{f' of {total}' if total else ''} done")


_task = threading.local()  # on a thread of `side_by_side`, `is_over` is an Event


def side_by_side(tasks: Iterable[tuple[Callable[[], Result], bool]]) -> Iterator[Result]:
    """Yield the results of (task, whether it may run beside others), in order.

    Such tasks run on threads. Any other waits for them, and then runs in this thread.
    """
    n_threads, is_over = thread_count(None), threading.Event()
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(
        n_threads, initializer=setattr, initargs=(_task, "is_over", is_over)
    ) as pool:
        try:
            for task, may_share in tasks:
                # A pool takes no work once the main thread has ended.
                is_shared = may_share and n_threads > 1 and threading.main_thread().is_alive()
                if is_shared:
                    running.append(pool.submit(task))
                while len(running) > (n_threads if is_shared else 0):
                    yield _first_of(running)
                if not is_shared:
                    yield task()
            while running:
                yield _first_of(running)
        finally:
            is_over.set()


def _first_of(running: deque[Future[Result]]) -> Result:
    """Return the first task's result. An error in any other does not wait for that."""
    while not running[0].done():
        for failed in (task for task in running if task.done() and task.exception()):
            failed.result()
        wait([task for task in running if not task.done()], 0.2, FIRST_COMPLETED)
    return running.popleft().result()


def stop_if_interrupted() -> None:
    """Let a long task of `side_by_side` end, as Ctrl-C reaches only the main thread."""
    if hasattr(_task, "is_over") and _task.is_over.is_set():
        raise KeyboardInterrupt


PROGRESS_DELAY = 1.0  # seconds before a bar appears


def has_display() -> bool:
    in_notebook = "ipykernel" in sys.modules and hasattr(sys.stderr, "pub_thread")
    return in_notebook or bool(getattr(sys.stderr, "isatty", bool)())


@cache
def _bar_class() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a notebook without widgets, which gets a text bar
        from tqdm.auto import tqdm

    bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    # tqdm's own lock is multiprocessing's, and making one fixes that module's start method.
    bar.set_lock(threading.RLock())
    return bar


@contextmanager
def progress_bar(label: str, total: float | None, show: bool) -> Iterator[Callable[..., Any]]:
    """Gives `advance(steps=1)`."""
    if not (show and has_display()):
        yield lambda steps=1: None
        return
    layout = "{l_bar}{bar}| {elapsed}<{remaining}" if total else "{desc}: {n} done in {elapsed}"
    with _bar_class()(
        desc=label, total=total, delay=PROGRESS_DELAY, leave=False, bar_format=layout
    ) as bar:
        yield bar.update


def write_note(line: str) -> None:
    """A line on stderr, above the bar if there is one."""
    if has_display():
        _bar_class().write(line, file=sys.stderr)
    elif sys.stderr is not None:
        print(line, file=sys.stderr)


class Switch:
    """A context that threads may share: the first one in sets it, and the last one out resets it.

    `turn_on` returns the function that undoes it.
    """

    def __init__(self, turn_on: Callable[[], Callable[[], Any]]) -> None:
        self._turn_on = turn_on
        self._lock = threading.Lock()
        self._inside = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._undo = self._turn_on()
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo()


def _pause_collector() -> Callable[[], Any]:
    undo = gc.enable if gc.isenabled() else gc.disable
    gc.disable()
    return undo


@cache
def _libraries() -> Any:
    import threadpoolctl

    import_module("scipy.linalg")  # it has a BLAS of its own, which must be loaded to be found
    return threadpoolctl.ThreadpoolController()


def _has_limit_by_thread(library: Any) -> bool:
    """Return whether a limit on this BLAS holds only in the thread that sets it."""
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp"
    return library.internal_api == "mkl"


def _limit_blas_of_thread() -> ExitStack:
    """Limit such libraries in this thread. Closing the result undoes it."""
    undo = ExitStack()
    for library in filter(_has_limit_by_thread, _libraries().lib_controllers):
        if library.internal_api == "mkl":
            # It returns the thread's earlier limit, or 0 for none, which threadpoolctl cannot tell.
            set_limit = library.dynlib.MKL_Set_Num_Threads_Local
            undo.callback(set_limit, set_limit(1))
        else:
            undo.callback(library.set_num_threads, library.get_num_threads())
            library.set_num_threads(1)
    return undo


def _limit_blas_of_process() -> Callable[[], Any]:
    """From 3.8 on, threadpoolctl obeys only the thread that first set OpenBLAS's limit, until that
    one lets go. Another thread may be the one that restores it."""

    def let_go() -> None:
        for library in _libraries().lib_controllers:
            getattr(library, "clear_controlling_thread", bool)()

    paths = [
        library.filepath
        for library in _libraries().lib_controllers
        if library.user_api == "blas" and not _has_limit_by_thread(library)
    ]
    limits = _libraries().select(filepath=paths).limit(limits=1)
    let_go()
    return lambda: (limits.restore_original_limits(), let_go())  # type: ignore[func-returns-value]


class _HeldLimits(threading.local):
    def __init__(self) -> None:
        self.stack: list[ExitStack] = []  # innermost last


class BlasLimit:
    """A context in which BLAS has one thread: here, and on the threads that run our bands."""

    def __init__(self) -> None:
        self._of_process = Switch(_limit_blas_of_process)
        self._held = _HeldLimits()

    @property
    def is_held_here(self) -> bool:
        return bool(self._held.stack)

    def __enter__(self) -> None:
        with ExitStack() as undo:
            undo.enter_context(self._of_process)
            undo.enter_context(_limit_blas_of_thread())
            self._held.stack.append(undo.pop_all())

    def __exit__(self, *_: object) -> None:
        self._held.stack.pop().close()


# While many tuples are made, the collector would walk every live object again and again.
collector_paused = Switch(_pause_collector)

# Our own threads call BLAS on bands of a fixed size. Its threads would compete with them, and
# their number would change the last digits.
one_blas_thread = BlasLimit()
