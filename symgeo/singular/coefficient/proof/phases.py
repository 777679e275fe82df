"""The learning coefficient as a function of symbols in the exponents of the prior.

A proof for one sample of the symbols is run again on `Affine` exponents. That gives a formula, and the convex cell on
which every step goes through unchanged. Finitely many such cells cover the range of the symbols.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import sympy as sp
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.affine import Affine, Trace
from symgeo.algebra.polynomials import rational, ring, to_polynomial
from symgeo.algebra.realzeros import find_point
from symgeo.algebra.solver import Condition, holds_at, is_impossible
from symgeo.runtime.deadline import Deadline
from symgeo.singular.coefficient.proof.leaves import has_point, orthant_sides
from symgeo.singular.coefficient.proof.node import NEAR, Node
from symgeo.singular.coefficient.proof.posing import conclusion
from symgeo.singular.coefficient.proof.statement import Statement, read_statement
from symgeo.singular.coefficient.proof.theorems import EMPTY, Bounds, Theorem, of_union, require
from symgeo.singular.coefficient.record import ProofRecord, text_of
from symgeo.singular.coefficient.witnesses.steps import LEAVES, bound_leaf, reduce_node

_Z3_SECONDS = 10.0


class PhaseCell(NamedTuple):
    """The value and the multiplicity wherever the conditions hold. Outside the `limits` the mass is infinite."""

    conditions: list[Condition]
    value: fmpq_mpoly
    multiplicity: int
    sample: list[fmpq]
    limits: list[Condition]


def cell_of(record: ProofRecord, deadline: Deadline) -> PhaseCell:
    statement, known, limits = record.statement, dict[tuple[int, str], Bounds](), dict[str, Condition]()
    trace = Trace([rational(value) for value in statement.exponents.values()])

    def note_limits(node: Node, has_volume: bool) -> None:
        for i, variable in enumerate((*node.variables, *node.idle)):
            is_new = isinstance(variable.prior, Affine) and str(volume := trace.form(variable.prior + 1)) not in limits
            if is_new and (meets_axis(node, i) if i < node.size else has_volume):
                limits[str(volume)] = volume, ">"

    def bounds(index: int, node: Node) -> Bounds:
        # Once a factor has been dropped for an exponent of 0, the volumes hold only where that exponent is 0.
        if all(relation == ">" for _, relation in trace.conditions.values()):
            note_limits(node, record.entries[index].bounds.upper != EMPTY)
        priors = [*(variable.prior for variable in node.variables), *(part.prior for part in node.parts)]
        if (key := (index, str([text_of(node), *map(trace.form, priors)]))) not in known:
            known[key] = apply(index, node)
        return known[key]

    def apply(index: int, node: Node) -> Bounds:
        _, step, children, _ = record.entries[index]
        seconds = min(_Z3_SECONDS, deadline.left)
        reduction = bound_leaf(node, step, seconds) if step.rule in LEAVES else reduce_node(node, step)
        require(reduction.node is node, "the step is about its node")
        if isinstance(reduction, Theorem):
            return reduction.bounds
        pairs = zip(children, reduction.children, strict=True)
        found = [(record.entries[i].bounds, bounds(i, child)) for (i, _), (child, _) in pairs]
        if reduction.cases.combine is of_union:
            # Comparisons between cases that do not matter would only make the cell smaller.
            least = min(found, key=lambda pair: pair[0].upper, default=None)
            found = [(p[0], p[1] if p is least else p[1]._replace(upper=EMPTY)) for p in found]
            found.sort(key=lambda pair: pair[0].lower)
        return reduction.bounds([own for _, own in found])

    parameters = dict(zip(statement.exponents, trace.parameters, strict=True))
    posing = record._replace(statement=(general := replace(statement, exponents=parameters))).posed()
    require(posing.statement is general, "the problem is posed")
    pairs = zip(record.roots, posing.roots, strict=True)
    outcome = conclusion(
        [root.role for root in posing.roots], [bounds(start.entry, root.node) for start, root in pairs]
    )
    require(outcome.exact and (pole := outcome.bounds.lower).is_finite, "the proof holds for a range of exponents")
    conditions = list(trace.conditions.values())
    return PhaseCell(conditions, trace.form(pole.value), pole.multiplicity, trace.sample, list(limits.values()))


def meets_axis(node: Node, i: int) -> bool:
    """Tell whether the region holds an orthant at a point where x_i is 0, so that it needs x_i's prior integrable."""
    node = node.with_variables([i], kind=NEAR)
    return has_point(node.mapped(node.restrict), [(side, ">") for _, side in orthant_sides(node)], _Z3_SECONDS)


def stated_range(statement: Statement) -> list[Condition]:
    """Return the signs of the symbols, and the linear constraints on them."""
    symbols = list(statement.exponents)
    sides = [*((side, ">") for side in statement.positive), *((side, ">=") for side in statement.nonnegative)]
    sides += [(c, ">" if c.is_positive else ">=") for s in symbols for c in (s, -s) if c.is_nonnegative]
    terms = ((side, relation, sp.expand(side).as_coefficients_dict()) for side, relation in sides)
    linear = [(side, relation) for side, relation, form in terms if form.keys() <= {1, *symbols}]
    return [(ring(len(symbols)).constant(1), ">"), *((to_polynomial(side, symbols), r) for side, r in linear)]


def gaps(stated: list[Condition], cells: Sequence[PhaseCell]) -> Iterator[list[fmpq]]:
    """Yield points of the range that lie in no cell. To go on, the caller appends a cell that holds the point."""
    pending = [stated]
    while pending:
        region = pending.pop()
        allowed = [*region, *(limit for cell in cells for limit in cell.limits)]
        if is_impossible(allowed, _Z3_SECONDS):
            continue
        point = find_point(allowed, seconds=_Z3_SECONDS) or []
        require(point and holds_at(region, point), "the range of the exponents is covered")
        if not any(holds_at(cell.conditions, point) for cell in cells):
            yield point
        inside = next(cell.conditions for cell in cells if holds_at(cell.conditions, point))
        for i, (poly, relation) in enumerate(inside):
            outside = [(-poly, ">=")] if relation == ">" else [(poly, ">"), (-poly, ">")]
            pending += [[*region, *inside[:i], condition] for condition in outside]


def cells_of(problem: Mapping[str, Any], records: Sequence[ProofRecord], deadline: Deadline) -> list[PhaseCell]:
    """Return the cells of proofs at some samples of a problem's exponents, after checking that they cover them all."""
    statement, symbols = read_statement(problem), {tuple(record.statement.exponents) for record in records}
    require(
        len(symbols) == 1 and all(replace(r.statement, exponents={}) == statement for r in records),
        "it has one problem",
    )
    cells = [cell_of(record, deadline) for record in records]
    require(next(gaps(stated_range(records[0].statement), cells), None) is None, "the cases cover the exponents")
    return cells
