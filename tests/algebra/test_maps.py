from flint import fmpq_mat

from symgeo.algebra.heuristics.flows import moving_fields
from symgeo.algebra.implicit import polynomial_inverse, pull_back, solve_to_order
from symgeo.algebra.polynomials import ring
from symgeo.singular.coefficient.proof.strata import preserves

x, y = ring(2).gens()


def test_an_implicit_function_is_found_to_order():
    values, (residual,) = solve_to_order([y - y**2 - x], [1], fmpq_mat([[1]]), 4, 100)
    assert values[1] == x + x**2 + 2 * x**3 + 5 * x**4 and (residual % x**5).is_zero()


def test_a_polynomial_solution_leaves_no_residual():
    assert solve_to_order([2 * y - x**3], [1], fmpq_mat([[2]]), 4, 100) == ({1: x**3 / 2}, [])


def test_only_an_automorphism_has_a_polynomial_inverse():
    assert polynomial_inverse([x + y**2, y]) == [x - y**2, y]
    assert polynomial_inverse([x + y**2, y + x**2]) is None


def test_a_function_of_local_coordinates_is_recognised():
    u, v = x + y**2, y + x**2
    assert pull_back(u * v - v**3, [u, v]) == x * y - y**3
    assert pull_back(x, [u, v]) is None


def test_a_hyperbola_flows_along_itself_and_a_cusp_does_not():
    hyperbola = [(1 + x) * (1 + y) - 1]
    fields = moving_fields([hyperbola], [0, 1], [x, y])
    assert fields == {0: {0: 1 + x, 1: -1 - y}} and preserves(list(fields.values()), hyperbola)
    assert moving_fields([[x**2 - y**3]], [0, 1], [x, y]) == {}
    assert not preserves([{0: x**0}], hyperbola)
