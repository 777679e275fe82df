"""Real solutions of polynomial equations and inequalities: yes, no, or undecided."""

import operator
import random
import threading
from collections.abc import Sequence
from typing import Any

from flint import fmpq, fmpq_mpoly

from symgeo.algebra.polynomials import exponents, variables_of
from symgeo.verdict import Verdict

Condition = tuple[fmpq_mpoly, str]

_RELATIONS = {"==": operator.eq, "!=": operator.ne, ">": operator.gt, ">=": operator.ge}
_SMT_FORMS = {"==": "(= {} 0.0)", "!=": "(not (= {} 0.0))", ">": "(> {} 0.0)", ">=": "(>= {} 0.0)"}
# Beyond these sizes z3 decides nothing, and it can overrun its time limit.
_MAX_TERMS = 3000
_MAX_DEGREE = 64
_DIGITS = 40

_thread = threading.local()


def holds_at(conditions: Sequence[Condition], point: Sequence[fmpq]) -> bool:
    return all(_RELATIONS[relation](poly(*point), 0) for poly, relation in conditions)


def sample_points(size: int, count: int) -> list[list[fmpq]]:
    """Return a fixed sequence of rational points of several magnitudes, starting with the origin."""
    source = random.Random(size)
    points = [[fmpq(0)] * size]
    for attempt in range(count - 1):
        low, denominator = (1 if attempt % 4 == 0 else -97), (101, 13, 1009)[attempt % 3]
        points.append([fmpq(source.randint(low, 97), denominator) for _ in range(size)])
    return points


def has_solution(conditions: Sequence[Condition], *, seconds: float = 2.0) -> Verdict:
    """Decide whether some real point meets every condition ``poly relation 0``.

    The relations are ``"=="``, ``"!="``, ``">"`` and ``">="``.

    >>> from symgeo.algebra.polynomials import ring
    >>> x, y = ring(2).gens()
    >>> has_solution([(x**2 - 2, "==")]).name, has_solution([(x**2 + y**2, "=="), (x, ">")]).name
    ('HOLDS', 'FAILS')
    """
    return Verdict.of(_solve(conditions, seconds)[0])


def find_point(conditions: Sequence[Condition], *, seconds: float = 2.0) -> list[fmpq] | None:
    """Return a solution if one is found. An irrational coordinate is rounded to 40 decimal places."""
    return _solve(conditions, seconds)[1]


def _solve(conditions: Sequence[Condition], seconds: float) -> tuple[bool | None, list[fmpq] | None]:
    size = conditions[0][0].context().nvars() if conditions else 0
    if any(p.is_constant() and not _RELATIONS[relation](p.leading_coefficient(), 0) for p, relation in conditions):
        return False, None
    conditions = [(poly, relation) for poly, relation in conditions if not poly.is_constant()]
    has_equation = any(relation == "==" for _, relation in conditions)
    for point in sample_points(size, 1 if has_equation else 13):
        if holds_at(conditions, point):
            return True, point
    if sum(len(p) for p, _ in conditions) > _MAX_TERMS or max(p.total_degree() for p, _ in conditions) > _MAX_DEGREE:
        return None, None
    return _ask_z3(conditions, size, seconds) if seconds > 0 else (None, None)


def _smt_number(number: fmpq) -> str:
    size = f"(/ {abs(number.p)}.0 {number.q}.0)"
    return f"(- {size})" if number < 0 else size


def _smt_polynomial(poly: fmpq_mpoly) -> str:
    terms = (
        f"(* 1.0 {_smt_number(coefficient)}{''.join(f' x{i}' * k for i, k in enumerate(row))})"
        for row, coefficient in zip(exponents(poly).tolist(), poly.coeffs(), strict=True)
    )
    return f"(+ 0.0 {' '.join(terms)})"


def _ask_z3(conditions: Sequence[Condition], size: int, seconds: float) -> tuple[bool | None, list[fmpq] | None]:
    import z3

    # A z3 context must not be shared between threads.
    if not hasattr(_thread, "context"):
        _thread.context = z3.Context()
    used = sorted({i for poly, _ in conditions for i in variables_of(poly)})
    script = [f"(declare-const x{i} Real)" for i in used]
    script += [f"(assert {_SMT_FORMS[relation].format(_smt_polynomial(poly))})" for poly, relation in conditions]
    solver = z3.Tactic("qfnra-nlsat", _thread.context).solver()
    solver.set("timeout", max(1, int(1000 * min(seconds, 1e6))))
    # By default z3 takes Ctrl-C for itself and answers "unknown", so Python would never see it.
    solver.set("ctrl_c", False)
    try:
        solver.from_string("\n".join(script))
        answer = solver.check()
    except z3.Z3Exception:
        return None, None
    if answer != z3.sat:
        return (False if answer == z3.unsat else None), None
    model = solver.model()
    return True, [_rounded(model.eval(z3.Real(f"x{i}", _thread.context), True)) for i in range(size)]


def _rounded(value: Any) -> fmpq:
    exact = value.approx(_DIGITS) if hasattr(value, "approx") else value
    return fmpq(exact.as_string())
