"""Settings of the whole process that some work needs for a while."""

import gc
import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import threadpoolctl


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
def _libraries() -> threadpoolctl.ThreadpoolController:
    import_module("scipy.linalg")  # it has a BLAS of its own, which must be loaded to be found
    return threadpoolctl.ThreadpoolController()


# While many tuples are made, the collector would walk every live object again and again.
collector_paused = Switch(_pause_collector)

# Our own threads call BLAS on bands of a fixed size. Its threads would compete with them, and
# their number would change the last digits.
one_blas_thread = Switch(
    lambda: _libraries().limit(limits=1, user_api="blas").restore_original_limits
)
