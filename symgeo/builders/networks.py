"""Regression with Gaussian noise."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.builders.arguments import check_size, numbered, read_count, symbol_matrix
from symgeo.errors import SymgeoError
from symgeo.model import Model, declared_model, family_of, model_of
from symgeo.reading.expressions import read_expression, read_expressions, read_symbols, sorted_symbols
from symgeo.reading.types import DomainLike, ExprLike, SymbolsLike

_LINE = (-sp.oo, sp.oo)


def regression(
    mean: ExprLike | Sequence[ExprLike],
    x: SymbolsLike = "x",
    params: SymbolsLike | None = None,
    *,
    inputs: Literal["normal"] | tuple[ExprLike, ExprLike] = (-1, 1),
    noise: ExprLike = 1,
    domain: DomainLike | None = None,
) -> Model:
    """Return the joint law of inputs x and responses ``y = mean(x) + noise * N(0, 1)``.

    The law of the inputs serves for the geometry and the learning coefficient. A fit uses only that of y given x, so it
    takes any inputs.

    Parameters
    ----------
    mean : expression or list of expressions
        One for each response. The responses are named y, or y1, y2, ...
    x : name or list of names
        The inputs, which are independent.
    params : list of names, optional
        By default every other symbol, sorted by name.
    inputs : (lo, hi) or "normal"
        Each input is uniform on that interval, or standard normal.
    noise : positive number or name
        The standard deviation. A name makes it a parameter.
    domain : dict, optional
        Ranges of the parameters, as in `Model`. By default they are the whole line.

    Examples
    --------
    >>> tuple(regression("a*sin(b*x)").learning_coefficient({"a": 0, "b": 0}))
    (1/2, 2)
    """
    declared = [*read_symbols(x, what="x"), *(() if params is None else read_symbols(params, what="params"))]
    means = read_expressions(mean, [symbol.name for symbol in declared], what="the mean")
    spread = read_expression(noise, sorted_symbols(means), what="noise")
    if not means or not (spread.is_Symbol or (spread.is_number and sign_of(spread) == 1)):
        raise SymgeoError("Give at least one mean, and for noise= a positive number or a name.")
    if not (domain is None or isinstance(domain, dict)):
        raise SymgeoError("Give domain as a dict, such as {'a': (0, 'oo')}.")
    symbols = sorted_symbols([*means, spread])
    regressors, responses = read_symbols(x, symbols, what="x"), numbered("y", len(means))
    if clash := {y.name for y in responses} & {symbol.name for symbol in (*symbols, *regressors)}:
        raise SymgeoError(f"{min(clash)} is the name of a response. Use another name in the mean.")
    law, support = _input_law(inputs, regressors)
    errors = sp.Add(*(-((y - m) ** 2) / (2 * spread**2) for y, m in zip(responses, means, strict=True)))
    density = sp.exp(errors) / (spread * sp.sqrt(2 * sp.pi)) ** len(means)
    ranges = {str(name): span for name, span in (domain or {}).items()}
    ranges = {spread.name: (0, sp.oo), **ranges} if spread.is_Symbol else ranges
    params = [symbol for symbol in symbols if symbol not in regressors] if params is None else params
    lines, supports = [_LINE] * len(responses), [support] * len(regressors)
    joint = declared_model(law * density, [*regressors, *responses], params, support=supports + lines, domain=ranges)
    used = [x for x in regressors if density.has(x)]
    given = declared_model(density, responses, params, support=lines, domain=ranges, covariates=used)
    return model_of(replace(family_of(joint), conditional=family_of(given)))


def _input_law(inputs: Any, regressors: tuple[sp.Symbol, ...]) -> tuple[sp.Expr, tuple[sp.Expr, sp.Expr]]:
    if isinstance(inputs, str) and inputs == "normal":
        return sp.Mul(*(sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi) for x in regressors)), _LINE
    ends = read_expressions(inputs, what="inputs")
    if len(ends) != 2 or not all(end.is_number and end.is_finite for end in ends) or sign_of(ends[1] - ends[0]) != 1:
        raise SymgeoError(f'inputs is {inputs!r}. Give "normal", or a finite interval such as (-1, 1).')
    return (ends[1] - ends[0]) ** -len(regressors), (ends[0], ends[1])


def tanh_network(hidden: int, *, inputs: int = 1, outputs: int = 1, bias: bool = False, noise: ExprLike = 1) -> Model:
    """Return the regression with mean ``A tanh(B x + c)``, and inputs uniform on (-1, 1).

    The parameters are the entries of A, then of B, then of c if there is a bias. They are named ``a1_2`` for row 1 and
    column 2, or just ``a2`` by hidden unit where there is one output, and likewise ``b2`` where there is one input.

    Parameters
    ----------
    hidden, inputs, outputs : int
        The number of units in each layer.
    bias : bool
        Whether the hidden units have the offsets c.
    noise
        As for `regression`.

    Examples
    --------
    >>> network = tanh_network(2)
    >>> network.params
    (a1, a2, b1, b2)
    >>> network.learning_coefficient([0, 0, 0, 0]).value, network.learning_coefficient([1, 0, 1, 2]).value
    (2/3, 3/2)
    """
    hidden, inputs, outputs = read_count(hidden, "hidden"), read_count(inputs, "inputs"), read_count(outputs, "outputs")
    if not isinstance(bias, bool):
        raise SymgeoError(f"bias is {bias!r}. Give True or False.")
    check_size(hidden * (inputs + outputs + bias))
    a, b, c = (sp.Matrix(sp.symbols(f"{stem}1:{hidden + 1}")) for stem in "abc")
    outer = a.T if outputs == 1 else symbol_matrix("a", outputs, hidden)
    inner = b if inputs == 1 else symbol_matrix("b", hidden, inputs)
    x = numbered("x", inputs)
    mean = outer * (inner * sp.Matrix(x) + c * int(bias)).applyfunc(sp.tanh)
    return _network(mean, x, [*outer, *inner, *(c if bias else ())], noise)


def reduced_rank_regression(inputs: int, outputs: int, rank: int, *, noise: ExprLike = "s") -> Model:
    """Return the regression with mean ``B A x``. `reduced_rank` gives its K alone.

    The parameters are the entries ``a1_1, a1_2, ...`` of A, those of B, and the standard deviation of the noise unless
    ``noise`` is a number.

    Parameters
    ----------
    inputs, outputs, rank
        As for `reduced_rank`.
    noise
        As for `regression`.

    Examples
    --------
    >>> model = reduced_rank_regression(2, 1, 1)
    >>> model.params
    (a1_1, a1_2, b1_1, s)
    >>> model.learning_coefficient([1, 2, 3, 1]).value
    3/2
    """
    inputs, outputs, rank = (
        read_count(inputs, "inputs"),
        read_count(outputs, "outputs"),
        read_count(rank, "rank", least=0),
    )
    check_size(rank * (inputs + outputs))
    a, b, x = symbol_matrix("a", rank, inputs), symbol_matrix("b", outputs, rank), numbered("x", inputs)
    return _network(b * (a * sp.Matrix(x)), x, [*a, *b], noise)


def _network(mean: sp.Matrix, x: list[sp.Symbol], weights: list[sp.Symbol], noise: ExprLike) -> Model:
    spread = read_expression(noise, what="noise")
    if spread in (*x, *weights):
        raise SymgeoError(f"{spread} is the name of an input or a weight. Give another name as noise=.")
    return regression(list(mean), x, [*weights, *spread.free_symbols], noise=spread)
