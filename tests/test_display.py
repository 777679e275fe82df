import json

import pytest
import sympy as sp

from symgeo.display import Report, Row, as_json, as_latex, latex

s = sp.Symbol("s")
REPORT = Report("Result", [Row("fisher", sp.diag(1 / s, 2), "g"), Row("domain", {s: sp.Interval.open(0, sp.oo)})])


def test_text():
    assert repr(REPORT) == "Result\n  fisher  [1/s, 0]\n          [  0, 2]\n  domain  s in (0, oo)"


def test_json_is_strict_and_keeps_exact_values_as_text():
    assert json.loads(as_json(REPORT)) == {"fisher": [["1/s", "0"], ["0", "2"]], "domain": {"s": "(0, oo)"}}
    assert json.loads(as_json(Report("", [Row("std error", (float("nan"), 1.5, 2))]))) == {"std_error": [None, 1.5, 2]}


def test_latex():
    assert r"g && \left[\begin{matrix}\frac{1}{s}" in as_latex(REPORT)
    assert latex(sp.Symbol("θ₁")) == latex(sp.Symbol("theta1")) == r"\theta_{1}"


@pytest.mark.parametrize("name", [r"\input{secret}", "a$b", "<script>", "50%", "x^y"])
def test_a_name_stays_text_in_latex(name):
    for shown in (latex(sp.Symbol(name) ** 2), latex(name), latex({name: 1})):
        assert name not in shown
        assert shown.replace(r"\{", "").count("{") == shown.replace(r"\}", "").count("}")
