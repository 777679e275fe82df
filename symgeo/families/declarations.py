"""Read what the user says of a model. What is left unsaid is inferred later."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp
from sympy.core.relational import Relational

from symgeo.errors import SymgeoError
from symgeo.families.blocks import KINDS, find_layout, in_free_entries, limits_of
from symgeo.families.layout import Kind, Layout
from symgeo.families.sources import LogDensity, read_density
from symgeo.integration.support import Space, Support
from symgeo.reading.expressions import read_conditions, read_expression, read_expressions, read_symbols, sorted_symbols
from symgeo.reading.step_functions import decided
from symgeo.reading.tokens import name_key
from symgeo.simplify.domain import Domain, Range

_MAX_SYMBOLS = 2_000
_BARE_E = re.compile(r"(?<![\w.])([eE])\b(?!\s*(?:\^|\*\*)\s*[^\s\d]|\[)")  # e^x is not lone, but e^2 is


@dataclass(frozen=True)
class Draft:
    """A model as declared, in real symbols with the user's names.

    ``limits`` has a range for every symbol but the variables. It is final for the ``declared`` ones, and for the others
    it only reflects their assumptions. ``params`` and a support are None where they were left out. If an
    e in the text may be a parameter, ``lone_e`` has its name, and the density with 3 in its place.
    """

    density: sp.Expr
    variables: tuple[sp.Symbol, ...]
    params: tuple[sp.Symbol, ...] | None
    supports: tuple[Support | None, ...]
    discrete: tuple[bool, ...]
    limits: Domain
    declared: frozenset[sp.Symbol]
    users: dict[str, sp.Symbol]
    covariates: tuple[sp.Symbol, ...] = ()
    layout: Layout = field(default_factory=Layout)
    lone_e: tuple[str, sp.Expr] | None = None

    def space(self, supports: Iterable[Support]) -> Space:
        return dict(zip(self.variables, supports, strict=True))


class _Symbols:
    """The user's symbol for each name, and the real symbol that stands in for it."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.users: dict[str, sp.Symbol] = {}

    def inner(self, expr: sp.Expr) -> sp.Expr:
        found = sorted_symbols(expr)
        for symbol in found:
            self.users.setdefault(symbol.name, symbol)
        return expr.xreplace({symbol: sp.Symbol(symbol.name, real=True) for symbol in found})

    def entries(
        self, chosen: Iterable[sp.Symbol], what: str, among: list[sp.Symbol] | None = None
    ) -> tuple[sp.Symbol, ...]:
        """Return the stand-ins of some symbols, with the entries that the density uses in place of each array."""
        known, arrays = {name_key(name): s for name, s in self.users.items()}, {b.name: b for b in self.layout.blocks}
        found = []
        for symbol in chosen:
            if (block := arrays.get(name_key(symbol.name))) is None:
                found.append(self.inner(known.get(name_key(symbol.name), symbol)))
            else:
                found += [self.inner(known.get(n, sp.Symbol(n))) for n in block.names if n in known or among is None]
        if len(set(found)) < len(found):
            raise SymgeoError(f"{what} names an array and also one of its entries. Name each one once.")
        if among is not None and (missing := sorted(map(str, set(found) - set(among)))):
            listing = ", ".join(map(str, among)) or "none"
            raise SymgeoError(
                f"{what} names {', '.join(missing)}, but the symbols besides the observed are: {listing}."
            )
        return tuple(found)

    def read(self, source: Any, what: str) -> sp.Expr:
        return self.inner(read_expression(source, self.users.values(), what=what))


def read_draft(
    density: Any,
    x: Any,
    params: Any,
    support: Any,
    discrete: Any = False,
    domain: Any = None,
    constraints: Any = (),
    covariates: Any = None,
) -> Draft:
    if domain is not None and not isinstance(domain, Mapping):
        raise SymgeoError("domain must be a dictionary of ranges, such as {'s': (0, 'oo')}.")
    given = [s for s in density.free_symbols if isinstance(s, sp.Symbol)] if isinstance(density, sp.Expr) else []
    observed = read_symbols("x" if x is None else x, given, what="x")
    named = () if params is None else read_symbols(params, given, what="params")
    inputs = () if covariates is None else read_symbols(covariates, given, what="covariates")
    ranges = dict(zip(read_symbols(list(domain or ()), given, what="domain"), (domain or {}).values(), strict=True))
    # A bare name leaves room for the Symbol inside the density, with its assumptions.
    names = [s.name if s == sp.Symbol(s.name) else s for s in (*ranges, *inputs, *named, *observed)]
    source = read_density(density, observed, names)
    support = source.support if support is None else support
    is_simplex = isinstance(support, str) and support == "simplex"

    kinds: dict[str, Kind] = {s.name: kind for s, spec in ranges.items() for kind in KINDS if kind == str(spec)}
    kinds |= {s.name: "simplex" for s in observed if is_simplex and len(observed) == 1}
    layout = find_layout(source.density, kinds, [s.name for s in (*observed, *inputs, *ranges)], density)
    symbols = _Symbols(layout)
    formula = symbols.inner(in_free_entries(source.density, layout))
    variables = symbols.entries(observed, "x")
    if is_simplex:
        support = [(0, 1 - sp.Add(*variables[:k])) for k in range(len(variables))]
    flags = tuple(flag or source.discrete for flag in _read_flags(discrete, len(variables)))
    supports = _read_supports(support, variables, flags, symbols)
    ends = [end for s in supports if s is not None for end in s.ends]
    others = [s for s in sorted_symbols([formula, *ends]) if s not in variables]
    _check_variables(formula, variables, supports, others)

    parameters = None if params is None else symbols.entries(named, "params", others)
    inputs = symbols.entries(inputs, "covariates", others)
    if both := set(inputs) & set(parameters or ()):
        raise SymgeoError(f"{min(map(str, both))} is in both params and covariates. Leave it out of one.")
    bound = [b for b in layout.blocks if b.kind != "array" and b.name not in map(str, observed)]
    declared, joint = limits_of(bound, {s.name: s for s in others})
    for name, spec in ranges.items():
        if name.name not in kinds:
            declared |= dict.fromkeys(symbols.entries([name], "domain", others), _read_range(spec, name, symbols))
    limits = _ordered({s: declared.get(s) or assumed_range(symbols.users[s.name]) for s in others})
    limits = limits.constrained([*joint, *_read_constraints(constraints, others, symbols)])
    flags = tuple(flag if s is None else s.discrete for flag, s in zip(flags, supports, strict=True))
    draft = Draft(
        formula, variables, parameters, supports, flags, limits, frozenset(declared), symbols.users, inputs, layout
    )
    if (name := _doubtful_e(density, draft)) is None:
        return draft
    rival = read_density(_BARE_E.sub("(3)", density), observed, names) if isinstance(density, str) else source
    return replace(draft, lone_e=(name, symbols.inner(in_free_entries(rival.density, layout))))


def _doubtful_e(typed: Any, draft: Draft) -> str | None:
    """Return a lone e or E that was read as Euler's number, if it stands where a parameter often has that name."""
    if draft.params is not None or not (draft.covariates or draft.variables[1:] or {"d", "f"} & draft.users.keys()):
        return None
    typed = typed.formula if isinstance(typed, LogDensity) else typed
    texts = typed.values() if isinstance(typed, Mapping) else typed if isinstance(typed, list | tuple) else [typed]
    names = {name for text in texts if isinstance(text, str) for name in _BARE_E.findall(text)}
    return min(names - draft.users.keys(), default=None)


def _check_variables(
    formula: sp.Expr,
    variables: tuple[sp.Symbol, ...],
    supports: tuple[Support | None, ...],
    others: list[sp.Symbol],
) -> None:
    if not variables:
        raise SymgeoError("x is empty. Name the observed variable.")
    if len(variables) + len(others) > _MAX_SYMBOLS:
        raise SymgeoError(f"The model has more than {_MAX_SYMBOLS} symbols. Give values to some of them.")
    for index, (variable, support) in enumerate(zip(variables, supports, strict=True)):
        if support is None and len(variables) == 1 and not formula.has(variable):
            listing = ", ".join(map(str, others)) or "none"
            raise SymgeoError(
                f"The density has no symbol named {variable}; its symbols are: {listing}. "
                "Name the observed variable with x=, and any inputs of a regression with covariates=, or give "
                "support= if the density is constant."
            )
        if support is not None and any(end.has(*variables[index:]) for end in support.ends):
            raise SymgeoError(
                f"The support of {variable} may use only the variables before it. Reorder x=, and the lists in "
                "support= and discrete= with it."
            )


def _read_flags(discrete: Any, count: int) -> tuple[bool, ...]:
    flags = tuple(discrete) if isinstance(discrete, list | tuple) else (discrete,) * count
    if len(flags) != count or not all(isinstance(flag, bool) for flag in flags):
        raise SymgeoError("discrete must be True or False, or a list with one of those for each observed variable.")
    return flags


def _read_supports(
    spec: Any, variables: tuple[sp.Symbol, ...], flags: tuple[bool, ...], symbols: _Symbols
) -> tuple[Support | None, ...]:
    if isinstance(spec, sp.ProductSet):
        spec = spec.args
    is_listed = isinstance(spec, list | tuple) and all(
        isinstance(s, list | tuple | range | set | sp.Set | None) for s in spec
    )
    specs = list(spec) if is_listed else [spec] * len(variables)
    if len(specs) != len(variables):
        raise SymgeoError(
            f"support has {len(specs)} entries for {len(variables)} observed variable(s). Give one for each."
        )
    return tuple(
        None if s is None else _read_support(s, flag, f"the support of {x}", symbols)
        for s, flag, x in zip(specs, flags, variables, strict=True)
    )


def _read_support(spec: Any, discrete: bool, what: str, symbols: _Symbols) -> Support:
    if isinstance(spec, set | frozenset | sp.FiniteSet) or (isinstance(spec, range) and spec.step != 1):
        points = read_expressions(list(spec), what=what)
        if not points or not all(point.is_number and point.is_real for point in points):
            raise SymgeoError(f"The points of {what} must be real numbers.")
        points.sort()
        is_run = points[0].is_Integer and points == [points[0] + k for k in range(len(points))]
        return Support(points[0], points[-1], True, None if is_run else tuple(points))
    lo, hi, integer = _read_interval(spec, what, symbols)
    if discrete and not integer:
        opened = (getattr(spec, "left_open", False), getattr(spec, "right_open", False))
        lo = lo if not lo.is_number else decided(sp.floor, lo) + 1 if opened[0] else decided(sp.ceiling, lo)
        hi = hi if not hi.is_number else decided(sp.ceiling, hi) - 1 if opened[1] else decided(sp.floor, hi)
    return Support(lo, hi, discrete or integer)


def _read_range(spec: Any, symbol: sp.Symbol, symbols: _Symbols) -> Range:
    return _read_interval(spec, f"the domain of {symbol}", symbols)


def _read_interval(spec: Any, what: str, symbols: _Symbols) -> Range:
    integer = False
    if isinstance(spec, range | sp.Range) and spec.step == 1:
        ends, integer = [spec.start, spec.stop - 1], True
    elif spec is sp.S.Naturals or spec is sp.S.Naturals0 or spec is sp.S.Integers:
        ends, integer = [spec.inf, spec.sup], True
    elif isinstance(spec, sp.Interval):
        ends = [spec.start, spec.end]
    elif isinstance(spec, sp.Set):
        raise SymgeoError(f"Cannot use {spec} as {what}. Give one interval, or one run of integers.")
    else:
        ends = read_expressions(spec, symbols.users.values(), what=what)
    if len(ends) != 2:
        raise SymgeoError(f"Cannot read {what}: give two ends such as (0, 'oo'), or a SymPy set.")
    lo, hi = (symbols.read(end, what) for end in ends)
    if lo is sp.oo or hi is -sp.oo or (hi - lo).is_extended_negative or (lo == hi and not integer):
        raise SymgeoError(
            f"{what.capitalize()[0]}{what[1:]} is empty: it runs from {lo} to {hi}. Put the lower end first."
        )
    return Range(lo, hi, integer)


def assumed_range(symbol: sp.Symbol) -> Range:
    if symbol.is_integer:
        return Range(sp.S.One if symbol.is_positive else sp.S.Zero if symbol.is_nonnegative else -sp.oo, sp.oo, True)
    return Range(sp.S.Zero if symbol.is_nonnegative else -sp.oo, sp.S.Zero if symbol.is_nonpositive else sp.oo)


def _ordered(ranges: dict[sp.Symbol, Range]) -> Domain:
    """Put each symbol after those that its range uses."""
    placed: dict[sp.Symbol, Range] = {}
    while len(placed) < len(ranges):
        ready = {
            s: r for s, r in ranges.items() if s not in placed and sp.Tuple(r.lo, r.hi).free_symbols <= placed.keys()
        }
        if not ready:
            stuck = ", ".join(str(s) for s in ranges if s not in placed)
            raise SymgeoError(
                f"The domain of {stuck} uses an unknown symbol, or depends on itself. "
                "State a relation among parameters once, or use constraints=."
            )
        placed.update(ready)
    return Domain(tuple(placed.items()))


def _read_constraints(constraints: Any, others: list[sp.Symbol], symbols: _Symbols) -> list[sp.Expr]:
    positive = []
    for relation in read_conditions(constraints, symbols.users.values()):
        is_inequality = isinstance(relation, Relational) and not isinstance(relation, sp.Eq | sp.Ne)
        gap = symbols.inner(relation.gts - relation.lts) if is_inequality else None
        if gap is None or not gap.free_symbols <= set(others):
            raise SymgeoError(
                f"Cannot use the constraint {relation}. Give inequalities among the parameters, such as a < b."
            )
        positive.append(gap)
    return positive
