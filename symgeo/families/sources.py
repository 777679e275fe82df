"""The forms in which a density arrives: a formula, a list of probabilities, or a ``sympy.stats`` variable."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.reading.expressions import is_list, read_expression, read_expressions
from symgeo.reading.tokens import entry_name, split_entry
from symgeo.runtime.deadline import call_with_limit

_STATS_SECONDS = 20


class Source(NamedTuple):
    """A formula in the observed variable, with what its form says of the support."""

    density: sp.Expr
    support: sp.Set | str | None = None
    discrete: bool = False


@dataclass(frozen=True)
class LogDensity:
    """Marks a formula as the logarithm of the density."""

    formula: Any


def read_density(source: Any, observed: tuple[sp.Symbol, ...], names: list[sp.Symbol | str]) -> Source:
    """Read a density. A list or a random variable has no variable of its own, and is written in ``observed``."""
    if isinstance(source, LogDensity):
        logarithm = read_expression(source.formula, names, what="the log-density")
        return Source(_with_default_zero(sp.Mul(*map(_exponential, sp.Add.make_args(logarithm)))))
    is_table = isinstance(source, Mapping) or is_list(source)
    if not is_table and not _is_random(source):
        return Source(
            _with_conditions_outside(_with_default_zero(read_expression(source, names, what="the density")), observed)
        )
    if _is_joint(source):
        return _random_vector(source, observed, names)
    if len(observed) != 1:
        raise SymgeoError(
            "A list of probabilities or a random variable has one observed variable. Name only one in x=."
        )
    if not is_table:
        return _random_variable(source, observed[0], names)
    if isinstance(source, Mapping):
        return _table(read_expressions(list(source), what="the outcomes"), list(source.values()), observed[0], names)
    return _table(None, source, observed[0], names)


def _exponential(term: sp.Expr) -> sp.Expr:
    """Undo a logarithm, so that the kernel of the density shows."""
    if term.is_Piecewise:
        return sp.Piecewise(*((sp.Mul(*map(_exponential, sp.Add.make_args(e))), when) for e, when in term.args))
    logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log | sp.loggamma)]
    if len(logs) != 1:
        return sp.exp(term)
    base = logs[0].args[0] if isinstance(logs[0], sp.log) else sp.gamma(logs[0].args[0])
    return base ** (term / logs[0])


def _with_default_zero(density: sp.Expr) -> sp.Expr:
    """A density is zero where none of its cases applies."""
    return density.replace(
        lambda e: e.is_Piecewise and e.args[-1].cond != sp.true, lambda e: e.func(*e.args, (0, True))
    )


def _with_conditions_outside(density: sp.Expr, observed: tuple[sp.Symbol, ...]) -> sp.Expr:
    """Put a product with a condition that moves under that condition, as the formula need not be real beyond it."""
    factors = sp.Mul.make_args(density)
    guarded = [f for f in factors if f.is_Piecewise and len(f.args) == 2 and f.args[1].expr == 0]
    condition = sp.And(*(factor.args[0].cond for factor in guarded))
    names = {symbol.name for symbol in condition.free_symbols}
    if not names - {x.name for x in observed} or not names & {x.name for x in observed}:
        return density
    formula = sp.Mul(*(factor.args[0].expr if factor in guarded else factor for factor in factors))
    return sp.Piecewise((formula, condition), (0, True))


def _table(outcomes: list[sp.Expr] | None, source: Any, x: sp.Symbol, names: list[sp.Symbol | str]) -> Source:
    probabilities = read_expressions(source, names, what="the probabilities")
    outcomes = outcomes or [sp.Integer(k) for k in range(len(probabilities))]
    if len(probabilities) < 2 or len(probabilities) != len(outcomes):
        raise SymgeoError("Give one probability for each of two or more outcomes, or one formula without brackets.")
    if any(symbol.name == x.name for p in probabilities for symbol in p.free_symbols):
        raise SymgeoError(
            f"The probabilities use {x}, which stands for the outcome. Give the outcome another name in x=."
        )
    cases = [(p, sp.Eq(x, outcome)) for p, outcome in zip(probabilities, outcomes, strict=True)]
    return Source(sp.Piecewise(*cases[:-1], (probabilities[-1], True)), sp.FiniteSet(*outcomes), True)


def _is_random(source: Any) -> bool:
    stats = sys.modules.get("sympy.stats.rv")
    return stats is not None and isinstance(source, sp.Expr) and source.has(stats.RandomSymbol)


def _is_joint(source: Any) -> bool:
    stats = sys.modules.get("sympy.stats.joint_rv")
    return stats is not None and isinstance(source, stats.JointRandomSymbol)


def _random_vector(variable: sp.Expr, observed: tuple[sp.Symbol, ...], names: list[sp.Symbol | str]) -> Source:
    """One name in ``observed`` stands for the whole vector."""
    unusable = SymgeoError(f"sympy.stats gives no formula for the density of {variable}. Type the density itself.")
    try:
        law, size = variable.pspace.distribution, int(variable.pspace.component_count)
        if not law.is_Continuous:
            raise unusable
        entries = observed if len(observed) > 1 else [sp.Symbol(entry_name(observed[0].name, [k])) for k in range(size)]
        if len(entries) != size:
            raise SymgeoError(f"{variable} has {size} entries. Name as many in x=, or give one name for the vector.")
        if any(split_entry(s.name)[0] in map(str, observed) for s in law.free_symbols if hasattr(s, "name")):
            raise SymgeoError(f"A parameter of {variable} is named like the observation. Give another name in x=.")
        density = call_with_limit(_STATS_SECONDS, law.pdf, *entries)
    except (AttributeError, NotImplementedError, TypeError, ValueError):
        raise unusable from None
    is_simplex = type(law).__name__ == "MultivariateBetaDistribution"
    support = "simplex" if is_simplex else law.set if isinstance(law.set, sp.ProductSet) else None
    density = read_expression(density, names, what="the density")
    return Source(density, support)


def _random_variable(variable: sp.Expr, x: sp.Symbol, names: list[sp.Symbol | str]) -> Source:
    from sympy import stats
    from sympy.stats.rv import RandomSymbol

    unusable = SymgeoError(f"sympy.stats gives no formula for the density of {variable}. Type the density itself.")
    place = sp.Dummy(real=True)
    try:
        law = call_with_limit(_STATS_SECONDS, stats.density, variable)
        if getattr(variable, "pspace", None) is not None and variable.pspace.is_Finite and not law.is_symbolic:
            law = law.dict
        if isinstance(law, Mapping | sp.Dict):
            return _table(list(law.keys()), list(law.values()), x, names)
        density = law(place) if callable(law) else law.pmf(place)
        support = law.set if isinstance(variable, RandomSymbol) else None
        discrete = any(not symbol.pspace.is_Continuous for symbol in variable.atoms(RandomSymbol))
    except (AttributeError, NotImplementedError, TypeError, ValueError):
        raise unusable from None
    if not isinstance(density, sp.Expr) or _is_random(density) or density.has(sp.Integral, sp.Sum):
        raise unusable
    if any(symbol.name == x.name for symbol in density.free_symbols):
        raise SymgeoError(f"{x} is a parameter of {variable}. Give the observed variable another name in x=.")
    if getattr(law, "is_symbolic", False):
        # A finite law with a symbolic size guards its formula with the support, which is stated here instead.
        density, support = density.args[0].expr, sp.Range(law.low, law.high + 1)
    return Source(read_expression(density.xreplace({place: x}), names, what="the density"), support, discrete)
