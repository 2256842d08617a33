"""BLAS has one thread inside a band, also where a limit holds only in the thread that sets it."""

import threading
from types import SimpleNamespace

import pytest

from surprise_ext._core import parallel
from surprise_ext._core.parallel import Workers, one_blas_thread, steps

USUAL = 8


class LimitedByThread(threading.local):
    """A stand-in for threadpoolctl's controller of MKL, or of OpenBLAS on OpenMP."""

    user_api, threading_layer, filepath = "blas", "openmp", "stand-in"
    limit = 0  # none

    def __init__(self, internal_api):
        self.internal_api = internal_api
        self.dynlib = SimpleNamespace(MKL_Set_Num_Threads_Local=self.set_num_threads)

    def get_num_threads(self):
        return self.limit or USUAL

    def set_num_threads(self, limit):
        earlier, self.limit = self.limit, limit
        return earlier


@pytest.fixture(params=["mkl", "openblas"])
def library(request, monkeypatch):
    libraries, library = parallel._libraries(), LimitedByThread(request.param)
    monkeypatch.setattr(libraries, "lib_controllers", [library])
    return library


def test_the_limit_reaches_every_thread_of_the_bands(library):
    all_are_in = threading.Barrier(3, timeout=30)

    def work(first, stop):
        all_are_in.wait()
        return library.get_num_threads()

    with one_blas_thread:
        assert Workers(3).run_bands(work, steps(3, 1), "") == [1, 1, 1]
    assert Workers(3).run_bands(work, steps(3, 1), "") == [USUAL] * 3


def test_a_thread_is_freed_although_another_leaves_last(library):
    has_entered, may_leave = threading.Event(), threading.Event()

    def stay():
        with one_blas_thread:
            has_entered.set()
            may_leave.wait(30)

    other = threading.Thread(target=stay)
    with one_blas_thread:
        other.start()
        has_entered.wait(30)
    may_leave.set()
    other.join()
    assert library.get_num_threads() == USUAL


def test_an_inner_limit_leaves_the_outer_one(library):
    with one_blas_thread:
        with one_blas_thread:
            pass
        assert library.get_num_threads() == 1
