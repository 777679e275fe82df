import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp

from symgeo import SymgeoWarning, learning_coefficient
from symgeo.singular.coefficient.search.branching import Search

CUSP = "(x^2 - y^3)^2"


def test_a_result_prints_and_pickles_with_its_proof():
    result = learning_coefficient(CUSP)
    copy = pickle.loads(pickle.dumps(result))
    assert copy == result and copy.certificate() == result.certificate()
    assert "5/12" in repr(result) and r"\frac{5}{12}" in result._repr_latex_()


def test_the_explanation_names_the_steps_in_the_users_variables():
    text = learning_coefficient("(alpha^2 - beta^3)^2").explain()
    assert "Blow up" in text and "alpha -> alpha**3" in text and "lambda = 5/12, multiplicity 1" in text
    assert "x0" not in text


def test_a_long_explanation_is_cut():
    assert "more steps" in learning_coefficient(CUSP).explain(max_steps=1)


def test_names_stay_text_in_latex():
    name = sp.Symbol(r"a}\input{x")
    text = learning_coefficient((name**2 - sp.Symbol("y") ** 3) ** 2).explain(latex=True)
    assert text.startswith(r"\begin{array}") and r"\input" not in text
    assert text.count("{") - text.count(r"\{") == text.count("}") - text.count(r"\}")


def test_the_proof_tree_holds_the_local_values():
    tree = learning_coefficient(CUSP).proof_tree()
    assert tree.label == "blow-up" and tree.multiplicity == 1
    assert min(child.bounds[0] for child in tree.children) == tree.bounds[1] == sp.Rational(5, 12)


def test_no_time_gives_bounds_and_a_warning():
    with pytest.warns(SymgeoWarning, match="time ran out"):
        result = learning_coefficient(CUSP, timeout=0)
    assert not result.exact and result.bounds[0] < sp.Rational(5, 12) <= result.bounds[1]


def test_ctrl_c_gives_the_bounds_so_far(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Search, "deepen", interrupt)
    with pytest.warns(SymgeoWarning, match="interrupted"):
        result = learning_coefficient(CUSP)
    assert result.interrupted and result.bounds == (sp.Rational(1, 4), sp.Rational(5, 12))


def test_threads_do_not_disturb_one_another():
    functions = [f"(x^2 + y^2 - z^2)^2 + z^{2 * k}" for k in (3, 4, 5, 6)]
    with ThreadPoolExecutor(4) as pool:
        values = [result.value for result in pool.map(learning_coefficient, functions)]
    assert values == [sp.Rational(k + 1, 2 * k) for k in (3, 4, 5, 6)]
