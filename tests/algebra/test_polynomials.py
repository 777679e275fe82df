import pytest
import sympy as sp

from symgeo import SymgeoError
from symgeo.algebra import polynomials
from symgeo.algebra.polynomials import ring, to_expression, to_polynomial
from symgeo.algebra.sizes import TooLarge

x, y = symbols = sp.symbols("x θ")


def test_conversion_round_trip():
    expression = (x - y / 3) ** 3 * (x + 2) - 5
    assert to_expression(to_polynomial(expression, symbols), symbols) == sp.expand(expression)


@pytest.mark.parametrize("expression", [sp.sin(x), 1 / x, sp.sqrt(2) * y, sp.Symbol("other")])
def test_what_is_no_rational_polynomial_is_refused(expression):
    with pytest.raises(SymgeoError, match="not a polynomial"):
        to_polynomial(expression, symbols)


def test_huge_expansions_are_refused_before_they_start():
    many = sp.symbols("w:30")
    with pytest.raises(TooLarge):
        to_polynomial(sum(many) ** 40, many)
    with pytest.raises(TooLarge):
        polynomials.substitute(
            ring(30).gen(0) ** 20 * ring(30).gen(1) ** 20, dict.fromkeys((0, 1), sum(ring(30).gens()))
        )


def test_substitution_is_simultaneous():
    a, b = ring(2).gens()
    assert polynomials.substitute(a**2 + b, {0: b, 1: a + 1}) == b**2 + a + 1


def test_a_fraction_is_substituted_with_its_denominator_cleared():
    a, b = ring(2).gens()
    assert polynomials.substitute_fraction(a**2 + b, 0, a - b, 1 + b) == (a - b) ** 2 + b * (1 + b) ** 2


def test_row_reduction_exposes_the_lowest_terms():
    a, b = ring(2).gens()
    assert polynomials.row_reduce([a + b**2, a + b**3, b**2 - b**3]) == [a + b**3, b**2 - b**3]
