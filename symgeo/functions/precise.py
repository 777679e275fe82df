"""The operations that mpmath lacks, or defines otherwise at the edges of their domains. ``mp`` is a context."""

from typing import Any

# Beyond 2**80 an exponent is slow to apply, and its result is zero or infinite for every purpose.
_MAX_EXPONENT_BITS = 80
# mpmath steps from a negative argument to the positive ones, one by one.
_MAX_SHIFT = 10_000


def div(mp: Any, a: Any, b: Any) -> Any:
    return a / b if b else a * mp.inf


def exp(mp: Any, z: Any) -> Any:
    if mp.mag(z) > _MAX_EXPONENT_BITS:
        return mp.inf if z > 0 else mp.zero
    return mp.exp(z)


def expm1(mp: Any, z: Any) -> Any:
    return exp(mp, z) - 1 if abs(z) > 1 else mp.expm1(z)


def exp_remainder(mp: Any, z: Any) -> Any:
    return exp(mp, z) - 1 - z if abs(z) > 1 else z * z / 2 * mp.hyp1f1(1, 3, z)


def power(mp: Any, base: Any, exponent: Any) -> Any:
    if not base and exponent < 0:
        return mp.inf
    if mp.mag(exponent) > _MAX_EXPONENT_BITS and base > 0:
        return exp(mp, exponent * mp.ln(base))
    return base**exponent


def power_sign(mp: Any, base: Any, exponent: Any) -> Any:
    return (-mp.one) ** exponent if base < 0 else mp.one


def cosh(mp: Any, z: Any) -> Any:
    return (exp(mp, z) + exp(mp, -z)) / 2


def sinh(mp: Any, z: Any) -> Any:
    return (expm1(mp, z) - expm1(mp, -z)) / 2


def tanh(mp: Any, z: Any) -> Any:
    return mp.sign(z) if abs(z) > mp.prec else mp.tanh(z)


def gamma_sign(mp: Any, z: Any) -> Any:
    return -1 if z < 0 and not mp.isint(z) and mp.floor(z) % 2 else 1


def log_gamma_size(mp: Any, z: Any) -> Any:
    return mp.inf if mp.isnpint(z) else mp.loggamma(z).real


def loggamma(mp: Any, z: Any) -> Any:
    return log_gamma_size(mp, z) if z >= 0 else mp.nan


def polygamma(mp: Any, order: Any, z: Any) -> Any:
    return mp.psi(int(order), z) if mp.isint(order) and (z > -_MAX_SHIFT or not order) else mp.nan


def zeta(mp: Any, order: Any, s: Any, a: Any) -> Any:
    if a < -_MAX_SHIFT:
        return mp.nan
    # mpmath bounds the absolute error, and the value is about a**-s.
    extra = int(min(s * mp.mag(a + int(order)), 20_000)) if s > 0 and a > 0 else 0
    with mp.extraprec(max(0, extra)):
        return mp.zeta(s, a, int(order))


def erfc(mp: Any, z: Any) -> Any:
    return erfc_scaled(mp, z) * exp(mp, -z * z) if z > 0 else erfc_scaled(mp, z)


def erfc_scaled(mp: Any, z: Any) -> Any:
    """``erfc(z)``, times ``exp(z**2)`` where ``z > 0``."""
    if z <= 0:
        return 2 if z < -mp.prec else mp.erfc(z)
    if mp.mag(z) > min(mp.prec, _MAX_EXPONENT_BITS // 2):
        return mp.hyp2f0(1, 0.5, -1 / (z * z)) / (z * mp.sqrt(mp.pi))
    return mp.erfc(z) * mp.exp(mp.fmul(z, z, exact=True))


def besseli_scaled(mp: Any, order: Any, z: Any) -> Any:
    if z > 2**60:
        return mp.hyp2f0(0.5 + order, 0.5 - order, 1 / (2 * z)) / mp.sqrt(2 * mp.pi * z)
    return besseli(mp, order, z) * mp.exp(-abs(z))


def besseli(mp: Any, order: Any, z: Any) -> Any:
    return mp.besseli(abs(order) if mp.isint(order) else order, z)


def besselk_scaled(mp: Any, order: Any, z: Any) -> Any:
    if z > 2**60:
        return mp.hyp2f0(0.5 + order, 0.5 - order, -1 / (2 * z)) * mp.sqrt(mp.pi / (2 * z))
    return mp.besselk(order, z) * mp.exp(z)


def log_besseli_scaled(mp: Any, order: Any, z: Any) -> Any:
    return mp.ln(abs(besseli_scaled(mp, order, abs(z))))


def log_besselk_scaled(mp: Any, order: Any, z: Any) -> Any:
    return mp.ln(besselk_scaled(mp, order, z))


def besseli_sign(mp: Any, order: Any, z: Any) -> Any:
    return power_sign(mp, z, order) if z < 0 or order >= 0 else mp.sign(besseli_scaled(mp, order, z)) or mp.one


def beta_lower(mp: Any, a: Any, b: Any, x: Any) -> Any:
    return mp.betainc(a, b, 0, x)


def beta_upper(mp: Any, a: Any, b: Any, x: Any) -> Any:
    return mp.betainc(b, a, 0, mp.fsub(1, x, exact=True))


def log_gamma_lower(mp: Any, a: Any, z: Any) -> Any:
    return mp.ln(mp.gammainc(a, 0, z)) - log_gamma_size(mp, a)


def log_gamma_upper(mp: Any, a: Any, z: Any) -> Any:
    return mp.ln(mp.gammainc(a, z)) - log_gamma_size(mp, a)


def log_beta_lower(mp: Any, a: Any, b: Any, x: Any) -> Any:
    return mp.ln(beta_lower(mp, a, b, x) / abs(mp.beta(a, b)))


def log_beta_upper(mp: Any, a: Any, b: Any, x: Any) -> Any:
    return mp.ln(beta_upper(mp, a, b, x) / abs(mp.beta(a, b)))


def hyper(mp: Any, *args: Any) -> Any:
    return mp.hyper(*unflattened(args[:-1]), args[-1])


def meijerg(mp: Any, *args: Any) -> Any:
    groups = unflattened(args[:-1])
    return mp.meijerg(groups[:2], groups[2:], args[-1])


def unflattened(flat: tuple[Any, ...]) -> list[list[Any]]:
    """Lists from their items in a row, each list after its length."""
    groups = []
    while flat:
        end = 1 + int(float(flat[0]))
        groups.append(list(flat[1:end]))
        flat = flat[end:]
    return groups
