"""SymPy's own integrator, for what no rule covers. It may hang, and may be silently wrong, so it is fenced in."""

import contextlib

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symgeo.errors import SymgeoError
from symgeo.integration.asymptotics import convergence_conditions
from symgeo.integration.checking import Claim, unevaluated, verdicts
from symgeo.integration.conditions import open_conditions
from symgeo.integration.support import Support
from symgeo.integration.terms import Moment
from symgeo.runtime.deadline import OutOfTime, call_in_worker
from symgeo.simplify.calculus import KINKS
from symgeo.simplify.domain import Domain
from symgeo.simplify.smoothness import Fault, singularities
from symgeo.verdict import Verdict

_SECONDS = 1.5
_CHECKED_POINTS = 4
_ELEMENTARY = (sp.exp, sp.log, TrigonometricFunction, HyperbolicFunction)
_UNUSABLE = (sp.Integral, sp.meijerg, sp.hyper, sp.I, sp.exp_polar, sp.RootSum, sp.nan, sp.zoo, sp.oo, -sp.oo)


class LastResort:
    """Once SymPy fails on one integral of a density, it is spared the others."""

    def __init__(self) -> None:
        self._has_failed = False

    def integrate(self, integrand: sp.Expr, x: sp.Symbol, support: Support, region: Domain) -> Moment | None:
        """SymPy integrates across poles, so the integral must first be proved to converge."""
        if self._has_failed or support.discrete or not _has_a_chance(integrand, x):
            return None
        if any(region[symbol].integer for symbol in integrand.free_symbols & set(region.symbols)):
            return None  # SymPy's generic case may miss some values of a count
        needed = convergence_conditions(integrand, x, support.range, region)
        if needed is None or (conditions := open_conditions(needed, region)) is None:
            return None
        # A time-out leaves the integral unevaluated, which has the same value.
        with contextlib.suppress(OutOfTime, SymgeoError):
            value = call_in_worker(_SECONDS, _integrate, integrand, x, support.lo, support.hi)
            if value is not None and _is_analytic(value, region := region.constrained(conditions)):
                claim = Claim(unevaluated(integrand, x, support), value, region, ())
                checks = [verdicts([claim], point)[0] for point in region.samples(_CHECKED_POINTS)]
                if checks and Verdict.all(checks) is Verdict.HOLDS:
                    return Moment(value, conditions, ("sympy.integrate",))
        self._has_failed = True
        return None


def _is_analytic(value: sp.Expr, region: Domain) -> bool:
    """Agreement at a few points says nothing of what lies beyond a branch point."""
    return all(fault is Fault.POLE or region.is_nonzero(locus) for locus, fault in singularities(value, region))


def _has_a_chance(integrand: sp.Expr, x: sp.Symbol) -> bool:
    """Special functions, and sums under a fraction bar or a logarithm, only use up SymPy's time."""
    for node in sp.preorder_traversal(integrand):
        if not (node.is_Function or node.is_Pow) or not node.has(x):
            continue
        if node.is_Function and not isinstance(node, _ELEMENTARY):
            return False
        is_buried = isinstance(node, sp.log) or (node.is_Pow and not (node.exp.is_Integer and node.exp > 0))
        if is_buried and node.args[0].is_Add and any(f.has(x) for f in node.args[0].atoms(sp.Function)):
            return False
        if isinstance(node, sp.exp) and any(f.has(x) for f in node.exp.atoms(sp.Function)):
            return False
    return True


def _integrate(integrand: sp.Expr, x: sp.Symbol, lo: sp.Expr, hi: sp.Expr) -> sp.Expr | None:
    try:
        value = sp.integrate(integrand, (x, lo, hi))
    except Exception:  # SymPy signals that it is stuck with many kinds of error
        return None
    # Of cases such as b != 0 and b == 0, the generic one comes first. Any other case split is not trusted.
    value = value.replace(lambda e: e.is_Piecewise and _is_generic(e.args[0].cond), lambda e: e.args[0].expr)
    return None if value.has(*_UNUSABLE, *KINKS) else value


def _is_generic(condition: sp.Basic) -> bool:
    finite = {r: sp.true for r in condition.atoms(sp.Lt, sp.Gt) if r.has(sp.oo, -sp.oo)}
    return bool(condition.xreplace({**finite, **dict.fromkeys(condition.atoms(sp.Ne), sp.true)}) is sp.true)
