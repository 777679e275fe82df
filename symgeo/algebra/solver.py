"""Proofs that polynomial conditions have a real solution, or have none: by a point, or by z3."""

import operator
import threading
from collections.abc import Sequence
from typing import Any

from flint import fmpq, fmpq_mpoly

from symgeo.algebra.guesses import sample_points
from symgeo.algebra.polynomials import exponents, variables_of
from symgeo.algebra.sizes import is_beyond_z3

Condition = tuple[fmpq_mpoly, str]

_RELATIONS = {"==": operator.eq, "!=": operator.ne, ">": operator.gt, ">=": operator.ge}
_SMT_NAMES = {"==": "=", "!=": "distinct", ">": ">", ">=": ">="}
_thread = threading.local()


def holds_at(conditions: Sequence[Condition], point: Sequence[fmpq]) -> bool:
    return all(_RELATIONS[relation](poly(*point), 0) for poly, relation in conditions)


def is_impossible(conditions: Sequence[Condition], seconds: float = 2.0) -> bool:
    """Return True only if it is proved that no real point meets all the conditions."""
    return solve(conditions, seconds)[0] is False


def solve(conditions: Sequence[Condition], seconds: float) -> tuple[bool | None, Any]:
    """Return whether there is a solution, or None if that stays open; and the point, or z3's model of it."""
    size = conditions[0][0].context().nvars() if conditions else 0
    if any(p.is_constant() and not _RELATIONS[relation](p.leading_coefficient(), 0) for p, relation in conditions):
        return False, None
    conditions = [(poly, relation) for poly, relation in conditions if not poly.is_constant()]
    for point in sample_points(size, 1 if any(relation == "==" for _, relation in conditions) else 13):
        if holds_at(conditions, point):
            return True, point
    if seconds <= 0 or is_beyond_z3([poly for poly, _ in conditions]):
        return None, None
    import z3

    # A z3 context must not be shared between threads.
    _thread.context = getattr(_thread, "context", None) or z3.Context()
    script = [f"(declare-const x{i} Real)" for i in sorted({i for poly, _ in conditions for i in variables_of(poly)})]
    script += [f"(assert ({_SMT_NAMES[relation]} {_smt_polynomial(poly)} 0.0))" for poly, relation in conditions]
    solver = z3.Tactic("qfnra-nlsat", _thread.context).solver()
    # By default z3 takes Ctrl-C for itself and answers "unknown", so Python would never see it.
    solver.set(timeout=max(1, int(1000 * min(seconds, 1e6))), ctrl_c=False)
    try:
        solver.from_string("\n".join(script))
        answer = solver.check()
    except z3.Z3Exception:
        return None, None
    return (True, solver.model()) if answer == z3.sat else (False if answer == z3.unsat else None, None)


def _smt_polynomial(poly: fmpq_mpoly) -> str:
    terms = (
        f"(* ({'-' if c < 0 else '+'} 1.0) (/ {abs(c.p)}.0 {c.q}.0){''.join(f' x{i}' * k for i, k in enumerate(row))})"
        for row, c in zip(exponents(poly).tolist(), poly.coeffs(), strict=True)
    )
    return f"(+ 0.0 {' '.join(terms)})"
