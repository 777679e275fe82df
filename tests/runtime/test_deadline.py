import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from symgeo import SymgeoError
from symgeo.runtime.deadline import OutOfTime, call_with_limit, suppress_refusal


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
