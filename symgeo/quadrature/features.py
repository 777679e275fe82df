"""Read from the form of an integrand where it may have kinks, singularities and peaks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.programs.logarithms import log_abs

_STAIRS = (sp.floor, sp.ceiling, sp.Mod, sp.frac)
_WAVES = (sp.sin, sp.cos, sp.tan, sp.cot, sp.sec, sp.csc, sp.sinc, sp.besselj, sp.bessely)
_KINKED = (sp.Abs, sp.sign, sp.Heaviside)
_SINGULAR = (sp.log, log_abs, sp.besselk)
_DENOMINATORS = {sp.tan: sp.cos, sp.sec: sp.cos, sp.cot: sp.sin, sp.csc: sp.sin}

_Limits = tuple[sp.Tuple, ...]


@dataclass(frozen=True)
class Features:
    """Expressions in the variable, or for places on its axis."""

    breaks: tuple[sp.Expr, ...]
    """Places where the integrand may not be smooth."""
    centres: tuple[sp.Expr, ...]
    """Places where a peak is likely to be, exactly."""
    switches: tuple[sp.Expr, ...]
    """Functions whose zeros are breaks for which there is no formula."""
    bumps: tuple[sp.Expr, ...]
    """Functions with a maximum at each peak or step. They are logarithms, so they slope towards it from afar."""
    has_periodic_jumps: bool
    """Whether a switch at which the integrand jumps has a wave in it."""
    ripples: tuple[sp.Expr, ...]
    """The bumps that have a wave in them, and so may have peaks without end."""
    has_waves: bool
    """Whether there are ripples, or a switch has a wave in it."""
    decay: int
    """2 if each integrand has a factor that falls like a Gaussian or faster, 1 for an exponential, and else 0."""
    is_smooth: bool
    """Whether a summand, between its breaks, is a slowly varying function of a real variable."""


def find_features(integrands: Sequence[sp.Expr], x: sp.Symbol, *, discrete: bool) -> Features:
    kinks: dict[sp.Expr, None] = {}
    poles: dict[sp.Expr, None] = {}
    arguments: dict[sp.Expr, None] = {}
    bumps: dict[sp.Expr, None] = {}
    is_smooth = True
    for node, limits in _parts(integrands, x):
        inner = tuple(limit[0] for limit in limits)
        is_smooth &= not _is_rough(node, x)
        if not discrete and isinstance(node, sp.DiracDelta):
            raise SymgeoError(f"Cannot integrate {node} numerically. Write the integrand with Piecewise instead.")
        kinks.update(dict.fromkeys(edge for g in _kinks(node, discrete) for edge in _silhouette(g, limits)))
        if node.is_Pow and not node.base.has(*inner):
            (arguments if node.exp.is_Integer and node.exp > 0 else poles)[node.base] = None
        elif node.func in _DENOMINATORS and not node.has(*inner):
            poles[_DENOMINATORS[node.func](*node.args)] = None
        elif isinstance(node, _SINGULAR) and not node.args[-1].has(*inner):
            poles[node.args[-1]] = None
        elif node.is_Function and not isinstance(node, sp.Piecewise):
            arguments.update(dict.fromkeys(g for g in node.args if isinstance(g, sp.Expr) and not g.has(*inner)))
        for bump in _bumps(node, x):
            bumps[_profile(bump, inner)] = None
    # The zero of (x - 1)**2 is that of its base, and no change of sign would show it.
    powers = [factor for g in poles for factor in sp.Mul.make_args(g) if factor.is_Pow]
    poles.update(dict.fromkeys(power.base for power in powers if power.base.is_polynomial(x)))
    roots = {g: _roots(g, x, quadratic=g in kinks) for g in (*kinks, *poles, *arguments) if g.has(x)}
    switches = tuple(g for g in (*kinks, *poles) if roots.get(g) == [] and not g.is_nonnegative)
    ripples = tuple(bump for bump in bumps if not discrete and _has_a_wave(bump, x))
    return Features(
        breaks=tuple(dict.fromkeys(root for g in (*kinks, *poles) for root in roots.get(g, ()))),
        centres=tuple(dict.fromkeys(root for g in arguments for root in roots.get(g, ()) if root != 0)),
        switches=switches,
        bumps=tuple(bump for bump in bumps if bump.has(x) and bump not in ripples),
        has_periodic_jumps=not discrete and any(_is_periodic_jump(node, x) for node, _ in _parts(integrands, x)),
        ripples=ripples,
        has_waves=not discrete and any(_has_a_wave(g, x) for g in (*ripples, *switches)),
        decay=min(_decay(integrand, x) for integrand in integrands),
        is_smooth=is_smooth,
    )


def _parts(integrands: Sequence[sp.Expr], x: sp.Symbol) -> Iterator[tuple[sp.Basic, _Limits]]:
    """Each distinct subexpression in ``x``, with the limits of the inner integrals around it, outermost first."""
    seen = set()
    stack: list[tuple[sp.Basic, _Limits]] = [(integrand, ()) for integrand in integrands]
    while stack:
        node, inner = item = stack.pop()
        if item not in seen and node.args and node.has(x):
            seen.add(item)
            yield item
            if isinstance(node, sp.Integral | sp.Sum):
                stack.append((node.function, (*inner, *node.limits[::-1])))
                stack.extend((end, (*inner, *node.limits[::-1])) for limit in node.limits for end in limit[1:])
            else:
                stack.extend((arg, inner) for arg in node.args)


def _is_rough(node: sp.Basic, x: sp.Symbol) -> bool:
    if isinstance(node, sp.Sum):
        return any(limit.has(x) for limit in node.limits)
    return isinstance(node, (*_STAIRS, *_WAVES)) or bool(node.is_Pow and node.exp.has(x) and node.base.is_negative)


def _is_periodic_jump(node: sp.Basic, x: sp.Symbol) -> bool:
    is_jump = node.is_Relational or isinstance(node, sp.sign | sp.Heaviside)
    return isinstance(node, _STAIRS) or (is_jump and _has_a_wave(node, x))


def _has_a_wave(node: sp.Basic, x: sp.Symbol) -> bool:
    return any(wave.has(x) for wave in node.atoms(*_WAVES))


def _decay(integrand: sp.Expr, x: sp.Symbol) -> int:
    if integrand.is_Piecewise:
        return min((_decay(value, x) for value, _ in integrand.args if value != 0), default=0)
    exponents = (f.exp.replace(sp.Abs, lambda u: u) for f in sp.Mul.make_args(integrand) if isinstance(f, sp.exp))
    slopes = [exponent.diff(x) for exponent in exponents if exponent.has(x) and exponent.is_polynomial(x)]
    return max((2 if slope.has(x) else 1 for slope in slopes), default=0)


def _kinks(node: sp.Basic, discrete: bool) -> list[sp.Expr]:
    if isinstance(node, _STAIRS) and not discrete:
        return [sp.sin(sp.pi * node.args[0] / (node.args[1] if isinstance(node, sp.Mod) else 1))]
    if isinstance(node, _KINKED):
        return [node.args[0]]
    if node.is_Relational or isinstance(node, sp.Max | sp.Min | sp.KroneckerDelta):
        return [a - b for position, a in enumerate(node.args) for b in node.args[:position]]
    return []


def _silhouette(g: sp.Expr, limits: _Limits) -> list[sp.Expr]:
    """Functions free of the inner variables that vanish where a kink ``g = 0`` turns back or meets an inner limit."""
    edges = [g]
    for y, *ends in reversed(limits):
        places = [end for end in ends if not end.is_infinite]
        edges = [
            edge.xreplace({y: place})
            for edge in edges
            for place in ([*places, *_roots(edge.diff(y), y, quadratic=False)] if edge.has(y) else [y])
        ]
    return [edge for edge in edges if not edge.has(sp.zoo, sp.nan, sp.I)]


def _bumps(node: sp.Basic, x: sp.Symbol) -> Iterator[sp.Expr]:
    if node.is_Mul:
        steep = [factor for factor in node.args if factor.has(x) and _is_steep(factor)]
        if len(steep) > 1:
            yield log_abs(sp.Mul(*steep))
    elif node.is_Pow:
        if node.base.has(x) and not (node.exp.is_Integer and node.exp > 0):
            yield -log_abs(node.base)
        if not node.exp.is_Number:
            yield -log_abs(1 + (1 + node.exp**2) * log_abs(node.base) ** 2)
    elif node.is_Function and not isinstance(node, (sp.Piecewise, *_KINKED, *_SINGULAR, *_WAVES, *_STAIRS)):
        argument = node.args[-1]
        if isinstance(node, sp.exp):
            yield argument
        if isinstance(argument, sp.Expr):
            # A function does what it does where its argument is of order 1.
            yield -log_abs(1 + argument**2)


def _is_steep(factor: sp.Expr) -> bool:
    """Whether a factor can pull the peak of a product far from where the other factors have theirs."""
    base, exponent = factor.as_base_exp()
    if base.is_Function:
        return not isinstance(base, (sp.log, sp.polygamma, sp.Piecewise, *_WAVES, *_KINKED))
    return not exponent.is_Number or bool(abs(exponent) > 8) or (exponent < 0 and base.has(sp.exp))


def _profile(bump: sp.Expr, inner: tuple[sp.Symbol, ...]) -> sp.Expr:
    """A bump along the ridge of its inner variables, where a quadratic gives that ridge; else 0, which is no bump."""
    for y in reversed(inner):
        if bump.has(y):
            ridge = next(_vertices(bump, y), None)
            if ridge is not None:
                bump = bump.xreplace({y: ridge})
            else:
                bump = sp.Add(*[term for term in sp.Add.make_args(bump) if not term.has(y)])
    return sp.S.Zero if bump.has(sp.Integral, sp.Sum) else bump


def _vertices(expression: sp.Expr, y: sp.Symbol) -> Iterator[sp.Expr]:
    for node in sp.preorder_traversal(expression):
        if isinstance(node, sp.Expr) and node.has(y) and node.is_polynomial(y):
            yield from _roots(node.diff(y), y, quadratic=False)


def _roots(g: sp.Expr, x: sp.Symbol, *, quadratic: bool) -> list[sp.Expr]:
    if not g.has(x) or g.has(sp.Integral, sp.Sum) or not g.is_polynomial(x):
        return []
    slope, origin = g.diff(x), {x: sp.S.Zero}
    if not slope.has(x):
        return [-g.xreplace(origin) / slope] if slope != 0 else []
    if not quadratic or (bend := slope.diff(x)).has(x):
        return []
    vertex = -slope.xreplace(origin) / bend
    reach = sp.sqrt(sp.expand(-2 * g.xreplace({x: vertex}) / bend))
    return [] if reach.has(sp.I) else [vertex - reach, vertex + reach]


def shifted(expression: sp.Basic, x: sp.Symbol, anchor: sp.Expr) -> sp.Basic:
    """The expression with ``x`` measured from ``anchor``, and with what cancels there cancelled exactly."""
    done: dict[sp.Basic, sp.Basic] = {x: anchor + x}

    def shift(node: sp.Basic) -> sp.Basic:
        if node not in done:
            result = node.func(*map(shift, node.args)) if node.has(x) else node
            if node.has(x) and _is_short_polynomial(node, x):
                expanded = sp.expand(result)
                if expanded.xreplace({x: sp.S.Zero}) in (0, 1):
                    result = expanded
            done[node] = result
        return done[node]

    return shift(expression)


def _is_short_polynomial(node: sp.Basic, x: sp.Symbol) -> bool:
    if not (node.is_Add or node.is_Mul) or node.has(sp.Function, sp.Integral, sp.Sum) or not node.is_polynomial(x):
        return False
    return sp.count_ops(node) <= 12 and all(power.exp.is_Integer and power.exp <= 4 for power in node.atoms(sp.Pow))
