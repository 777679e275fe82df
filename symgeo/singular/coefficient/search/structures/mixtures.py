"""Read the generators as the moments of a mixture, and find its true atoms by Prony's method."""

from collections.abc import Iterator, Sequence

from flint import fmpq, fmpq_mat, fmpq_mpoly, fmpq_poly

from symgeo.algebra.polynomials import add_all, constant_term, variables_of
from symgeo.singular.coefficient.proof.lemmas.hypotheses import LinearSpan, Matrix, entries
from symgeo.singular.coefficient.proof.lemmas.positivity import moment
from symgeo.singular.coefficient.proof.node import Node
from symgeo.singular.coefficient.search.structures.slices import as_text
from symgeo.singular.coefficient.witnesses.steps import RuleStep

_SLOPE = 1009  # of the line on which the atoms are projected; it is unlikely to merge two of them

_Atom = tuple[fmpq, list[fmpq]]  # a mass and its place


def mixtures(node: Node) -> Iterator[RuleStep]:
    generators = node.parts[0].generators
    degree, means = max(int(g.total_degree()) for g in generators) - 1, [g for g in generators if g.total_degree() == 2]
    if degree < 2 or not means or not (weights := _simplex(node)):
        return
    # Where one component has all the weight, the means are its location.
    shares = variables_of(add_all([weight**2 for weight in weights]))
    corners = (_solve(weights[1:], [fmpq(h == k) for k in range(1, len(weights))], shares) for h in range(len(weights)))
    locations = [[mean.subs(dict(zip(shares, corner, strict=True))) for mean in means] for corner in corners]
    if not (atoms := _true_atoms(LinearSpan(generators), weights, locations, degree)):
        return
    atoms += [(fmpq(0), atoms[0][1])] * (len(weights) - len(atoms))
    values = [*(mass for mass, _ in atoms[1:]), *(value for _, place in atoms for value in place)]
    if point := _solve([*weights[1:], *entries(locations)], values, range(node.size)):
        yield RuleStep("emptiest-point", (tuple(map(str, weights)), as_text(locations), degree, tuple(map(str, point))))


def _solve(polys: Sequence[fmpq_mpoly], values: Sequence[fmpq], unknowns: Sequence[int]) -> list[fmpq]:
    """Return the one point at which affine polynomials take these values, or nothing."""
    slopes = fmpq_mat([[constant_term(poly.derivative(i)) for i in unknowns] for poly in polys])
    if not len(polys) == len(unknowns) == slopes.rank():
        return []
    return slopes.solve(fmpq_mat([[v - constant_term(poly)] for poly, v in zip(polys, values, strict=True)])).entries()


def _simplex(node: Node) -> list[fmpq_mpoly]:
    """Return weights that sum to 1 and are kept positive, if the variables of degree one range over a simplex."""
    linear = [i for i in range(node.size) if max(g.degrees()[i] for g in node.generators()) == 1]
    sides = [c for c in node.constraints if c.total_degree() == 1 and set(variables_of(c)) <= set(linear)]
    # An upper bound on a single weight follows from the other sides.
    sides = [c for c in sides if len(linear) == 1 or len(c) == 1 or len(variables_of(c)) > 1]
    table = fmpq_mat([[constant_term(c), *(constant_term(c.derivative(i)) for i in linear)] for c in sides])
    if not linear or not len(sides) == len(linear) + 1 == table.rank():
        return []
    scales = table.inv().tolist()[0]
    return [scale * side for scale, side in zip(scales, sides, strict=True)] if min(scales) > 0 else []


def _true_atoms(span: LinearSpan, weights: list[fmpq_mpoly], locations: Matrix, degree: int) -> list[_Atom]:
    """Return the atoms of the measure that has the true moments, if they are rational."""
    line = [add_all([b * _SLOPE**i for i, b in enumerate(row)]) for row in locations]

    def true_moment(factors: list[fmpq_mpoly], k: int) -> fmpq:
        return constant_term(span.remainder(moment(weights, [[f, t**k] for f, t in zip(factors, line, strict=True)])))

    sums = [true_moment([t**0 for t in line], k) for k in range(degree + 1)]
    for count in range(1, min(degree // 2, len(weights)) + 1):
        hankel = fmpq_mat([sums[k : k + count + 1] for k in range(count + 1)])
        kernel, nullity = hankel.numer_denom()[0].nullspace()
        if nullity and len(roots := fmpq_poly(kernel.transpose().tolist()[0]).roots()) == count:
            inverse = fmpq_mat([[root**k for root, _ in roots] for k in range(count)]).inv()
            table = [[sums[k], *(true_moment(list(b), k) for b in zip(*locations, strict=True))] for k in range(count)]
            rows = (inverse * fmpq_mat(table)).tolist()
            return [(mass, [c / mass for c in rest]) for mass, *rest in rows] if all(row[0] > 0 for row in rows) else []
    return []
