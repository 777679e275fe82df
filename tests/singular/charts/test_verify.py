from dataclasses import replace

import pytest
import sympy as sp

from symgeo import SymgeoError, standard_form
from symgeo.singular.charts import recheck
from symgeo.singular.charts.atlas import LazyCharts
from symgeo.singular.charts.proof import stratum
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


def test_an_undecided_question_is_not_reported_as_a_failure(monkeypatch):
    form = standard_form("x^4*y^2 + x^2*y^4 - 3*x^2*y^2 + 1", at="global")
    monkeypatch.setattr(stratum, "has_solution", lambda conditions: Verdict.UNKNOWN)
    stratum._decided.cache_clear()
    with pytest.raises(SymgeoError, match="could not decide"):
        form.verify()
