"""Sines and cosines of lines, against t**n * exp(c*t) on any interval or a Gaussian on the whole line."""

from collections.abc import Callable

import sympy as sp

from symgeo.integration.conditions import as_relation
from symgeo.integration.terms import Moment, Term, is_count, linear_parts
from symgeo.simplify.canonical import cancel

_MAX_WAVES = 12

Wave = tuple[sp.Expr, sp.Expr]
"""The frequency w and the phase p of ``cos(w*t + p)``."""
Pair = tuple[sp.Expr, sp.Expr]
"""The real and imaginary parts of a number."""


def integrate(term: Term) -> Moment | None:
    t, factors = term.t, [*term.bases(sp.cos), *term.bases(sp.sin)]
    exponents = term.exponents(t, sp.exp(t), sp.exp(t**2), *factors)
    if not factors or exponents is None or not all(map(is_count, [exponents[0], *exponents[3:]])):
        return None
    spectrum = _spectrum(dict(zip(factors, exponents[3:], strict=True)), term)
    n, rate, bend = int(exponents[0]), exponents[1], -exponents[2]
    if spectrum is None or (bend != 0 and (term.lo, term.hi) != (-sp.oo, sp.oo)):
        return None
    if bend != 0:
        return _weighted(spectrum, lambda wave: _gaussian(n, bend, rate, wave), (bend,))
    decays = tuple(-side * rate for side, end in ((-1, term.lo), (1, term.hi)) if end.is_infinite)
    if rate == 0 and decays:
        return None
    return _weighted(spectrum, lambda wave: _damped(n, rate, wave, term), decays)


def _weighted(
    spectrum: dict[Wave, sp.Expr], integral: Callable[[Wave], sp.Expr], conditions: tuple[sp.Expr, ...]
) -> Moment:
    return Moment(sp.Add(*(weight * integral(wave) for wave, weight in spectrum.items())), conditions, ("waves",))


def _spectrum(powers: dict[sp.Expr, sp.Expr], term: Term) -> dict[Wave, sp.Expr] | None:
    """Write the product as a sum of cosines, and return their weights."""
    if sum(powers.values()) > _MAX_WAVES:
        return None
    spectrum = {(sp.S.Zero, sp.S.Zero): sp.S.One}
    for factor, count in powers.items():
        if (line := linear_parts(factor.args[0], term.t, term.region)) is None:
            return None
        slope, shift = line[0], line[1] - (sp.pi / 2 if isinstance(factor, sp.sin) else 0)
        for _ in range(count):
            earlier, spectrum = spectrum, {}
            for (frequency, phase), weight in earlier.items():
                for side in (1, -1):
                    wave = cancel(frequency + side * slope, term.region), phase + side * shift
                    spectrum[wave] = spectrum.get(wave, 0) + weight / 2
    return spectrum


def _times(a: Pair, b: Pair) -> Pair:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def _turned(z: Pair, angle: sp.Expr) -> sp.Expr:
    """The real part of ``z * exp(i*angle)``."""
    angle = sp.expand(angle)
    return z[0] * sp.cos(angle) - z[1] * sp.sin(angle)


def _damped(n: int, rate: sp.Expr, wave: Wave, term: Term) -> sp.Expr:
    """Integrate t**n * exp(z*t), for z = rate + i*frequency."""
    frequency, phase = wave
    if rate == frequency == 0:
        return sp.cos(phase) * (term.hi ** (n + 1) - term.lo ** (n + 1)) / (n + 1)
    if any(symbol.is_integer for symbol in frequency.free_symbols) and not term.region.is_nonzero(frequency):
        # With sin(pi*k) = 0 no 0/0 would be left to show the exception.
        resonant, other = _damped(n, rate, (sp.S.Zero, phase), term), _by_parts(n, rate, wave, term)
        varying = frequency.as_independent(*frequency.free_symbols, as_Add=False)[1]
        return sp.Piecewise((resonant, sp.Eq(*as_relation(varying).args)), (other, True))
    return _by_parts(n, rate, wave, term)


def _by_parts(n: int, rate: sp.Expr, wave: Wave, term: Term) -> sp.Expr:
    frequency, phase = wave
    inverse = rate / (rate**2 + frequency**2), -frequency / (rate**2 + frequency**2)
    ends = [(side, end) for side, end in ((-1, term.lo), (1, term.hi)) if not end.is_infinite]
    parts, power = [], inverse
    for k in range(n + 1):
        weight = (-1) ** k * sp.ff(n, k)
        parts += [s * weight * e ** (n - k) * sp.exp(rate * e) * _turned(power, frequency * e + phase) for s, e in ends]
        power = _times(power, inverse)
    return sp.Add(*parts)


def _gaussian(n: int, bend: sp.Expr, rate: sp.Expr, wave: Wave) -> sp.Expr:
    """Take the moments of a normal law whose mean is complex."""
    frequency, phase = wave
    mean = rate / (2 * bend), frequency / (2 * bend)
    moments: list[Pair] = [(sp.S.Zero, sp.S.Zero), (sp.S.One, sp.S.Zero)]
    for k in range(n):
        real, imaginary = _times(mean, moments[-1])
        moments.append((real + k * moments[-2][0] / (2 * bend), imaginary + k * moments[-2][1] / (2 * bend)))
    mass = sp.sqrt(sp.pi) / sp.sqrt(bend) * sp.exp((rate**2 - frequency**2) / (4 * bend))
    return mass * _turned(moments[-1], phase + frequency * mean[0])
