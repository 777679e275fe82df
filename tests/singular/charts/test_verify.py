from dataclasses import replace

import pytest
import sympy as sp

from symgeo import standard_form
from symgeo.runtime.deadline import Deadline, OutOfTime
from symgeo.singular.charts import recheck
from symgeo.singular.charts.atlas import LazyCharts
from symgeo.singular.charts.proof import questions
from symgeo.singular.charts.proof.blow_ups import BlowUp
from symgeo.singular.charts.proof.tree import Plan
from symgeo.singular.charts.recheck import passes_substitution
from symgeo.verdict import Verdict


@pytest.fixture(scope="module", params=["x^2 + x*y + y^2", "(x^2 - y^3)^2"])
def form(request):
    return standard_form(request.param)


def with_first(form, **changes):
    return replace(form, charts=(replace(form.charts[0], **changes), *form.charts[1:]))


def test_the_order_of_the_charts_is_free(form):
    assert replace(form, charts=list(form.charts[::-1])).verify()


def test_a_missing_or_repeated_chart_fails(form):
    assert not replace(form, charts=form.charts[:-1]).verify()
    assert not replace(form, charts=(*form.charts[:-1], form.charts[0])).verify()


def test_a_tampered_chart_fails(form):
    chart = form.charts[0]
    u1 = chart.coordinates[0]
    assert not with_first(form, k=(chart.k[0] + 1, *chart.k[1:])).verify()
    assert not with_first(form, h=(chart.h[0] + 1, *chart.h[1:])).verify()
    assert not with_first(form, unit=chart.unit * u1**2, k=(chart.k[0] - 1, *chart.k[1:])).verify()
    assert not with_first(form, jacobian=2 * chart.jacobian).verify()
    assert not with_first(form, substitution=dict.fromkeys(chart.substitution, u1)).verify()
    assert not with_first(form, domain=chart.domain & (u1 > 0)).verify()


def test_a_false_claim_fails(form):
    assert not replace(form, learning_coefficient=form.learning_coefficient / 2).verify()
    assert not replace(form, multiplicity=2).verify()
    assert not replace(form, function=form.function**2).verify()
    assert not replace(form, region=sp.Symbol("x") > 0).verify()


def test_substitution_alone_notices_a_wrong_formula(form):
    chart = form.charts[0]
    assert passes_substitution(chart, form.function, form.prior)
    for name in ("unit", "jacobian", "prior"):
        wrong = replace(chart, **{name: getattr(chart, name) * (1 + chart.coordinates[0])})
        assert not passes_substitution(wrong, form.function, form.prior)


def test_the_replay_rejects_a_false_proof():
    form = standard_form("(x^2 - y^3)^2")
    atlas = form._atlas
    step, children = atlas.plan.step, atlas.plan.children
    for plan in (Plan(), Plan(step, children[:-1]), Plan(step, (Plan(),) * len(children)), Plan(BlowUp(((0, 1),)))):
        assert not replace(atlas, plan=plan).is_sound()
    assert not replace(atlas, form=replace(atlas.form, scale=sp.Integer(2))).is_sound()
    assert not replace(form, charts=LazyCharts(standard_form("x^2 + y^4")._atlas)).verify()


def test_the_replay_rejects_a_false_diagonal():
    atlas = standard_form("x^2 + x*y + y^2")._atlas
    assert not replace(atlas, diagonal=replace(atlas.diagonal, weights=(sp.S.One, sp.S.One))).is_sound()


def test_a_check_takes_mpmaths_own_integers(monkeypatch):
    """With gmpy2 they are of a type that FLINT refuses, as it does SymPy's."""
    exact = recheck.to_rational
    monkeypatch.setattr(recheck, "to_rational", lambda number: map(sp.Integer, exact(number)))
    assert standard_form("(a*b + c)^2 + c^4").verify()


def test_the_replay_rejects_the_atlas_of_another_function():
    atlas = standard_form("cosh(x) - 1 + y^2")._atlas
    x, y = atlas.problem.variables
    for change in ({"function": sp.sin(x) ** 4 + y**2}, {"prior": x**2}, {"constraints": (x >= 1,)}):
        assert not replace(atlas, problem=replace(atlas.problem, **change)).is_sound()


def test_the_replay_rejects_a_negative_weight():
    atlas = standard_form("x^4 + y^4")._atlas
    first, (weight, generator) = atlas.form.squares
    form = replace(atlas.form, squares=(first, (-weight, generator)))
    assert not replace(atlas, form=form, problem=replace(atlas.problem, function=form.expression())).is_sound()


@pytest.mark.parametrize("K", ["c*x^2 + y^2", "c*x^2 + y^4"])
def test_the_replay_rejects_an_assumption_that_is_not_stated(K):
    atlas = standard_form(K, "x, y")._atlas
    assert atlas.is_sound()
    assert not replace(atlas, problem=replace(atlas.problem, assumptions=())).is_sound()


def test_a_question_that_the_clock_ends_gives_neither_other_charts_nor_a_failure(monkeypatch):
    def give_up(conditions, seconds):
        monkeypatch.setattr(Deadline, "expired", True)
        return Verdict.UNKNOWN

    form = standard_form("x^2*y^4", constraints="0 <= x <= y")
    monkeypatch.setattr(questions, "has_solution", give_up)
    with pytest.raises(OutOfTime, match="verify"):
        form.verify()
    with pytest.raises(OutOfTime, match="timeout"):
        standard_form("x^2*y^4", constraints="0 <= x <= y")
