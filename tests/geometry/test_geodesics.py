import math

import numpy as np
import pytest
import sympy as sp
from scipy import special

from symgeo import Model, SymgeoError

NORMAL = Model("exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))")
SIMPLEX = Model(["p", "q", "1 - p - q"])


def with_mean(mean, **options):
    return Model(f"exp(-(x - ({mean}))^2/2)/sqrt(2*pi)", domain={"t": (-sp.oo, sp.oo)}, **options)


def in_the_plane(first, second, **options):
    return Model(f"exp(-(x - ({first}))^2/2 - (y - ({second}))^2/2)/(2*pi)", x=["x", "y"], **options)


@pytest.mark.parametrize("shift", [0, 10**8])
def test_the_normal_family_is_a_hyperbolic_plane(shift):
    assert NORMAL.distance([shift, 1], [shift + 3, 2]) == pytest.approx(math.sqrt(2) * math.acosh(2.375), rel=1e-8)


def test_the_simplex_is_a_part_of_a_sphere():
    expected = 2 * math.acos(2 * math.sqrt(0.06) + math.sqrt(0.07))
    assert SIMPLEX.distance([0.1, 0.2], [0.6, 0.3]) == pytest.approx(expected, rel=1e-8)


def test_a_geodesic_of_the_normal_family_is_half_an_ellipse():
    path = NORMAL.geodesic({"m": 0, "s": 1}, velocity=[1, 0], count=9)
    assert path.points.shape == (9, 2)
    assert path.points[:, 0] ** 2 / 2 + path.points[:, 1] ** 2 == pytest.approx(np.ones(9))
    assert path.length == pytest.approx(1)
    assert NORMAL.geodesic([0, 1], path.points[-1].tolist(), count=9).points == pytest.approx(path.points, abs=1e-6)


def test_an_angle_goes_the_shorter_way_round():
    model = Model("exp(2*cos(x - m))/(2*pi*I0(2))", domain={"m": (-sp.pi, sp.pi)})
    path = model.geodesic([-3], [3], count=3)
    assert path.length == pytest.approx((2 * math.pi - 6) * math.sqrt(2 * special.i1(2) / special.i0(2)))
    assert path.points[1, 0] == pytest.approx(-math.pi)


def test_a_period_that_is_a_constant():
    domain = {"m": (0, "L"), "L": (0, sp.oo)}
    clock = Model("exp(cos(2*pi*(x - m)/L))/(L*I0(1))", support=(0, "L"), params="m", domain=domain)
    expected = math.pi / 6 * math.sqrt(special.i1(1) / special.i0(1))
    assert clock.distance({"m": 23, "L": 24}, {"m": 1}) == pytest.approx(expected)


def test_no_distance_round_an_angle_that_is_not_linear():
    with pytest.raises(SymgeoError, match="winds"):
        in_the_plane("cos(t^3)", "sin(t^3)").distance([1], [2])


def test_a_kernel_whose_mass_is_an_integral():
    model = Model("exp(-x^4 - t*x^2)", support=(-1, 1), domain={"t": (0, sp.oo)}, normalise=True)
    assert model.distance([1], [1.001]) == pytest.approx(math.sqrt(model.fisher([1.0005])[0]) / 1000, rel=1e-7)


def test_polar_coordinates_give_the_distance_in_the_plane():
    model = in_the_plane("r*cos(t)", "r*sin(t)", domain={"r": (0, sp.oo)})
    assert model.distance({"r": 1, "t": 0}, {"r": 2, "t": 5}) == pytest.approx(math.sqrt(5 - 4 * math.cos(5)))


def test_two_signs_that_cancel():
    assert in_the_plane("a^2 - b^2", "2*a*b").distance([1, 0], [-1, 0.1]) == pytest.approx(abs(1 - (0.1j - 1) ** 2))


@pytest.mark.parametrize(("mean", "expected"), [("t^3", 9), ("t^2", 3), ("sin(t)", math.sin(1) + math.sin(2))])
def test_a_distance_lies_between_distributions(mean, expected):
    assert with_mean(mean).distance([-1], [2]) == pytest.approx(expected, rel=1e-9)


def test_a_distance_across_a_narrow_peak_of_the_metric():
    path = with_mean("t + tanh(1000*(t - 5))").geodesic([0], [11], count=5)
    assert path.length == pytest.approx(13)
    assert path.points[[1, 3], 0] == pytest.approx([3.25, 7.75])


@pytest.mark.parametrize(("mean", "constraints"), [("t + (t > 1)", ()), ("t", "t^2 > 1/100"), ("t^3 - t", ())])
def test_no_distance_across_a_jump_a_gap_or_a_fold(mean, constraints):
    with pytest.raises(SymgeoError, match="between these points"):
        with_mean(mean, constraints=constraints).distance([-1], [2])


def test_a_distance_across_a_removable_singularity():
    assert Model("(1 + t*x)/2").distance([-0.5], [0.7]) == pytest.approx(0.72494883669)


def test_no_geodesic_that_steps_over_a_ridge():
    with pytest.raises(SymgeoError, match="abruptly"):
        in_the_plane("t + tanh(10^5*(t - 5))", "u").distance([0, 0], [11.3, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: NORMAL.geodesic([0, 1]), "end of the geodesic or its velocity"),
        (lambda: NORMAL.geodesic([0, 1], [1, 1], count=1), "count"),
        (lambda: NORMAL.distance([0, 1], {"m": 1}), "each parameter"),
        (lambda: SIMPLEX.geodesic([0.3, 0.3], velocity=[2, 2]), "leaves the domain"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(SymgeoError, match=message):
        call()
