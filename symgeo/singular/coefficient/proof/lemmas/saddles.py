"""The section "Saddles" in docs/lemmas.md: a single generator that changes sign, as a loss does at a saddle."""

from typing import Any

from flint import fmpq_mat

from symgeo.algebra.polynomials import add_all, constant_term, multiply, select_terms, variables_of
from symgeo.singular.coefficient.proof.lemmas.hypotheses import ideal_at_origin, read_row, require_coordinates
from symgeo.singular.coefficient.proof.maps import with_generators
from symgeo.singular.coefficient.proof.node import NEAR, Node
from symgeo.singular.coefficient.proof.theorems import Bounds, Cases, leaf, pole, reduction, require


@leaf
def indefinite_hessian(node: Node, seconds: float) -> Bounds:
    """The Hessian is indefinite, of rank three or more: by Morse's lemma, the values have a bounded density."""
    generators, order, _ = ideal_at_origin(node)
    require(len(generators) == 1, "there is one generator")
    powers = node.powers(generators[0])
    is_low = powers @ node.mask(NEAR) <= 2
    require((powers[is_low] @ node.mask(NEAR) == 2).all(), "the point is a critical zero")
    require((powers[is_low].sum(axis=1) == 2).all(), "the Hessian is rational")
    form, places = select_terms(generators[0], powers, is_low), range(node.size)
    hessian = fmpq_mat([[constant_term(slope.derivative(j)) for j in places] for slope in map(form.derivative, places)])
    # The roots are real, so Descartes' rule of signs is exact.
    signs = [(k, c > 0) for k, c in enumerate(hessian.charpoly().coeffs()) if c]
    is_indefinite = len({sign for _, sign in signs}) == len({sign ^ k % 2 for k, sign in signs}) == 2
    require(is_indefinite and hessian.rank() >= 3, "the Hessian is indefinite, of rank three or more")
    return Bounds(pole(1 / order, 1), pole(1 / order, 1))


@reduction
def linear_form(node: Node, coordinate_data: Any, coefficient_data: Any) -> Cases:
    """K is a linear form in some coordinates: after a rotation, it is one of them times the norm of its gradient."""
    part = ideal_at_origin(node)
    coordinates, coefficients = read_row(coordinate_data), read_row(coefficient_data)
    require(len(coordinates) == len(coefficients) > 0, "each coordinate has a coefficient")
    require(part.generators == (add_all(list(map(multiply, coordinates, coefficients))),), "K is the linear form")
    held = {i for coefficient in coefficients for i in variables_of(coefficient)}
    require_coordinates(node, [*coordinates, *map(node.ring.gen, held)])
    require(not any(map(constant_term, coordinates)), "the coordinates are near 0")
    axis = node.ring.gen(min(set(node.of_kind(NEAR)) - held))
    return Cases([with_generators(node, 0, [axis * c for c in coefficients])])
