"""Bands of one piece of work on joblib's workers, of which each gets what they share only once."""

from __future__ import annotations

import pickle
import threading
import uuid
from collections.abc import Callable
from typing import Any, Generic

import joblib
import numpy as np

from .parallel import Processes, Result, in_dask_task, job_bands

Work = Callable[[int, int], Result]  # of a band's first and stop

# A process of joblib's own keeps nothing between tasks, so its latest work is kept here, by token.
_latest_work: dict[str, Work[Any]] = {}


class Parcel(Generic[Result]):
    """A function that sets the work up. It is pickled once, and called once in each process.

    joblib sends a large argument that tasks share only once: Dask keeps the object on each worker
    until the last task is done, and joblib's own processes map its array from one file.
    """

    def __init__(self, set_up: Callable[[], Work[Result]] | None) -> None:
        self._set_up = set_up  # None where the parcel has been received
        self._token = uuid.uuid4().hex
        self._content: np.ndarray | None = None
        self._work: Work[Result] | None = None
        self._lock = threading.Lock()

    def pack(self) -> np.ndarray:
        """Return the pickle. It holds the code of a class or a formula from the user's script."""
        with self._lock:
            if self._content is None:
                wrapped = joblib.wrap_non_picklable_objects(self._set_up, keep_wrapper=False)
                self._content = np.frombuffer(pickle.dumps(wrapped), np.uint8)
            return self._content

    def __sizeof__(self) -> int:
        """By this, joblib's Dask backend tells a large argument."""
        return self.pack().nbytes

    def __getstate__(self) -> tuple[str, np.ndarray]:
        return self._token, self.pack()

    def __setstate__(self, state: tuple[str, np.ndarray]) -> None:
        Parcel.__init__(self, None)
        self._token, self._content = state

    def open(self) -> Work[Result]:
        with self._lock:
            if self._work is None:
                self._work = self._unpack() if self._set_up is None else self._set_up()
            return self._work

    def _unpack(self) -> Work[Result]:
        assert self._content is not None
        if in_dask_task():
            return pickle.loads(self._content.data)()
        if self._token not in _latest_work:
            _latest_work.clear()
            _latest_work[self._token] = pickle.loads(self._content.data)()
        return _latest_work[self._token]


def run_on_workers(
    set_up: Callable[[], Work[Result]],
    costs: np.ndarray,
    n_jobs: int | None,
    label: str,
    show: bool,
) -> list[Result]:
    """Return the results of `set_up()(first, stop)` for bands that cover all rows, in order."""
    parcel, bands = Parcel(set_up), job_bands(costs, n_jobs)
    if getattr(joblib.parallel.get_active_backend()[0], "uses_threads", False):
        parcel.open()
    else:
        parcel.pack()  # here, since joblib's Dask backend would lose an error and wait for ever
    tasks = [joblib.delayed(_run_band)(parcel, first, stop) for first, stop in bands]
    # All at once, since Dask drops a worker's copy of what no submitted task needs.
    options = {"pre_dispatch": "all", "batch_size": 1}
    return list(Processes(n_jobs, label, show, options=options).run(tasks, len(tasks)))


def _run_band(parcel: Parcel[Result], first: int, stop: int) -> Result:
    return parcel.open()(first, stop)
