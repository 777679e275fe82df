"""The ideal of a sum of weighted units, from its Taylor series in their slots.

The function is a series sum_k C_k(x) M_k(w), where each M is a moment of one cluster. Relations among the C are found
by algebra, and the C that remain are proved independent from their values. Their multipliers generate an ideal J, which
is the whole ideal once the rest of the series lies in (maximal ideal) * J, by Nakayama's lemma.

For a cluster of H members, each moment is a combination of those of the H degrees below it, with coefficients that
vanish at the point (Prony). So it is enough that J holds all moments of H degrees in a row. Otherwise `nakayama` tries.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra.balls import Balls, is_nonzero
from symgeo.algebra.flint_precision import precision
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.generators.series import ParameterSeries, Powers, degree_of, monomials
from symgeo.singular.from_model.generators.terms import Decomposition
from symgeo.singular.from_model.true_point import TruePoint
from symgeo.singular.from_model.witnesses import has_rank

_BITS = (384, 3_000)


class MomentKey(NamedTuple):
    """The moment of a cluster with these powers, or, with no powers, the change in the weight of a base function."""

    degree: int
    source: int
    powers: Powers = ()


Form = dict[MomentKey, sp.Expr]
_Row = dict[MomentKey, fmpq_mpoly]


@dataclass(frozen=True)
class Truncation:
    """Linear forms in the moments, which generate the ideal of the series cut after ``order``."""

    decomposition: Decomposition
    order: int
    forms: list[Form]

    def quantity(self, column: MomentKey) -> sp.Expr:
        if column.degree == 0:
            return list(self.decomposition.bases.values())[column.source]
        return self.decomposition.clusters[column.source].moment(column.powers)

    def generator(self, form: Form) -> sp.Expr:
        return sp.Add(*(coefficient * self.quantity(column) for column, coefficient in form.items()))

    def whole_degrees(self, source: int) -> dict[int, bool]:
        """Tell, for each degree in which a cluster has terms, whether J holds every one of its moments."""
        cluster = self.decomposition.clusters[source]
        alone = {column for form in self.forms if len(form) == 1 for column in form}
        return {
            degree: all(MomentKey(degree, source, powers) in alone for powers in monomials(cluster.grades, degree))
            for degree in range(1, self.order + 1)
            if degree % 2 == cluster.parity or cluster.parity is None
        }

    def prony_degree(self, source: int) -> int | None:
        """Return the degree past which the moments of a cluster add nothing, if Prony's argument shows one."""
        cluster, run = self.decomposition.clusters[source], 0
        for degree, whole in self.whole_degrees(source).items():
            run = run + 1 if whole else 0
            if run == cluster.window:
                return degree
        return None

    def dominating_degree(self, source: int, truth: TruePoint) -> int | None:
        """Return an even degree whose moments are all in J, if the weights have one sign. They bound the rest."""
        cluster = self.decomposition.clusters[source]
        degree = next((k for k, whole in self.whole_degrees(source).items() if whole and k % 2 == 0), None)
        if degree is None or len(cluster.members) == 1 or max(cluster.grades) > 1:
            return None
        return degree if {truth.side(member.weight) for member in cluster.members} in ({1}, {-1}) else None

    @property
    def is_entangled(self) -> bool:
        """Whether a relation ties some moment of the highest degree to others."""
        degrees = (self.whole_degrees(source) for source in range(len(self.decomposition.clusters)))
        return any(not whole[max(whole)] for whole in degrees if whole)

    def remainder(self) -> list[sp.Expr]:
        """Return generators of the ideal of all the moments past the order."""
        return [
            cluster.moment(powers)
            for cluster in self.decomposition.clusters
            for step in range(cluster.window)
            for powers in monomials(cluster.grades, self.order + 1 + step)
        ]


def truncate(decomposition: Decomposition, order: int, truth: TruePoint) -> Truncation | None:
    """Return the forms, or None if the functions that multiply them cannot be proved independent."""
    atoms = Atoms()
    functions = {MomentKey(0, source): atoms.embed(base) for source, base in enumerate(decomposition.bases)}
    for source, cluster in enumerate(decomposition.clusters):
        jet = ParameterSeries(atoms, cluster.slots, order, cluster.grades)(cluster.shape)
        functions.update({MomentKey(degree_of(k, cluster.grades), source, k): c for k, c in jet.items() if any(k)})
    rows = _reduced(_rows(functions, atoms, truth), atoms)
    if not _are_independent([functions[pivot] for pivot in rows], [row[p] for p, row in rows.items()], atoms, truth):
        return None
    forms = [{column: atoms.expression(entry) for column, entry in rows[pivot].items()} for pivot in sorted(rows)]
    return Truncation(decomposition, order, forms)


def _rows(functions: _Row, atoms: Atoms, truth: TruePoint) -> list[_Row]:
    """Return, for each monomial in the atoms that vary with x, its constant coefficient in each function."""
    polys = atoms.cleared(list(functions.values()))
    varying, used = set(atoms.depending_on(truth.variables)), len(atoms.meanings)
    rows: dict[Powers, _Row] = {}
    for column, poly in zip(functions, polys, strict=True):
        for powers, number in poly.terms():
            row = rows.setdefault(tuple(int(powers[i]) for i in varying), {})
            constants = (atoms.context.gen(i) ** powers[i] for i in range(used) if powers[i] and i not in varying)
            row[column] = row.get(column, atoms.zero) + math.prod(constants, start=atoms.one * number)
    return sorted(rows.values(), key=len)


def _reduced(rows: list[_Row], atoms: Atoms) -> dict[MomentKey, _Row]:
    """Return the reduced echelon form over the field of the constants, with pivots of low degree."""
    basis: dict[MomentKey, _Row] = {}
    for row in rows:
        for pivot in basis.keys() & row.keys():
            row = _eliminated(row, basis[pivot], pivot, atoms)
        if row:
            pivot, row = min(row), _primitive(row, atoms)
            basis = {column: _eliminated(other, row, pivot, atoms) for column, other in basis.items()}
            basis[pivot] = row
    return basis


def _eliminated(row: _Row, by: _Row, pivot: MomentKey, atoms: Atoms) -> _Row:
    if pivot not in row:
        return row
    zero = atoms.zero
    return _primitive({c: by[pivot] * row.get(c, zero) - row[pivot] * by.get(c, zero) for c in {*row, *by}}, atoms)


def _primitive(row: _Row, atoms: Atoms) -> _Row:
    """Drop the zeros and the common factor. The factor may be zero in fact, which the test of independence shows."""
    entries = list(row.values())
    if not all(entry.is_constant() for entry in entries):
        entries = atoms.cleared(entries)
    row = {column: entry for column, entry in zip(row, entries, strict=True) if not entry.is_zero()}
    if not row:
        return row
    common = reduce(fmpq_mpoly.gcd, row.values())
    common *= (row[min(row)] / common).leading_coefficient()
    return {column: entry / common for column, entry in row.items()}


def _are_independent(functions: list[fmpq_mpoly], pivots: list[fmpq_mpoly], atoms: Atoms, truth: TruePoint) -> bool:
    samples = truth.first_samples(len(truth.samples) + 3 * len(functions))
    for bits in _BITS:
        with precision(bits):
            values = ([atoms.value(function, balls) for function in functions] for balls in map(Balls, samples))
            nonzero = all(is_nonzero(atoms.value(pivot, Balls({}))) for pivot in pivots)
            if nonzero and has_rank(values, len(functions)):
                return True
    return False
