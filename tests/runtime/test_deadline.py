import math
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from symgeo import SymgeoError
from symgeo.runtime.deadline import OutOfTime, call_in_worker, call_with_limit, suppress_refusal


def spin():
    while True:
        try:
            sum(range(100))
        except Exception:
            continue


def test_a_limit_passes_on_results_and_errors():
    assert call_with_limit(60, divmod, 7, 2) == (3, 1)
    with pytest.raises(ZeroDivisionError):
        call_with_limit(math.inf, divmod, 7, 0)


def test_a_limit_holds_in_a_thread():
    with ThreadPoolExecutor(1) as pool, pytest.raises(OutOfTime):
        pool.submit(call_with_limit, 0.05, spin).result()


def test_an_inner_limit_does_not_swallow_an_outer_one():
    def keep_trying():
        while True:
            try:
                call_with_limit(0.02, spin)
            except OutOfTime:
                continue

    with pytest.raises(OutOfTime):
        call_with_limit(0.2, keep_trying)


def test_an_alarm_lets_a_finaliser_finish():
    finished = []

    class Resource:
        def __del__(self):
            time.sleep(0.05)
            finished.append(True)

    with pytest.raises(OutOfTime):
        call_with_limit(0.01, lambda: (Resource() is None, spin()))
    assert finished


def test_an_alarm_in_a_collected_generator_prints_nothing(monkeypatch):
    reports = []
    monkeypatch.setattr("sys.unraisablehook", reports.append)

    def generator():
        try:
            yield
        finally:
            spin()

    with pytest.raises(OutOfTime):
        call_with_limit(0.01, lambda: (next(generator()), spin()))
    assert not reports


def test_a_time_out_is_not_suppressed_as_a_refusal():
    with suppress_refusal():
        raise SymgeoError("no density")
    with pytest.raises(OutOfTime), suppress_refusal():
        raise OutOfTime


def test_no_alarm_or_thread_outlives_the_call():
    outcomes = set()
    for step in range(50):
        try:
            outcomes.add(call_with_limit(0.001, time.sleep, step * 4e-4))
        except OutOfTime:
            outcomes.add("late")
    for thread in threading.enumerate():
        if thread.name == "symgeo-limit":
            thread.join(30)
            assert not thread.is_alive()
    assert "late" in outcomes


def test_a_worker_is_killed_inside_c_code_and_the_next_call_works():
    first = call_in_worker(60, os.getpid)
    assert call_in_worker(60, os.getpid) == first != os.getpid()
    with pytest.raises(OutOfTime):
        call_in_worker(0.1, pow, 9, 9**9)
    assert not psutil.pid_exists(first)
    assert call_in_worker(60, divmod, 7, 2) == (3, 1)


def test_a_worker_passes_on_errors_and_reports_its_own_death():
    with pytest.raises(ZeroDivisionError):
        call_in_worker(60, divmod, 7, 0)
    with pytest.raises(SymgeoError, match="ended early"):
        call_in_worker(60, os._exit, 1)


def test_threads_do_not_mix_up_their_answers():
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda n: call_in_worker(60, abs, -n), range(9))) == list(range(9))
