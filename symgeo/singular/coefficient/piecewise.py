"""Write the cells of a phase diagram as piecewise functions, in as few pieces as papers do."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symgeo.algebra.polynomials import to_expression, variables_of
from symgeo.algebra.solver import Condition, holds_at, is_impossible
from symgeo.singular.coefficient.proof.phases import PhaseCell
from symgeo.singular.coefficient.record import ProofRecord
from symgeo.singular.coefficient.result import LearningCoefficient

_RELATIONS = {">": sp.Gt, ">=": sp.Ge, "==": sp.Eq}


class PhaseDiagram:
    """Cells that lie in the `stated` range of the symbols. The pieces do not repeat what that range says."""

    def __init__(self, symbols: Sequence[sp.Symbol], stated: list[Condition], cells: Sequence[PhaseCell]) -> None:
        self.symbols, self.stated, self.cells = symbols, stated, cells
        self.limits = [limit for cell in cells for limit in cell.limits]

    def functions(self) -> tuple[sp.Expr, Any]:
        """Return the value and the multiplicity, for cells that cover the range.

        By Hölder's inequality the value is concave in the exponents. So it is the least of the formulas of the open
        cells, and the multiplicity depends on which of them attain it. It may be higher on an edge of the range.
        """
        if not all(holds_at([*self.stated, *self.limits], cell.sample) for cell in self.cells):
            return self._cell_by_cell()
        open_cells = [cell for cell in self.cells if all(relation == ">" for _, relation in cell.conditions)]
        forms = list({str(cell.value): cell.value for cell in open_cells}.values())
        forms.sort(key=lambda form: [-form.derivative(i).leading_coefficient() for i in range(len(self.symbols))])
        faces: dict[str, tuple[list[Condition], int]] = {}
        for cell in self.cells:
            least = [form for form in forms if form(*cell.sample) == cell.value(*cell.sample)]
            if not least:
                return self._cell_by_cell()
            edges = (side for side, _ in self.stated if self._implies(cell.conditions, side, "=="))
            gaps = [*(form - least[0] for form in forms), *edges]
            face = [(gap, ">" if gap(*cell.sample) else "==") for gap in gaps]
            if faces.setdefault(str(face), (face, cell.multiplicity))[1] != cell.multiplicity:
                return self._cell_by_cell()
        values = [
            (
                self._formula(form),
                self._condition([(other - form, ">" if j < i else ">=") for j, other in enumerate(forms)]),
            )
            for i, form in enumerate(forms)
        ]
        counts = sorted({m for _, m in faces.values()}, reverse=True)
        places = [sp.Or(*(self._condition(face) for face, m in faces.values() if m == count)) for count in counts]
        if self._condition([]) is sp.true:
            places[-1] = sp.true
        return sp.Piecewise(*values), sp.Piecewise(*zip(counts, places, strict=True)) if counts[1:] else counts[0]

    def proved_or(self, default: sp.Expr) -> sp.Expr:
        """Return the value on the cells, and `default` elsewhere."""
        pieces = ((self._formula(cell.value), self._condition(cell.conditions)) for cell in self.cells)
        return sp.Piecewise(*pieces, (default, True))

    def _cell_by_cell(self) -> tuple[sp.Expr, sp.Expr]:
        """Serve where the samples do not show the faces, as when constraints fix a symbol."""
        places = [(cell, self._condition(cell.conditions)) for cell in self.cells]
        value = sp.Piecewise(*((self._formula(cell.value), place) for cell, place in places))
        return value, sp.Piecewise(*((cell.multiplicity, place) for cell, place in places))

    def _formula(self, form: Any) -> sp.Expr:
        return to_expression(form, self.symbols)

    def _condition(self, conditions: list[Condition]) -> Any:
        kept = list({str(condition): condition for condition in (*self.limits, *conditions)}.values())
        for condition in list(kept):
            others = [other for other in kept if other is not condition]
            if self._implies([*self.stated, *others], *condition):
                kept = others
        return sp.And(*(self._solved(*condition) for condition in kept))

    def _implies(self, known: list[Condition], poly: Any, relation: str) -> bool:
        opposite = {">": ">=", ">=": ">", "==": "!="}[relation]
        return is_impossible([*known, (-poly, opposite)])

    def _solved(self, poly: Any, relation: str) -> Any:
        """Write a linear condition with its first symbol alone on the left."""
        symbol, slope = self.symbols[variables_of(poly)[0]], poly.leading_coefficient()
        bound = symbol - self._formula(poly / slope)
        condition = _RELATIONS[relation](symbol, bound) if slope > 0 else _RELATIONS[relation](bound, symbol)
        return condition.reversed if slope < 0 and condition.is_Relational else condition


def result_of_phases(
    symbols: Sequence[sp.Symbol],
    stated: list[Condition],
    cells: list[PhaseCell],
    records: list[ProofRecord],
    reason: str = "",
    interrupted: bool = False,
) -> LearningCoefficient:
    """Return what the cells prove. `reason` says why they do not cover the range, if they do not."""
    diagram = PhaseDiagram(symbols, stated, cells)
    if not reason:
        value, multiplicity = diagram.functions()
        return LearningCoefficient(value, multiplicity, (value, value), _record=records)
    lower, upper = (diagram.proved_or(default) for default in (sp.S.Zero, sp.oo))
    return LearningCoefficient(None, None, (lower, upper), (reason,), interrupted, records or None)
