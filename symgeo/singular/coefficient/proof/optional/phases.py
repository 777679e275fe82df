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
from symgeo.algebra.realzeros import Condition, find_point, has_solution, holds_at
from symgeo.runtime.deadline import Deadline
from symgeo.singular.coefficient.proof.leaves import has_point, near_content
from symgeo.singular.coefficient.proof.node import NEAR, Node
from symgeo.singular.coefficient.proof.poles import EMPTY, Bounds, of_union
from symgeo.singular.coefficient.proof.posing import conclusion
from symgeo.singular.coefficient.proof.replay import ProofRecord, replay
from symgeo.singular.coefficient.proof.rules import LEAVES, bound_leaf, reduce_node
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.steps import require
from symgeo.verdict import Verdict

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
        if (key := (index, str([node.text, *map(trace.form, priors)]))) not in known:
            known[key] = apply(index, node)
        return known[key]

    def apply(index: int, node: Node) -> Bounds:
        _, step, children, _ = record.entries[index]
        if step.rule in LEAVES:
            return bound_leaf(node, step, min(_Z3_SECONDS, deadline.left))
        reduction = reduce_node(node, step)
        pairs = zip(children, reduction.children, strict=True)
        found = [(record.entries[i].bounds, bounds(i, child)) for (i, _), (child, _) in pairs]
        if reduction.combine is of_union:
            # Comparisons between cases that do not matter would only make the cell smaller.
            least = min(found, key=lambda pair: pair[0].upper, default=None)
            found = [(p[0], p[1] if p is least else p[1]._replace(upper=EMPTY)) for p in found]
            found.sort(key=lambda pair: pair[0].lower)
        return reduction.bounds([own for _, own in found])

    parameters = dict(zip(statement.exponents, trace.parameters, strict=True))
    roots = record._replace(statement=replace(statement, exponents=parameters)).posed()
    proved = [bounds(start.entry, root.node) for start, root in zip(record.roots, roots, strict=True)]
    outcome = conclusion([root.role for root in roots], proved)
    require(outcome.exact and (pole := outcome.bounds.lower).is_finite, "the proof holds for a range of exponents")
    conditions = list(trace.conditions.values())
    return PhaseCell(conditions, trace.form(pole.value), pole.multiplicity, trace.sample, list(limits.values()))


def meets_axis(node: Node, i: int) -> bool:
    """Tell whether the region holds an orthant at a point where x_i is 0, so that it needs x_i's prior integrable."""
    node = node.with_kind([i], NEAR)
    contents = [near_content(node, side) for side in node.constraints]
    sides = [(m * node.restrict(side / m), ">") for m, side in zip(contents, node.constraints, strict=True)]
    return has_point(node.mapped(node.restrict), sides, _Z3_SECONDS)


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
        if has_solution(allowed, seconds=_Z3_SECONDS) is Verdict.FAILS:
            continue
        point = find_point(allowed, seconds=_Z3_SECONDS) or []
        require(point and holds_at(region, point), "the range of the exponents is covered")
        if not any(holds_at(cell.conditions, point) for cell in cells):
            yield point
        inside = next(cell.conditions for cell in cells if holds_at(cell.conditions, point))
        for i, (poly, relation) in enumerate(inside):
            outside = [(-poly, ">=")] if relation == ">" else [(poly, ">"), (-poly, ">")]
            pending += [[*region, *inside[:i], condition] for condition in outside]


def replay_phases(data: Mapping[str, Any], deadline: Deadline) -> tuple[list[ProofRecord], list[PhaseCell]]:
    """Check a certificate whose cases are samples of the exponents of one problem, and whose cells cover them all."""
    require(set(data) == {"format", "version", "problem", "cases"}, "the certificate has the usual fields")
    require(all(case["problem"] | {"exponents": {}} == data["problem"] for case in data["cases"]), "it has one problem")
    records = [replay(case, deadline) for case in data["cases"]]
    require(len({tuple(record.statement.exponents) for record in records}) == 1, "each case has the same exponents")
    cells = [cell_of(record, deadline) for record in records]
    require(next(gaps(stated_range(records[0].statement), cells), None) is None, "the cases cover the exponents")
    return records, cells
