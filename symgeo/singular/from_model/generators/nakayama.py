"""Prove that a series may be cut, where relations among its coefficients spoil Prony's argument.

The offsets of the slots are taken as variables z, and the weights as coefficients. The whole function lies in an ideal
Q that is graded in z. If the top of Q, in degree N (and N - 1, if a z has grade 2), lies in J up to terms of higher
degree, then it lies in J and in the whole ideal (Nakayama), and the two are equal.
This is tested with a standard basis, cut after degree N.
"""

from collections.abc import Collection, Iterator
from functools import cache, partial, reduce
from operator import add, sub

import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra.balls import Balls, is_nonzero
from symgeo.algebra.flint_precision import precision
from symgeo.algebra.polynomials import factors
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.generators.inner_expressions import depends
from symgeo.singular.from_model.generators.moments import Form, MomentKey, Truncation
from symgeo.singular.from_model.generators.series import Powers, degree_of, monomials
from symgeo.singular.from_model.true_point import TruePoint

InOffsets = dict[Powers, fmpq_mpoly]


class _WeightRing:
    """The local ring of the weights, whose variables are the changes in their independent-looking parts."""

    def __init__(self, truth: TruePoint) -> None:
        self.atoms, self._truth = Atoms(), truth
        self.changes: dict[sp.Expr, sp.Dummy] = {}
        self._units: dict[str, bool] = {}

    def embed(self, weight: sp.Expr) -> fmpq_mpoly:
        return self.atoms.embed(self._affine(weight))

    def _affine(self, weight: sp.Expr) -> sp.Expr:
        if not depends(weight, self._truth.params):
            return weight
        if weight.is_Add:
            return sp.Add(*map(self._affine, weight.args))
        constant, part = weight.as_independent(*self._truth.params, as_Add=False)
        if constant != 1:
            return constant * self._affine(part)
        return self._truth.at_point(part) + self.changes.setdefault(part, sp.Dummy(real=True))

    def at_point(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        if poly.is_constant():
            return poly
        return poly.subs(dict.fromkeys(self.atoms.depending_on(self.changes.values()), 0))

    def is_unit(self, poly: fmpq_mpoly) -> bool:
        if (poly := self.at_point(poly)).is_constant():
            return not poly.is_zero()
        if (key := str(poly)) not in self._units:
            with precision():
                self._units[key] = is_nonzero(self.atoms.value(poly, Balls({})))
        return self._units[key]

    def without_units(self, poly: InOffsets) -> InOffsets:
        """Drop zero terms, and the common factors that do not vanish at the point."""
        entries = zip(poly, self.atoms.cleared(list(poly.values())), strict=True)
        poly = {powers: entry for powers, entry in entries if not entry.is_zero()}
        if not poly:
            return poly
        common = self.atoms.zero
        for entry in poly.values():
            if (common := common.gcd(entry)).is_constant():
                break
        unit = reduce(fmpq_mpoly.__mul__, (f**k for f, k in factors(common) if self.is_unit(f)), self.atoms.one)
        unit *= poly[min(poly)].leading_coefficient()
        return {powers: entry / unit for powers, entry in poly.items()}


class _StandardBasis:
    """Members of J, known up to degree ``order``, whose lowest terms reduce others."""

    def __init__(self, weights: _WeightRing, order: int, grades: Powers) -> None:
        self._weights, self._order = weights, order
        self._degree = cache(partial(degree_of, grades=grades))
        self._members: list[tuple[Powers, InOffsets]] = []

    def _lead(self, poly: InOffsets) -> Powers:
        return min(poly, key=lambda powers: (self._degree(powers), powers))

    def reduced(self, poly: InOffsets) -> InOffsets:
        while poly := self._weights.without_units(poly):
            lead = self._lead(poly)
            for powers, member in self._members:
                divides = min(map(sub, lead, powers)) >= 0
                if divides and self._weights.is_unit(member[powers] / member[powers].gcd(poly[lead])):
                    poly = self._cancelled(poly, lead, member, powers)
                    break
            else:
                break
        return poly

    def add(self, poly: InOffsets) -> None:
        pending = [poly]
        while pending:
            if poly := self.reduced(pending.pop(0)):
                lead = self._lead(poly)
                for powers, member in self._members:
                    coprime = not any(map(min, lead, powers)) and self._weights.is_unit(member[powers])
                    if not coprime and self._degree(tuple(map(max, lead, powers))) <= self._order:
                        pending.append(self._cancelled(poly, lead, member, powers))
                self._members.append((lead, poly))

    def _cancelled(self, left: InOffsets, left_lead: Powers, right: InOffsets, right_lead: Powers) -> InOffsets:
        """Return the combination of two polynomials in which their lowest terms cancel."""
        target, common = tuple(map(max, left_lead, right_lead)), left[left_lead].gcd(right[right_lead])
        result: InOffsets = {}
        for poly, lead, factor in ((left, left_lead, right[right_lead]), (right, right_lead, -left[left_lead])):
            shift, factor = tuple(map(sub, target, lead)), factor / common
            for powers, entry in poly.items():
                if self._degree(moved := tuple(map(add, powers, shift))) <= self._order:
                    result[moved] = result[moved] + entry * factor if moved in result else entry * factor
        return result


class _FormsInOffsets:
    """The forms of some clusters, as polynomials in their offsets."""

    def __init__(self, truncation: Truncation, sources: Collection[int], truth: TruePoint) -> None:
        self.truncation, self.weights = truncation, _WeightRing(truth)
        self.clusters = {source: truncation.decomposition.clusters[source] for source in sources}
        grade_of: dict[sp.Expr, int] = {}
        for cluster in self.clusters.values():
            for offset, grade in (
                pair for m in cluster.members for pair in zip(m.offsets, cluster.grades, strict=True)
            ):
                known = -offset if -offset in grade_of else offset
                grade_of[known] = max(grade, grade_of.get(known, 1))
        self.offsets, self.grades = list(grade_of), tuple(grade_of.values())

    def covers(self, form: Form) -> bool:
        return all(column.degree == 0 or column.source in self.clusters for column in form)

    def _monomial(self, offsets: tuple[sp.Expr, ...], powers: Powers) -> tuple[int, Powers]:
        sign, result = 1, [0] * len(self.offsets)
        for offset, power in zip(offsets, powers, strict=True):
            side = 1 if offset in self.offsets else -1
            sign *= side**power
            result[self.offsets.index(side * offset)] += power
        return sign, tuple(result)

    def _terms(self, column: MomentKey) -> Iterator[tuple[Powers, fmpq_mpoly]]:
        if column.degree == 0:
            yield (0,) * len(self.offsets), self.weights.embed(self.truncation.quantity(column))
            return
        for weight, offsets in self.clusters[column.source].members:
            sign, powers = self._monomial(offsets, column.powers)
            yield powers, sign * self.weights.embed(weight)

    def polynomial(self, form: Form) -> InOffsets:
        result: InOffsets = {}
        for column, coefficient in form.items():
            for powers, entry in self._terms(column):
                result[powers] = result.get(powers, 0) + self.weights.atoms.embed(coefficient) * entry
        return result

    def graded_generators(self, polys: list[InOffsets]) -> Iterator[tuple[Powers, fmpq_mpoly]]:
        """Yield generators of Q, each a monomial in the offsets with a coefficient."""
        constant = (0,) * len(self.offsets)
        yield from ((constant, poly[constant]) for poly in polys if constant in poly)
        for cluster in self.clusters.values():
            for weight, offsets in cluster.members:
                for support in cluster.supports:
                    powers = tuple(int(i in support) for i in range(len(offsets)))
                    yield self._monomial(offsets, powers)[1], self.weights.embed(weight)


def sufficient_forms(truncation: Truncation, sources: Collection[int], truth: TruePoint) -> list[Form] | None:
    """Return forms that generate the whole ideal, if the series of these clusters is proved to add nothing more."""
    problem, order = _FormsInOffsets(truncation, sources, truth), truncation.order
    weights, grades = problem.weights, problem.grades
    polys = {k: problem.polynomial(form) for k, form in enumerate(truncation.forms) if problem.covers(form)}
    degrees = {k: {degree_of(powers, grades) for powers in poly} for k, poly in polys.items()}
    members = (member for cluster in problem.clusters.values() for member in cluster.members)
    # Where J is graded too and no weight is zero, the lemma lets the weights be frozen, which is far quicker.
    frozen = all(len(found) == 1 for found in degrees.values()) and all(
        weights.is_unit(weights.embed(member.weight)) for member in members
    )
    if frozen:
        polys = {k: {powers: weights.at_point(c) for powers, c in poly.items()} for k, poly in polys.items()}
    basis, implied = _StandardBasis(weights, order, grades), set()
    for k, poly in polys.items():
        if rest := basis.reduced(poly):
            basis.add(rest)
        elif not frozen or min(degrees[k]) > order - max(grades):
            implied.add(k)
    for powers, coefficient in problem.graded_generators(list(polys.values())):
        room, target = order - degree_of(powers, grades), weights.at_point(coefficient) if frozen else coefficient
        cofactors = (k for step in range(max(grades)) for k in monomials(grades, room - step))
        if room < 0 or any(basis.reduced({tuple(map(add, powers, k)): target}) for k in cofactors):
            return None
    return [form for k, form in enumerate(truncation.forms) if k not in implied]
