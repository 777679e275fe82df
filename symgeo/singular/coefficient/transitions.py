"""Phase transitions: prove a problem at one sample of its prior's exponents after another, until all are covered."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import sympy as sp
from flint import fmpq

from symgeo.algebra.constants import sign_of
from symgeo.algebra.polynomials import to_polynomial, to_rational
from symgeo.algebra.realzeros import find_point
from symgeo.algebra.solver import Condition, holds_at
from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import Deadline, OutOfTime, call_with_limit
from symgeo.singular.coefficient.piecewise import result_of_phases
from symgeo.singular.coefficient.proof.phases import PhaseCell, cell_of, gaps, stated_range
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.theorems import InvalidStep
from symgeo.singular.coefficient.record import ProofRecord
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.coefficient.search.branching import NotIntegrable

_SLIGHT_POLE = fmpq(1, 50)
_HALVINGS = 8


def symbolic_exponents(statement: Statement) -> list[sp.Expr]:
    """Return the exponents that hold constants, of the factors of the prior that may vanish."""
    variables, found = set(statement.variables), []
    for power in sp.ordered(statement.prior.atoms(sp.Pow)):
        is_symbolic = power.exp.free_symbols and power.exp.free_symbols.isdisjoint(variables)
        if is_symbolic and power.base.free_symbols & variables and not _is_unit(power.base, statement):
            if not sp.expand(power.exp).as_coefficients_dict().keys() <= {1, *power.exp.free_symbols}:
                raise SymgeoError(f"The exponent {power.exp} is not linear with rational coefficients. Give it a name.")
            found.append(power.exp)
    return found


def _is_unit(base: sp.Expr, statement: Statement) -> bool:
    value = base.xreplace(statement.place)
    return statement.point is not None and not value.has(sp.nan, sp.zoo) and sign_of(value) == 1


def prove_phases(
    statement: Statement,
    user_symbols: Sequence[sp.Symbol],
    deadline: Deadline,
    prove: Callable[[Statement], LearningCoefficient],
) -> LearningCoefficient:
    """Return the value and the multiplicity as functions of the symbols in the prior's exponents."""
    exponents = symbolic_exponents(statement)
    symbols = sorted(sp.Tuple(*exponents).free_symbols, key=str)
    # A normalising constant changes nothing, and its sign may be hard to see.
    factors = (f for f in sp.Mul.make_args(statement.prior) if f.has(*statement.variables) or not f.has(*symbols))
    statement = replace(statement, prior=sp.Mul(*factors), exponents=dict.fromkeys(symbols))
    records, cells, stated = list[ProofRecord](), list[PhaseCell](), stated_range(statement)

    def cover(point: list[fmpq]) -> str:
        """Add the cell around a point, or return why that failed."""
        sample = {symbol: to_rational(value) for symbol, value in zip(symbols, point, strict=True)}
        where = ", ".join(f"{symbol} = {value}" for symbol, value in sample.items())
        try:
            found = prove(replace(statement, exponents=sample))
            if found.interrupted:
                raise KeyboardInterrupt
            if not found.exact:
                return f"At {where} only the bounds {found.bounds} are proved. {' '.join(found.notes)}"
            cells.append(call_with_limit(deadline.left, cell_of, found._proof(), deadline))
        except OutOfTime:
            return "The time ran out. Try a longer timeout, or narrow the range of the exponents with constraints."
        except (NotIntegrable, InvalidStep) as fault:
            if not cells and isinstance(fault, NotIntegrable):
                raise
            return f"At {where}: {str(fault).rstrip('.')}. Narrow the range of the exponents with constraints."
        records.append(found._proof())
        return ""

    def approach(far: list[fmpq]) -> bool:
        """Add a cell on the way to a point that failed. It may show that the mass is infinite there."""
        near = cells[0].sample
        for _ in range(_HALVINGS):
            middle = [(a + b) / 2 for a, b in zip(near, far, strict=True)]
            if any(holds_at(cell.conditions, middle) for cell in cells):
                near = middle
            elif cover(middle):
                far = middle
            else:
                return True
        return False

    def cover_gaps() -> str:
        while True:
            failures = ((point, reason) for point in gaps(stated, cells) if (reason := cover(point)))
            point, reason = next(failures, ([], ""))
            if not reason or deadline.expired or not approach(point):
                return reason

    # A proof with a slight pole in each factor resolves the prior, and so shows how far it stays integrable.
    forms = [to_polynomial(exponent, symbols) for exponent in exponents]
    slight = [(form + _SLIGHT_POLE, ">") for form in forms]
    poles = [*slight, *((-form, ">") for form in forms)]
    untied = [(left - right, "!=") for left, right in combinations(forms, 2) if left != right]
    wishes: tuple[list[Condition], ...] = ([*poles, *untied], poles, slight, [])
    if (first := next(filter(None, (find_point([*stated, *wish]) for wish in wishes)), None)) is None:
        raise SymgeoError("The constraints on the exponents of the prior cannot all hold. Check them.")
    interrupted = False
    try:
        reason = cover(first) or cover_gaps()
    except KeyboardInterrupt:
        reason, interrupted = "The search was interrupted.", True
    named = {symbol.name: symbol for symbol in user_symbols}
    return result_of_phases([named[s.name] for s in symbols], stated, cells, records, reason, interrupted)
