"""Real solutions of polynomial equations and inequalities: yes, no, or undecided."""

from collections.abc import Sequence

from flint import fmpq

from symgeo.algebra.solver import Condition, solve
from symgeo.verdict import Verdict

_DIGITS = 40


def has_solution(conditions: Sequence[Condition], *, seconds: float = 2.0) -> Verdict:
    """Decide whether some real point meets every condition ``poly relation 0``.

    The relations are ``"=="``, ``"!="``, ``">"`` and ``">="``.

    >>> from symgeo.algebra.polynomials import ring
    >>> x, y = ring(2).gens()
    >>> has_solution([(x**2 - 2, "==")]).name, has_solution([(x**2 + y**2, "=="), (x, ">")]).name
    ('HOLDS', 'FAILS')
    """
    return Verdict.of(solve(conditions, seconds)[0])


def find_point(conditions: Sequence[Condition], *, seconds: float = 2.0) -> list[fmpq] | None:
    """Return a solution if one is found. An irrational coordinate is rounded to 40 decimal places."""
    _, model = solve(conditions, seconds)
    if model is None or isinstance(model, list):
        return model
    import z3

    values = (model.eval(z3.Real(name, model.ctx), True) for name in conditions[0][0].context().names())
    return [fmpq((value.approx(_DIGITS) if hasattr(value, "approx") else value).as_string()) for value in values]
