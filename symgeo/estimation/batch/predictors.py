"""Find the part of a regression that holds its covariates, and guess the sizes of the parameters in it."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from symgeo.compiling.sums import SumKernel
from symgeo.estimation.batch.periods import LIKELY_FREQUENCIES, Signal, peak_frequencies
from symgeo.estimation.likelihood.terms import Likelihood
from symgeo.simplify.calculus import differentiate

_FACTORS = np.array([0.03, 0.1, 0.3, 0.5, 1, 2, 3, 5, 10, 30, 100])
_UNITS = np.concatenate([[0.0], _FACTORS[:-1], -_FACTORS[:-1]])
_BEYOND = np.array([0.02, 0.1, 0.5, 2.0, 8.0])  # distances outside the data, in their range
_QUANTILES = 40


class Predictor(NamedTuple):
    """A function of covariates and parameters. If ``is_location``, the term sees it as ``response - formula``."""

    response: sp.Expr
    formula: sp.Expr
    is_location: bool


@lru_cache(maxsize=32)
def locations_in(likelihood: Likelihood) -> dict[Predictor, sp.Expr]:
    """Return each function of the parameters that is subtracted from a response, with the sum that holds the two."""
    observed, locations = set(likelihood.columns) - set(likelihood.covariates), {}
    for node in nodes_of(likelihood.term):
        if node.is_Add and node is not likelihood.term and node.free_symbols & observed:
            rest, response = node.as_independent(*observed, as_Add=True)
            if not response.has(*likelihood.params) and rest.has(*likelihood.params):
                factor, response = response.as_coeff_Mul()
                locations[Predictor(response, -rest / factor, True)] = node
    return locations


@lru_cache(maxsize=32)
def predictor_of(likelihood: Likelihood) -> Predictor | None:
    """Return a regression's location if there is just one. Else return the smallest part with the most parameters."""
    params, covariates = set(likelihood.params), set(likelihood.covariates)
    observed = set(likelihood.columns) - covariates
    if not covariates:
        return None
    if locations := [location for location in locations_in(likelihood) if location.formula.has(*covariates)]:
        return locations[0] if len(locations) == 1 else None
    nodes = [node for node in nodes_of(likelihood.term) if not node.free_symbols & observed]
    inner = [node for node in nodes if node.free_symbols & covariates and node.free_symbols & params]
    if not inner or len(observed) > 1:
        return None
    formula = min(inner, key=lambda node: (-len(node.free_symbols & params), len(nodes_of(node))))
    return Predictor(likelihood.columns[0], formula, False)


@lru_cache(maxsize=32)
def has_normal_noise(likelihood: Likelihood) -> bool:
    """Tell whether the term is a parabola in the residual of a location."""
    predictor = predictor_of(likelihood)
    if predictor is None or not predictor.is_location:
        return False
    residual, error = predictor.response - predictor.formula, sp.Dummy(real=True)
    term = likelihood.term.xreplace({residual: error, -residual: -error})
    bend = differentiate(differentiate(term, error), error)
    return bend != 0 and not bend.has(error)


def nodes_of(expr: sp.Basic) -> list[sp.Expr]:
    """Return the distinct parts of an expression, with the difference of its two sides for each comparison."""
    seen: dict[sp.Basic, None] = {}

    def visit(node: sp.Basic) -> None:
        node = node.lhs - node.rhs if isinstance(node, Relational) else node
        if node not in seen:
            seen[node] = None
            for argument in node.args:
                visit(argument)

    visit(expr)
    return [node for node in seen if isinstance(node, sp.Expr)]


class _Role(NamedTuple):
    """A parameter enters as ``coefficient * parameter**power``, which is added to or multiplies ``partner``."""

    kind: str
    coefficient: float
    power: float
    partner: SumKernel
    signal: Signal


@lru_cache(maxsize=32)
def _roles(likelihood: Likelihood) -> list[list[_Role]]:
    def roles(symbol: sp.Symbol) -> Iterator[_Role]:
        for wave in waves:
            for column in likelihood.columns:
                if (rate := differentiate(wave, column)).has(symbol) and not rate.has(*likelihood.columns):
                    yield from role("frequency", rate, symbol, column)
        for node in nodes:
            if (node.is_Add or node.is_Mul) and symbol in node.free_symbols:
                own, partner = node.as_independent(*likelihood.columns, as_Add=node.is_Add)
                if own.has(symbol) and not (node.is_Add and partner.has(*likelihood.params)):
                    yield from role("offset" if node.is_Add else "factor", own, symbol, partner)

    def role(kind: str, own: sp.Expr, symbol: sp.Symbol, partner: sp.Expr) -> Iterator[_Role]:
        own = own.xreplace({other: 1 for other in likelihood.params if other != symbol and not own.is_Add})
        coefficient, power = own.as_coeff_exponent(symbol)
        if coefficient.is_number and coefficient.is_real and coefficient != 0 and power.is_number and power != 0:
            signal: Signal = "density" if partner in observed else "mean" if has_normal_noise(likelihood) else "law"
            yield _Role(kind, float(coefficient), float(power), likelihood.kernel([partner]), signal)

    predictor = predictor_of(likelihood)
    source = predictor.formula if predictor is not None and predictor.is_location else likelihood.term
    observed = set(likelihood.columns) - set(likelihood.covariates)
    nodes = [n for n in nodes_of(source) if n.has(*likelihood.covariates) and not n.free_symbols & observed]
    waves = [node.args[0] for node in nodes_of(source) if isinstance(node, sp.sin | sp.cos)]
    return [list(roles(symbol)) for symbol in likelihood.params]


def unwound(likelihood: Likelihood, points: np.ndarray, centres: np.ndarray | float = 0.0) -> np.ndarray:
    """Bring each phase that has strayed by a whole turn from its centre back to within half a turn."""
    turns, offsets = _turns(likelihood), points - centres
    strayed = np.abs(offsets) > turns
    return np.where(strayed, points - turns * np.round(offsets / turns), points) if strayed.any() else points


@lru_cache(maxsize=32)
def _turns(likelihood: Likelihood) -> np.ndarray:
    """Return the period of the likelihood in each parameter that is a phase, and inf for the others."""
    waves, turns = likelihood.term.atoms(sp.sin, sp.cos), np.full(len(likelihood.params), np.inf)
    rest = sp.Tuple(likelihood.term.xreplace(dict.fromkeys(waves, sp.Dummy())), *likelihood.walls) if waves else None
    for index, symbol in enumerate(likelihood.params):
        if rest is not None and not rest.has(symbol) and not likelihood.coordinates.bounded[index]:
            rates = {abs(differentiate(wave.args[0], symbol)) for wave in waves} - {0}
            if len(rates) == 1 and (rate := rates.pop()).is_number:
                turns[index] = 2 * math.pi / float(rate)
    return turns


@lru_cache(maxsize=64)
def parameters_with_role(likelihood: Likelihood, kind: str) -> list[int]:
    """Return the positions of the parameters that are a "frequency", or an "offset" inside a nonlinear function."""
    predictor = predictor_of(likelihood)
    source = likelihood.term if predictor is None else predictor.formula
    found = [index for index, roles in enumerate(_roles(likelihood)) if any(role.kind == kind for role in roles)]
    return [i for i in found if differentiate(source, likelihood.params[i]).has(likelihood.params[i])]


def likely_values(likelihood: Likelihood, index: int, data: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Return values that suit a parameter's place in the formula. For a frequency, the likeliest come first."""
    roles, axis = _roles(likelihood)[index], likelihood.coordinates.axes[index]
    roles = [role for role in roles if role.kind == "frequency"][:1] or roles
    found = []
    for role in roles:
        targets = _targets(role, data, response, len(likelihood.params)) / role.coefficient
        values = np.sign(targets) * np.abs(targets) ** (1 / role.power)
        values = np.abs(values) if role.kind == "frequency" or role.power % 2 == 0 else values
        values = values[(axis.lo < values) & (values < axis.hi)]
        found.append(values[:LIKELY_FREQUENCIES] if role.kind == "frequency" else values)
    if not roles or roles[0].kind != "frequency" or not len(found[0]):
        found.append(_UNITS[(axis.lo < _UNITS) & (axis.hi > _UNITS)])
    values = np.concatenate(found)
    return values if len(values) else np.array([axis.shift(axis.origin, step) for step in (-3, -1, 0, 1, 3)])


def _targets(role: _Role, data: np.ndarray, response: np.ndarray, dimension: int) -> np.ndarray:
    def partner(columns: np.ndarray, value: float) -> np.ndarray:
        values = role.partner.terms(list(columns), [value] * dimension)[:, 0]
        return values[np.isfinite(values)]

    if role.kind == "frequency":
        return peak_frequencies(partner(data, 0.0), response, role.signal)
    peaks, data = data[:, [response.argmin(), response.argmax()]], data[:, :: 1 + data.shape[1] // 1024]
    if role.kind == "offset":
        if not len(values := partner(data, 0.0)):
            return values
        outside = np.ptp(values) * _BEYOND
        inside = np.quantile(values, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
        return -np.concatenate([inside, values.min() - outside, values.max() + outside, partner(peaks, 0.0)])
    # The partner may be of the size of the covariates, or of their spread if another parameter shifts them.
    centred = data - np.median(data, axis=1, keepdims=True)
    samples = [partner(data, 0.0), partner(centred, 0.0), partner(data, 1.0)]
    sizes = [np.quantile(np.abs(values), 0.75) for values in samples if len(values) and values.any()][:2]
    return np.concatenate([np.empty(0), *(sign * _FACTORS / size for size in sizes for sign in (1, -1))])
