import pickle

import numpy as np
import pytest
import sympy as sp

from symgeo import Chart, SymgeoError, blow_up, lambdify

x, y, z = sp.symbols("x y z")


def true_jacobian(chart):
    return sp.Matrix(list(chart.substitution.values())).jacobian(chart.coordinates).det()


@pytest.mark.parametrize(
    ("centre", "count"),
    [(None, 3), ("x, z", 2), ([y, z], 2), ({x, y}, 2), ([1, 2, 3], 3), ({"x": "c", y: 1}, 2), (x, 1)],
)
def test_one_chart_for_each_variable_of_the_centre(centre, count):
    charts = blow_up([x, y, z], centre)
    assert len(charts) == count
    for chart in charts:
        assert sp.expand(true_jacobian(chart) - chart.jacobian) == 0
        assert sorted(chart.h) == [0, 0, count - 1]


def test_the_divisor_maps_to_the_centre():
    chart = blow_up("x, y, z", {"x": 1, "z": -2})[1]
    u1, u2, u3 = chart.coordinates
    assert chart.substitution == {x: 1 + u1 * u3, y: u2, z: u3 - 2}
    assert chart.domain == (abs(u1) <= 1)


def test_three_blow_ups_resolve_the_cusp():
    chart = blow_up("x, y")[1]
    chart = chart.compose(blow_up(chart.coordinates)[0])
    chart = chart.compose(blow_up(chart.coordinates, coordinates="s, t")[0])
    s, t = chart.coordinates
    assert sp.expand(chart.pull_back("x^2 - y^3") - s**6 * t**2 * (1 - t)) == 0
    assert sp.expand(true_jacobian(chart) - chart.jacobian) == 0
    assert chart.h == (4, 1)


def test_a_substitution_composes_with_a_blow_up():
    straight = Chart.from_substitution({x: "a", y: "2*b + a^2"})
    chart = straight.compose(blow_up(straight.coordinates)[0])
    u1, u2 = chart.coordinates
    assert chart.pull_back((y - x**2) ** 2) == 4 * u1**2 * u2**2
    assert (chart.jacobian, chart.prior) == (2 * u1, 2 * abs(u1))


def test_polar_coordinates():
    assert Chart.from_substitution({x: "r*cos(t)", y: "r*sin(t)"}).jacobian == sp.Symbol("r")


def test_coordinates_avoid_the_users_names():
    assert [symbol.name for symbol in blow_up("u1, u2")[0].coordinates] == ["v1", "v2"]


def test_pull_back_uses_the_users_own_symbols():
    real = sp.Symbol("x", real=True)
    chart = blow_up([real, y])[0]
    assert chart.pull_back("x") == chart.coordinates[0]


def test_a_chart_compiles_and_pickles():
    chart = blow_up("x, y")[0]
    result = lambdify(chart.coordinates, chart)(np.array([2.0, 2.0]), np.array([0.5, 3.0]))
    assert result.point.tolist() == [[2, 1], [2, 6]]
    assert result.inside.tolist() == [1, 0]
    assert pickle.loads(pickle.dumps(chart)) == chart
    assert "u_{1}" in chart._repr_latex_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: blow_up([]), "between 1 and"),
        (lambda: blow_up("x, y", "x + y"), "straighten"),
        (lambda: blow_up("x, y", [1]), "one for each"),
        (lambda: blow_up("x, y", []), "at least one"),
        (lambda: blow_up("x, y", {"x": "y"}), "holds no variable"),
        (lambda: blow_up("x, y", coordinates="a"), "Give 2 coordinates"),
        (lambda: blow_up("x, y")[0].compose(blow_up("x, y")[0]), "chart.coordinates"),
        (lambda: blow_up("x, y")[0].compose(blow_up("u1, u2")), "one Chart"),
        (lambda: Chart.from_substitution({"x": "a", "y": "a^2"}), "as many coordinates"),
        (lambda: Chart.from_substitution({"x": "a*b", "y": "2*a*b"}), "zero everywhere"),
        (lambda: Chart.from_substitution("x = a"), "must map"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(SymgeoError, match=message):
        call()


def test_a_constant_is_not_taken_for_a_coordinate():
    with pytest.raises(SymgeoError, match="both a constant and a new coordinate"):
        blow_up("x, y")[0].pull_back("x*u2 - y")


def test_the_exponent_counts_the_zero_of_a_function():
    assert Chart.from_substitution({"x": "r*cos(t)", "y": "r*sin(t)^3"}).h == (1, 2)
