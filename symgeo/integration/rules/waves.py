"""Sines and cosines of lines, against a kernel whose Fourier transform is known.

These are t**n * exp(c*t) on any interval, a gamma kernel or a Gaussian on the half line, and on the whole line a
Gaussian or a whole power of Cauchy's kernel. Negative powers give sine integrals, and half-odd ones Fresnel's.
"""

from collections.abc import Callable

import sympy as sp

from symgeo.integration.conditions import as_relation
from symgeo.integration.terms import Moment, Term, completed_square, is_count, linear_parts
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.canonical import cancel

_MAX_WAVES = 12

Wave = tuple[sp.Expr, sp.Expr]
"""The frequency w and the phase p of ``cos(w*t + p)``."""
Complex = tuple[sp.Expr, sp.Expr]
"""The real and imaginary parts of a number."""


def integrate(term: Term) -> Moment | None:
    t, factors = term.t, [*term.bases(sp.cos), *term.bases(sp.sin)]
    counts = {factor: dict(term.powers)[factor] for factor in factors}
    if not factors or not all(map(is_count, counts.values())) or (spectrum := _spectrum(counts, term)) is None:
        return None
    kernel = term._replace(powers=term.powers - frozenset(counts.items()))
    if (exponents := kernel.exponents(t, sp.exp(t), sp.exp(t**2))) is None:
        return _against_cauchy(spectrum, kernel)
    n, rate, bend = exponents[0], exponents[1], -exponents[2]
    if n == -1 and term.lo == 0 and any(f.func is sp.sin and f.args[0].xreplace({t: 0}) == 0 for f in factors):
        return _over_t(spectrum, -rate, bend, term.hi)
    if is_count(-n - 1) and -n <= _MAX_WAVES and rate == bend == 0 and term.region.strict_sign(term.lo) == 1:
        is_absolute = n < -1 or not term.hi.is_infinite
        return _weighted(spectrum, lambda wave: _sine_integral(n, wave, term), ()) if is_absolute else None
    if is_count(n + sp.S.Half) and (term.lo, rate, bend) == (0, 0, 0) and not term.hi.is_infinite:
        return _weighted(spectrum, lambda wave: _fresnel(n, wave, term.hi), ())
    if not is_count(n):
        if (term.lo, term.hi, bend) != (0, sp.oo, 0) or rate == 0 or term.region.sign(n + 1) in (0, -1):
            return None
        return _weighted(spectrum, lambda wave: _gamma(n + 1, -rate, wave), (n + 1, -rate))
    if bend != 0:
        is_half = (term.lo, term.hi, rate) == (0, sp.oo, 0)
        if not is_half and (term.lo, term.hi) != (-sp.oo, sp.oo):
            return None
        return _weighted(spectrum, lambda wave: _gaussian(n, bend, rate, wave, is_half), (bend,))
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


def _times(a: Complex, b: Complex) -> Complex:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def _turned(z: Complex, angle: sp.Expr) -> sp.Expr:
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


def _gamma(shape: sp.Expr, rate: sp.Expr, wave: Wave) -> sp.Expr:
    frequency, phase = wave
    size = sp.gamma(shape) / (rate**2 + frequency**2) ** (shape / 2)
    return size * sp.cos(shape * sp.atan(frequency / rate) + phase)


def _over_t(spectrum: dict[Wave, sp.Expr], rate: sp.Expr, bend: sp.Expr, end: sp.Expr) -> Moment | None:
    """Waves that vanish at 0 are a sum of cos(w*t) - 1 and sin(w*t), each of which may be divided by t."""
    if not end.is_infinite and rate == bend == 0:

        def parts(w: sp.Expr) -> Complex:
            return sp.Ci(abs(w) * end) - sp.log(abs(w) * end) - sp.EulerGamma if w != 0 else w, sp.Si(w * end)

        return _weighted(spectrum, lambda wave: _turned(parts(wave[0]), wave[1]), ())
    if end.is_infinite and rate != 0 and bend == 0:
        return _weighted(
            spectrum, lambda w: _turned((-sp.log(1 + (w[0] / rate) ** 2) / 2, sp.atan(w[0] / rate)), w[1]), (rate,)
        )
    if end.is_infinite and rate == 0 and bend != 0 and all(sp.cos(phase) == 0 for _, phase in spectrum):
        return _weighted(spectrum, lambda w: -sp.sin(w[1]) * sp.pi / 2 * sp.erf(w[0] / (2 * sp.sqrt(bend))), (bend,))
    return None


def _sine_integral(n: sp.Expr, wave: Wave, term: Term) -> sp.Expr:
    """Integrate between positive ends, by parts until the power is -1."""
    frequency, phase = wave
    ends = [(side, end) for side, end in ((-1, term.lo), (1, term.hi)) if not end.is_infinite]
    if n < -1:
        boundary = sp.Add(*(side * end ** (n + 1) * sp.cos(frequency * end + phase) for side, end in ends))
        rest = frequency * _sine_integral(n + 1, (frequency, phase - sp.pi / 2), term) if frequency != 0 else 0
        return (boundary + rest) / (n + 1)
    if frequency == 0:
        return sp.cos(phase) * sp.log(term.hi / term.lo)
    cosine = sp.Add(*(side * sp.Ci(abs(frequency) * end) for side, end in ends))
    sine = sp.Add(*(side * sp.Si(frequency * end) for side, end in ends))
    return _turned((cosine, sine + (sp.pi / 2 * frequency / abs(frequency) if term.hi.is_infinite else 0)), phase)


def _fresnel(n: sp.Expr, wave: Wave, end: sp.Expr) -> sp.Expr:
    """Integrate from 0, by parts until the power is -1/2."""
    frequency, phase = wave
    if frequency == 0:
        return sp.cos(phase) * end ** (n + 1) / (n + 1)
    if n > 0:
        rest = _fresnel(n - 1, (frequency, phase - sp.pi / 2), end)
        return (end**n * sp.sin(frequency * end + phase) - n * rest) / frequency
    z = sp.sqrt(2 * abs(frequency) * end / sp.pi)
    return 2 * sp.sqrt(end) / z * _turned((sp.fresnelc(z), frequency / abs(frequency) * sp.fresnels(z)), phase)


def _against_cauchy(spectrum: dict[Wave, sp.Expr], kernel: Term) -> Moment | None:
    """Integrate against a power of a*((t - m)**2 + v). A derivative in v raises the power."""
    if (kernel.lo, kernel.hi) != (-sp.oo, sp.oo) or len(kernel.powers) != 1:
        return None
    ((base, power),) = kernel.powers
    if (
        not is_count(-power)
        or -power > _MAX_WAVES
        or (square := completed_square(base, kernel.t, kernel.region)) is None
    ):
        return None
    (lead, centre, spread), v = square, sp.Dummy(positive=True)

    def integral(wave: Wave) -> sp.Expr:
        value = sp.pi / sp.sqrt(v) * sp.exp(-sp.Abs(wave[0]) * sp.sqrt(v))
        for k in range(1, -power):
            value = -differentiate(value, v) / k
        return value.xreplace({v: spread}) * lead**power * sp.cos(sp.expand(wave[0] * centre + wave[1]))

    return _weighted(spectrum, integral, (lead, spread))


def _gaussian(n: int, bend: sp.Expr, rate: sp.Expr, wave: Wave, is_half: bool) -> sp.Expr:
    """Take the moments of a normal law whose mean is complex. On the half line the rate is 0."""
    frequency, phase = wave
    mean = rate / (2 * bend), frequency / (2 * bend)
    mass = sp.sqrt(sp.pi) / sp.sqrt(bend) * sp.exp((rate**2 - frequency**2) / (4 * bend))
    share = (sp.S.Half, sp.erfi(frequency / (2 * sp.sqrt(bend))) / 2) if is_half else (sp.S.One, sp.S.Zero)
    moments: list[Complex] = [(sp.S.Zero, sp.S.Zero), share]
    for k in range(n):
        real, imaginary = _times(mean, moments[-1])
        real += 1 / (2 * bend * mass) if is_half and k == 0 else 0  # the boundary term at 0
        moments.append((real + k * moments[-2][0] / (2 * bend), imaginary + k * moments[-2][1] / (2 * bend)))
    return mass * _turned(moments[-1], phase + frequency * mean[0])
