"""Threads, Jupyter, Ctrl-C and time-outs leave no stray process, and the next call works."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import nbformat
import numpy as np
import psutil
import pytest
from nbclient import NotebookClient
from sympy import Rational

import symgeo

# The search runs far longer than the tests allow it.
PROGRAM = """
import warnings, symgeo
warnings.simplefilter("ignore", symgeo.SymgeoWarning)
symgeo.learning_coefficient("x^2*y^2")
try:
    print("started", flush=True)
    symgeo.learning_coefficient(symgeo.builders.deep_linear([7] * 5), timeout={seconds})
except (KeyboardInterrupt, symgeo.SymgeoError):
    pass
print(symgeo.learning_coefficient("x^2 + y^4").value)
"""


def main_calls(shift):
    density = f"1/(pi*(1 + (x - mu - {shift})^2))"
    estimator = symgeo.OnlineEstimator(density)
    estimator.update_many(np.random.default_rng(shift).standard_cauchy(20_000))
    return (
        symgeo.curvatures(density).kappa3_sq,
        symgeo.learning_coefficient(f"(x^2 - {shift + 2}*y^3)^2").value,
        symgeo.standard_form(f"x^2 + {shift + 1}*y^2").verify(),
        round(estimator.estimate["mu"] + shift),
    )


def test_the_main_calls_work_from_several_threads_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(main_calls, range(4))) == {(Rational(20, 7), Rational(5, 12), True, 0)}


@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a process group")
def test_ctrl_c():
    command = [sys.executable, "-c", "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"]
    command[-1] += PROGRAM.format(seconds=600)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            assert process.stdout.readline() == "started\n"
            time.sleep(1)
            os.killpg(process.pid, signal.SIGINT)
            assert process.communicate(timeout=120)[0] == "3/4\n"
            assert [pid for pid in psutil.pids() if is_in_group(pid, process.pid)] == []
        finally:
            process.kill()


def is_in_group(pid, group):
    try:
        return os.getpgid(pid) == group
    except ProcessLookupError:
        return False


def test_time_outs_in_jupyter():
    cells = [PROGRAM.format(seconds=0.5), "import psutil; print(psutil.Process().children())"]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(notebook, timeout=300).execute()
    printed = ["".join(output.text for output in cell.outputs) for cell in notebook.cells]
    assert printed == ["started\n3/4\n", "[]\n"]
