"""Known values, each with its certificate replayed. Those in thresholds.json are published or model-derived."""

import json
import math
from itertools import product
from pathlib import Path

import pytest
import sympy as sp

from symgeo import learning_coefficient, verify_certificate

CASES = json.loads((Path(__file__).parent / "thresholds.json").read_text("utf-8"))


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_reference_case(case):
    options = {key: case[key] for key in ("at", "prior", "constraints") if key in case}
    result = learning_coefficient(case["K"], case["variables"], timeout=None, **options)
    assert tuple(result) == (sp.Rational(case["lambda"]), case["multiplicity"])
    assert verify_certificate(result.certificate()) == result


def aoyagi_watanabe(inputs, outputs, hidden, rank):
    if inputs + hidden < outputs + rank:
        return sp.Rational(hidden * (inputs - rank) + outputs * rank, 2), 1
    if outputs + hidden < inputs + rank:
        return sp.Rational(hidden * (outputs - rank) + inputs * rank, 2), 1
    if inputs + outputs < hidden + rank:
        return sp.Rational(inputs * outputs, 2), 1
    odd = (inputs + outputs + hidden + rank) % 2
    eighths = 2 * (hidden + rank) * (inputs + outputs) - (inputs - outputs) ** 2 - (hidden + rank) ** 2 + odd
    return sp.Rational(eighths, 8), 1 + odd


@pytest.mark.parametrize(
    ("inputs", "outputs", "hidden", "rank"),
    [(*sizes, rank) for sizes in product((1, 2, 3), repeat=3) for rank in range(min(sizes) + 1)],
)
def test_reduced_rank_regression(inputs, outputs, hidden, rank):
    def truth(rows, columns):
        return sp.Matrix(rows, columns, lambda i, j: int(bool(i == j < rank)))

    left = sp.Matrix(outputs, hidden, sp.symbols(f"b:{outputs * hidden}")) + truth(outputs, hidden)
    right = sp.Matrix(hidden, inputs, sp.symbols(f"a:{hidden * inputs}")) + truth(hidden, inputs)
    result = learning_coefficient(list(left * right - truth(outputs, inputs)), timeout=None)
    assert tuple(result) == aoyagi_watanabe(inputs, outputs, hidden, rank)


@pytest.mark.parametrize("units", [1, 2, 3])
def test_tanh_network_from_the_analytic_function(units):
    a, b = sp.symbols(f"a:{units}"), sp.symbols(f"b:{units}")
    outputs = [sum(u * sp.tanh(k * v) for u, v in zip(a, b, strict=True)) for k in range(1, units + 1)]
    i = math.isqrt(units)
    expected = sp.Rational(units + i**2 + i, 4 * i + 2), 1 + (units == i**2)
    assert tuple(learning_coefficient(outputs, timeout=None)) == expected
