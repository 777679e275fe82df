"""Patches that need no further step: those that are monomial, and those that hold no zero of K."""

from collections.abc import Sequence
from dataclasses import dataclass

from flint import fmpq, fmpq_mpoly

from symgeo.algebra.newton import NewtonThreshold, Points, newton_threshold
from symgeo.algebra.polynomials import exponents, multiply_all, ring, variables_of
from symgeo.algebra.solver import Condition
from symgeo.errors import SymgeoError
from symgeo.singular.charts.proof.patch import Patch, PatchFactor
from symgeo.singular.charts.proof.stratum import Stuck
from symgeo.verdict import Verdict


class Negative(Exception):
    """A quantity has the wrong sign somewhere on a stratum. The argument is its position among the claims."""


@dataclass(frozen=True)
class Leaf:
    """K is ``x**orders`` times the sum of the squares of the monomials in `ideal`, and the measure is ``|x|**weights``.

    `origin` is a point of the stratum, in the closure of the allowed region, at which all these monomials vanish. It
    shows that the threshold is attained. A leaf that needs no chart has none.
    """

    origin: tuple[fmpq, ...] | None = None
    orders: tuple[int, ...] = ()
    weights: tuple[fmpq, ...] = ()
    ideal: Points = ()

    def threshold(self) -> NewtonThreshold | None:
        ideals = [(self.ideal, 2)] if self.ideal else []
        return newton_threshold(ideals, [weight + 1 for weight in self.weights], self.orders)


def as_leaf(patch: Patch) -> Leaf | None:
    """Return the leaf that a simplified patch is, or None if it needs another step."""
    stratum = patch.stratum
    if _is_excluded(patch) or not (patch.ideal or any(factor.order for factor in patch.factors)):
        return Leaf()
    polys = [*patch.ideal, *(factor.poly for factor in patch.factors)]
    if any(len(poly) > 1 or any(poly.degrees()[stratum.dimension :]) for poly in polys):
        return None
    divisors = {index for poly in polys for index in variables_of(poly)}
    inequalities = [1 << bit for bit in range(patch.claims, patch.quantities)]
    conditions = [*_sign_conditions(patch, inequalities, divisors), *patch.openings]
    zeros = [(poly.subs(dict.fromkeys(divisors, 0)), relation) for poly, relation in conditions]
    origin = stratum.sample([*zeros, *((fact.subs(dict.fromkeys(divisors, 0)), "!=") for fact in stratum.facts)])
    if origin is None or any(origin[index] for index in divisors):
        return None
    _check_signs(patch, inequalities)
    orders, weights = [0] * stratum.dimension, [fmpq(0)] * stratum.dimension
    for factor in patch.factors:
        (index,) = variables_of(factor.poly)
        orders[index], weights[index] = factor.order, factor.weight
    if min(weights) <= -1:
        raise SymgeoError("The prior is not integrable near the zeros of K. Raise its exponents above -1.")
    ideal = tuple(tuple(exponents(poly)[0, : stratum.dimension].tolist()) for poly in patch.ideal)
    return Leaf(tuple(origin), tuple(orders), tuple(weights), tuple(sorted(ideal, key=sum)))


def _is_excluded(patch: Patch) -> bool:
    """Tell whether the inequalities whose factors are all units or coordinates already fail throughout the patch."""
    dimension, unresolved = patch.stratum.dimension, 0
    for factor in patch.factors:
        if len(factor.poly) > 1 or any(factor.poly.degrees()[dimension:]):
            unresolved |= factor.signs
    bits = [1 << bit for bit in range(patch.claims, patch.quantities) if not unresolved >> bit & 1]
    coordinates = {variables_of(factor.poly)[0] for factor in patch.factors if len(factor.poly) == 1}
    conditions = _sign_conditions(patch, bits, coordinates)
    return bool(conditions) and patch.stratum.is_possible(conditions) is Verdict.FAILS


def _check_signs(patch: Patch, inequalities: list[int]) -> None:
    for claim in range(patch.claims):
        bit = 1 << claim
        if not patch.negated & bit and not any(f.signs & bit for f in (*patch.factors, *patch.signed_units)):
            continue
        conditions = _sign_conditions(patch, [*inequalities, bit], set(patch.stratum.near), flipped=bit)
        answer = patch.stratum.is_possible(conditions)
        if answer is Verdict.UNKNOWN:
            raise Stuck("a sign is undecided")
        if answer is Verdict.HOLDS:
            raise Negative(claim)


def _sign_conditions(patch: Patch, bits: Sequence[int], coordinates: set[int], flipped: int = 0) -> list[Condition]:
    """Return conditions under which some choice of signs of `coordinates` makes all these quantities positive.

    Such a choice exists exactly when each product of quantities in which those signs cancel is positive.
    """
    chosen = [f for f in patch.factors if len(f.poly) == 1 and variables_of(f.poly)[0] in coordinates]
    others = [*(factor for factor in patch.factors if factor not in chosen), *patch.signed_units]
    products = list(bits)
    for factor in chosen:
        odd = [product for product in products if _parity(product & factor.signs)]
        products = [product for product in products if product not in odd] + [odd[0] ^ other for other in odd[1:]]
    values = [_value(product, others, patch.negated ^ flipped, patch.stratum.size) for product in products]
    return [(patch.stratum.numbers.reduce(value), ">") for value in values if not value.is_one()]


def _value(product: int, factors: Sequence[PatchFactor], negated: int, size: int) -> fmpq_mpoly:
    sign = ring(size).constant(-1 if _parity(product & negated) else 1)
    return multiply_all([sign, *(factor.poly for factor in factors if _parity(product & factor.signs))])


def _parity(bits: int) -> int:
    return bits.bit_count() % 2
