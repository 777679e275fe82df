import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
import sympy as sp

from symgeo import SymgeoError, learning_coefficient, verify_certificate
from symgeo.singular.coefficient.learning_coefficient import resolve

STORED = sorted((Path(__file__).parent / "certificates").glob("*.json"))
NETWORK = "(a*b + c*d)^2 + (a*b^3 + c*d^3)^2"


def certificate(function=NETWORK, **options):
    return json.loads(learning_coefficient(function, **options).certificate())


def stored(name):
    return json.loads((STORED[0].parent / f"{name}.json").read_text("utf-8"))


def first(data, rule):
    return next(step for step in data["steps"] if step["rule"] == rule)


def assert_rejected(data, message):
    with pytest.raises(SymgeoError, match=message):
        verify_certificate(data)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_stored_certificates_of_version_1_still_verify(path):
    claim = json.loads(path.read_text("utf-8"))["claim"]
    assert list(verify_certificate(path)) == [sp.Rational(claim["lower"][0]), claim["lower"][1]]


@pytest.mark.parametrize("path", sorted(STORED[0].parent.glob("false/*.json")), ids=lambda path: path.stem)
def test_false_certificates_of_version_1_are_refused(path):
    assert_rejected(path, "does not bear out its claim")


def test_a_field_may_not_appear_twice():
    text = learning_coefficient("x^2 + y^2").certificate()
    shown = json.dumps(certificate("x^4 + y^6")["problem"])
    assert_rejected(text.replace('"problem":', f'"problem": {shown}, "problem":'), "appears twice")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"K": "x**2 + y**4 + sin(pi)*y**2", "algebraic": {"pi": [1, 1, 0, -2]}}, "usual names"),
        ({"K": "x**2 - pi*y**2", "constants": {"pi": "negative"}}, "redefined"),
        ({"K": "x**2 + y**2**2", "variables": ["x", "y**2"]}, "looks like a formula"),
        ({"K": "x**2 + sign(log(2))*y**2"}, "simplest form"),
        ({"K": "x**2 + y**2 + 0**sinh(log(2) + log(3) - log(6))"}, "power of 0"),
        ({"K": "x**2 + y**2*sin(y)", "constants": {"sin(y)": "positive"}}, "looks like a formula"),
        ({"K": "x**2 + y**2*y^2", "constants": {"y^2": "positive"}}, "looks like a formula"),
        ({"constraints": ["y**2 <= x**6"]}, "usual fields"),
        ({"unknowns": ["x"]}, "declared once"),
        ({"K": "9**9**9*x**2 + y**2"}, "Cannot read"),
        ({"K": "(((2*x)**999)**999)**999 + y**2"}, "Cannot read"),
        ({"K": "factorial(10**9)*x**2 + y**2"}, "Cannot read"),
    ],
)
def test_a_problem_means_only_what_it_shows(fields, message):
    data = certificate("x^2 + y^2")
    data["problem"].update(fields)
    assert_rejected(data, message)


def test_unusual_names_are_read_back():
    first, second = sp.symbols("w_{1} lambda")
    result = learning_coefficient(sp.gamma(1 + first) * (first * second) ** 2 + sp.Symbol("gamma") ** 4)
    assert result.exact and verify_certificate(result.certificate()) == result


def test_the_verifier_does_not_import_the_search():
    script = (
        "import sys, pathlib, symgeo; symgeo.verify_certificate(pathlib.Path(sys.argv[1]));"
        "print(*(name.rpartition('.')[2] for name in sys.modules if name.startswith('symgeo')))"
    )
    loaded = subprocess.run([sys.executable, "-c", script, STORED[0]], capture_output=True, text=True, check=True)
    assert "theorems" in loaded.stdout.split() and {"search", "heuristics"}.isdisjoint(loaded.stdout.split())


def test_a_missing_chart_is_rejected():
    data = certificate()
    first(data, "blow-up")["children"].pop()
    assert_rejected(data, "cases are covered")


def test_a_centre_with_a_chart_left_out_is_rejected():
    data = certificate()
    step = first(data, "blow-up")
    step["children"].pop()
    step["data"][0][-1].pop()
    assert_rejected(data, "weights fit")


def test_a_wrong_exponent_is_rejected():
    data = certificate()
    divisor = next(v for step in data["steps"] for v in step["node"]["variables"] if v[2] != "0")
    divisor[2] = "7"
    assert_rejected(data, "is not the one")


def test_a_false_unit_is_rejected():
    data = certificate("(x^2 + y^2 - z^2)^2 + z^12")
    data["steps"][0].update(rule="coordinate", data=[0, "x0*x1 + x2^2"], children=[1])
    assert_rejected(data, "the coefficient is a unit")


def test_a_false_symmetry_is_rejected():
    data = stored("reduced_rank")
    first(data, "deepest")["data"][0][0] += 1
    assert_rejected(data, "homogeneous")


def test_a_flow_that_is_no_symmetry_is_rejected():
    data = stored("true_rank_one")
    cut, fields = first(data, "slice")["data"]
    fields[0][:] = [[cut[0], "1"]]
    assert_rejected(data, "the fields are symmetries")


def test_a_false_sum_of_squares_is_rejected():
    data = certificate(sp.expand(sp.sympify(NETWORK)))
    data["squares"][0][1][0][0] = "5"
    assert_rejected(data, "sum of squares")


def test_a_leaf_may_not_claim_more_than_it_shows():
    data = json.loads(resolve("(x^2 - y^3)^2", timeout=0).certificate())
    assert not verify_certificate(data).exact
    data["steps"][0]["lower"] = data["steps"][0]["upper"]
    assert_rejected(data, "the bounds hold")


def test_a_proof_may_not_lean_on_itself():
    data = certificate()
    data["steps"][0].update(rule="both", data=[], children=[0, 0])
    assert_rejected(data, "does not follow")


def test_a_proof_of_non_negativity_may_not_be_left_out():
    data = certificate("x^4*y^2 + x^2*y^4 + z^6 - 3*x^2*y^2*z^2")
    data["roots"].pop()
    assert_rejected(data, "K < 0")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data["claim"].update(lower=["3/4", 1], upper=["3/4", 1]), "claim"),
        (lambda data: data["problem"].update(K="(a*b)**2 + (c*d)**2"), "is not the one"),
        (lambda data: data["problem"].update(K="__import__('os').getcwd()"), "Cannot read"),
        (lambda data: data.update(version=3), "version 1"),
        (lambda data: data["steps"][0].update(rule="split", data=["(x0 + x1)^99999"]), "expanded polynomial"),
    ],
)
def test_other_changes_are_rejected(change, message):
    data = certificate()
    change(data)
    assert_rejected(data, message)


@pytest.mark.parametrize(
    "junk", ["", "{", "[" * 100_000, b"\xff\xfe", "null", {}, 3, None, Path("no such file")], ids=type
)
def test_junk_is_a_clear_error(junk):
    assert_rejected(junk, "certificate")


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


@pytest.mark.parametrize("path", [STORED[0], *STORED[2:4]], ids=lambda path: path.stem)
def test_random_damage_never_changes_the_answer(path):
    draw, text, truth = random.Random(0), path.read_text("utf-8"), verify_certificate(path)
    for _ in range(40):
        data = json.loads(text)
        holder, key = draw.choice([place for place in places(data) if place[0] is not data["problem"]])
        holder[key] = draw.choice([None, -1, 0, 1, 10**30, 1.5, "", "x0", "1/0", [], [[]], {}, True])
        try:
            result = verify_certificate(data)
        except SymgeoError:
            continue
        assert result == truth
