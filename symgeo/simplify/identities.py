"""Identities among the special functions of one expression: recurrences, and sums of squares."""

from collections.abc import Callable, Iterator

import sympy as sp

from symgeo.simplify.domain import Domain

_Formulas = dict[sp.Expr, sp.Expr]
Relations = dict[sp.Expr, tuple[int, sp.Expr]]

_MAX_SHIFT = 60


class Opaque(sp.Expr):
    """A function value whose arguments are already in normal form."""

    is_commutative = True


def identities(functions: list[sp.Expr], domain: Domain) -> tuple[_Formulas, Relations]:
    """Return formulas for the functions that follow from others, and for powers of the functions that remain."""
    formulas: _Formulas = {}
    for kind, recurrence in _RECURRENCES.items():
        ladders: dict[tuple[sp.Expr, ...], dict[sp.Expr, sp.Expr]] = {}
        for function in (f for f in functions if f.func is kind):
            index = 1 if kind is sp.polygamma else 0
            shift, core = function.args[index].as_coeff_Add(rational=True)
            if abs(shift) <= _MAX_SHIFT:
                key = (core + shift % 1, *function.args[:index], *function.args[index + 1 :])
                ladders.setdefault(key, {})[shift // 1] = function
        for key, rungs in ladders.items():
            formulas.update((Opaque(f), value) for f, value in recurrence(key, rungs, domain) if value != Opaque(f))
    present = set(functions)
    formulas.update(
        {Opaque(f): 1 - Opaque(sp.erf(*f.args)) for f in functions if f.func is sp.erfc and sp.erf(*f.args) in present}
    )
    for function in (f for f in functions if f.func is sp.Abs and sp.sign(*f.args) in present):
        formulas[Opaque(function)] = function.args[0] * Opaque(sp.sign(*function.args))
    return formulas, dict(_squares(present, domain))


def _gamma(key: tuple[sp.Expr, ...], rungs: _Formulas, domain: Domain) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    lowest = min(rungs)
    for shift, function in rungs.items():
        yield function, sp.Mul(Opaque(rungs[lowest]), *(key[0] + step for step in range(lowest, shift)))


def _polygamma(key: tuple[sp.Expr, ...], rungs: _Formulas, domain: Domain) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    start, order = key
    if not (order.is_Integer and order >= 0):
        return
    anchor = 0 if domain.sign(start) == 1 else max(rungs)
    value = sp.polygamma(order, start + anchor)
    value = Opaque(value) if value.func is sp.polygamma else value
    for shift, function in rungs.items():
        steps = sp.Add(*((start + step) ** (-order - 1) for step in range(min(anchor, shift), max(anchor, shift))))
        yield function, value + (1 if shift > anchor else -1) * (-1) ** order * sp.factorial(order) * steps


def _bessel(key: tuple[sp.Expr, ...], rungs: _Formulas, domain: Domain) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    start, z = key
    kind = next(iter(rungs.values())).func
    side = 1 if kind is sp.besselk else -1
    if start != sp.S.Half:
        if len(rungs) == 1:
            return
        values = {step: Opaque(kind(start + step, z)) for step in (0, 1)}
    elif kind is sp.besselk:
        values = dict.fromkeys((-1, 0), sp.sqrt(sp.pi / (2 * z)) * sp.exp(-z))
    else:
        values = {-1: sp.sqrt(2 / (sp.pi * z)) * sp.cosh(z), 0: sp.sqrt(2 / (sp.pi * z)) * sp.sinh(z)}
    if max(map(abs, rungs)) > 20:
        return
    for step in range(max(values), max(rungs)):
        values[step + 1] = values[step - 1] + side * 2 * (start + step) / z * values[step]
    for step in range(min(values), min(rungs), -1):
        values[step - 1] = values[step + 1] - side * 2 * (start + step) / z * values[step]
    yield from ((function, values[shift]) for shift, function in rungs.items())


def _squares(present: set[sp.Expr], domain: Domain) -> Iterator[tuple[sp.Expr, tuple[int, sp.Expr]]]:
    for function in present:
        argument = function.args[0]
        if function.func is sp.cos and sp.sin(argument) in present:
            yield Opaque(function), (2, 1 - Opaque(sp.sin(argument)) ** 2)
        elif function.func is sp.cosh and sp.sinh(argument) in present:
            yield Opaque(function), (2, 1 + Opaque(sp.sinh(argument)) ** 2)
        elif function.func is sp.sign and domain.is_nonzero(argument):
            yield Opaque(function), (2, sp.S.One)
        elif function.func is sp.Abs:
            yield Opaque(function), (2, argument**2)


_RECURRENCES: dict[type, Callable[..., Iterator[tuple[sp.Expr, sp.Expr]]]] = {
    sp.gamma: _gamma,
    sp.polygamma: _polygamma,
    sp.besseli: _bessel,
    sp.besselk: _bessel,
}
