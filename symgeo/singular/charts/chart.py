"""One chart: a change of coordinates, with the region that it is responsible for."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from symgeo.display import Displayed, Row
from symgeo.errors import SymgeoError
from symgeo.reading.expressions import read_expression, read_symbols, sorted_symbols
from symgeo.reading.types import ExprLike, SubstitutionLike, SymbolsLike
from symgeo.runtime.deadline import call_with_limit
from symgeo.singular.charts.pickling import PicklesAsWritten

_ALGEBRA_SECONDS = 60
_MAX_WRITTEN_BITS = 20
_MAX_ORDER = 50

Exponents = tuple[int | sp.Expr, ...]


@dataclass(frozen=True, repr=False)
class Chart(Displayed, PicklesAsWritten):
    """A map ``w = w(u)`` from new coordinates to the user's variables.

    Charts come from `standard_form`, `blow_up` and `Chart.from_substitution`.

    Attributes
    ----------
    coordinates : tuple of Symbol
        The new symbols ``u``.
    substitution : dict
        Each variable ``w``, as an expression in ``u``.
    jacobian : Expr
        ``det(dw/du)``.
    domain : Boolean
        The inequalities on ``u`` that give the region this chart is responsible for.
    prior : Expr
        The pulled-back prior, ``prior(w(u)) * |jacobian|``.
    h : tuple
        The power of each coordinate in ``prior``.
    k, unit : tuple and Expr, or None
        ``K(w(u)) == unit * prod(u**(2*k))``, with ``unit`` positive on ``domain``. Only the charts of a standard form
        have them.

    Examples
    --------
    >>> import symgeo
    >>> chart = symgeo.blow_up("x, y")[0]
    >>> chart.substitution, chart.jacobian
    ({x: u1, y: u1*u2}, u1)
    >>> chart.pull_back("x^2 - y^3")
    -u1**2*(u1*u2**3 - 1)
    """

    coordinates: tuple[sp.Symbol, ...]
    substitution: dict[sp.Symbol, sp.Expr] = field(hash=False)
    jacobian: sp.Expr
    domain: sp.Basic
    prior: sp.Expr
    h: Exponents
    k: Exponents | None = None
    unit: sp.Expr | None = None

    @classmethod
    def from_substitution(cls, substitution: SubstitutionLike, coordinates: SymbolsLike | None = None) -> "Chart":
        """Return the chart of ``{variable: expression}``, on all of space.

        Parameters
        ----------
        substitution : dict
            Each variable, as an expression in the new coordinates.
        coordinates : list of Symbol or str, optional
            By default the symbols of the expressions, sorted by name.

        Examples
        --------
        >>> Chart.from_substitution({"x": "a", "y": "b + a^2"}).pull_back("(y - x^2)^2")
        b**2
        """
        if not isinstance(substitution, Mapping) or not substitution:
            raise SymgeoError("The substitution must map each variable to an expression, such as {'x': 'a*b', ...}.")
        names = () if coordinates is None else read_symbols(coordinates, what="the coordinates")
        variables = read_symbols(list(substitution))
        images = [read_expression(image, names, what="the substitution") for image in substitution.values()]
        new = names or sorted_symbols(images)
        if len(new) != len(variables):
            raise SymgeoError(
                f"The substitution gives {len(variables)} variable(s) in {len(new)} coordinate(s) {new}. "
                "Name as many coordinates as variables, with coordinates=."
            )
        jacobian = call_with_limit(_ALGEBRA_SECONDS, _determinant, images, new)
        if jacobian == 0:
            raise SymgeoError("The Jacobian determinant is zero everywhere. Give a change of coordinates.")
        return plain_chart(new, dict(zip(variables, images, strict=True)), jacobian, sp.true)

    def pull_back(self, expression: ExprLike) -> sp.Expr:
        """Return ``expression(w(u))``. A polynomial result is factored, so that the divisors show.

        Parameters
        ----------
        expression : str or Expr
            In the variables ``w``. Other symbols are constants.

        Examples
        --------
        >>> Chart.from_substitution({"x": "a", "y": "a*b"}).pull_back("x^2 + y^2")
        a**2*(b**2 + 1)
        """
        given = read_expression(expression, self.substitution)
        constants = {symbol.name for symbol in given.free_symbols - set(self.substitution)}
        if clashes := sorted(constants & {symbol.name for symbol in self.coordinates}):
            raise SymgeoError(f"{clashes[0]} is both a constant and a new coordinate. Choose other coordinates=.")
        return call_with_limit(_ALGEBRA_SECONDS, self._factored, substitute(given, self.substitution))

    def compose(self, inner: "Chart") -> "Chart":
        """Return the chart ``w(u(v))``.

        The domains intersect and the Jacobians multiply. ``k`` and ``unit`` are not carried over.

        Parameters
        ----------
        inner : Chart
            The map ``u(v)``, whose variables are this chart's coordinates.

        Examples
        --------
        >>> import symgeo
        >>> first = symgeo.blow_up("x, y")[1]
        >>> both = first.compose(symgeo.blow_up(first.coordinates)[0])
        >>> both.substitution, both.jacobian
        ({x: v1**2*v2, y: v1*v2}, v1**2*v2)
        """
        if not isinstance(inner, Chart):
            raise SymgeoError(f"Cannot compose with a {type(inner).__name__}. Give one Chart, such as blow_up(...)[0].")
        by_name = {symbol.name: image for symbol, image in inner.substitution.items()}
        if set(by_name) != {symbol.name for symbol in self.coordinates}:
            raise SymgeoError(
                f"The inner chart substitutes for {tuple(inner.substitution)}, but this chart's coordinates are "
                f"{self.coordinates}. Build the inner chart on chart.coordinates."
            )
        constants = set(sorted_symbols(self.substitution.values())) - set(self.coordinates)
        if clashes := constants & set(inner.coordinates):
            raise SymgeoError(f"{clashes.pop()} is both a constant and a new coordinate. Choose other coordinates=.")
        images = {symbol: by_name[symbol.name] for symbol in self.coordinates}
        prior = substitute(self.prior, images) * inner.prior
        return Chart(
            inner.coordinates,
            {variable: substitute(image, images) for variable, image in self.substitution.items()},
            substitute(self.jacobian, images) * inner.jacobian,
            sp.And(pulled_back(self.domain, images), inner.domain),
            prior,
            _powers(prior, inner.coordinates),
        )

    def _factored(self, expression: sp.Expr) -> sp.Expr:
        if expression.is_rational_function(*self.coordinates):
            return sp.factor(expression)
        if all(image.is_algebraic_expr() for image in self.substitution.values()) and expression.is_algebraic_expr():
            return sp.factor(sp.together(sp.expand(expression)))
        return expression

    def _numeric_form(self) -> dict[str, Any]:
        form = {"point": sp.Array(list(self.substitution.values())), "jacobian": self.jacobian, "prior": self.prior}
        if self.unit is not None:
            form["unit"] = self.unit
        return {**form, "inside": sp.Piecewise((1, self.domain), (0, True), evaluate=False)}

    def _title(self) -> str:
        return "Chart"

    def _rows(self) -> Sequence[Row]:
        rows = [Row("coordinates", self.coordinates), Row("substitution", self.substitution)]
        if self.k is not None:
            rows += [Row("k", self.k, "k"), Row("h", self.h, "h"), Row("unit", self.unit)]
        return [*rows, Row("jacobian", self.jacobian), Row("prior", self.prior), Row("domain", self.domain)]


def plain_chart(
    coordinates: tuple[sp.Symbol, ...], substitution: dict[sp.Symbol, sp.Expr], jacobian: sp.Expr, domain: Any
) -> Chart:
    """Return a chart that belongs to no function, with the flat prior."""
    return Chart(coordinates, substitution, jacobian, domain, magnitude(jacobian), _powers(jacobian, coordinates))


def fresh_coordinates(count: int, taken: Iterable[sp.Symbol]) -> tuple[sp.Symbol, ...]:
    """Return u1, u2, ..., or the same with another letter if one of those names is taken."""
    names = {symbol.name for symbol in taken}
    prefixes = (letter * length for length in itertools.count(1) for letter in "uvts")
    choices = ([f"{prefix}{index + 1}" for index in range(count)] for prefix in prefixes)
    return tuple(map(sp.Symbol, next(choice for choice in choices if names.isdisjoint(choice))))


def substitute(expression: sp.Expr, images: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """Replace all symbols at once, sparing the bound variables of integrals and sums."""
    if expression.has(sp.Integral, sp.Sum, sp.Product, sp.Derivative):
        return expression.subs(images, simultaneous=True)
    return expression.xreplace(images)


def magnitude(product: sp.Expr) -> sp.Expr:
    """Return the absolute value factor by factor. ``Abs`` is slow, and takes plain symbols to be complex."""
    return sp.Mul(*(_factor_magnitude(*factor.as_base_exp()) for factor in sp.Mul.make_args(product)))


def within(expression: sp.Expr, radius: Any) -> Any:
    """Return ``|expression| <= radius``."""
    return sp.Le(sp.Abs(expression, evaluate=False), readable(sp.Rational(radius)), evaluate=False)


def readable(bound: sp.Rational) -> sp.Expr:
    """Write a long power of two as a power."""
    exponent = bound.p.bit_length() - bound.q.bit_length()
    is_long_power = abs(exponent) > _MAX_WRITTEN_BITS and (bound.p * bound.q).bit_count() == 1
    return sp.Pow(2, exponent, evaluate=False) if is_long_power else bound


def pulled_back_prior(prior: sp.Expr, images: Mapping[sp.Symbol, sp.Expr], jacobian: sp.Expr) -> sp.Expr:
    bars = {bar: magnitude(bar.args[0].xreplace(images)) for bar in prior.atoms(sp.Abs)}
    return prior.xreplace({**images, **bars}) * magnitude(jacobian)


def pulled_back(condition: Any, images: Mapping[sp.Symbol, sp.Expr]) -> Any:
    """Substitute in inequalities, without letting SymPy try to decide them."""
    if isinstance(condition, sp.And):
        return sp.And(*(pulled_back(part, images) for part in condition.args))
    if not images or not condition.is_Relational:
        return condition.xreplace(images)
    sides = (
        sp.Abs(side.args[0].xreplace(images), evaluate=False) if isinstance(side, sp.Abs) else side.xreplace(images)
        for side in condition.args
    )
    return condition.func(*sides, evaluate=False)


def _factor_magnitude(base: sp.Expr, power: sp.Expr) -> sp.Expr:
    if base.is_Rational:
        return sp.Abs(base**power)
    if power.is_even or (power.is_Rational and power.q % 2 == 0):
        return base**power
    return sp.Abs(base, evaluate=base.is_Symbol) ** power


def _determinant(images: list[sp.Expr], coordinates: tuple[sp.Symbol, ...]) -> sp.Expr:
    real = {symbol: sp.Dummy(real=True) for symbol in coordinates}
    matrix = sp.Matrix(images).xreplace(real).jacobian(list(real.values()))
    determinant = sp.factor(matrix.det(method="berkowitz"))
    if not determinant.is_rational_function():
        determinant = sp.simplify(determinant)
    return determinant.xreplace({dummy: symbol for symbol, dummy in real.items()})


def _powers(product: sp.Expr, coordinates: tuple[sp.Symbol, ...]) -> Exponents:
    """Return the power to which each coordinate is a factor."""
    bare = sp.factor_terms(product.replace(sp.Abs, lambda argument: argument)).as_powers_dict()
    return tuple(plain_number(sum(power * _order(base, u) for base, power in bare.items())) for u in coordinates)


def _order(factor: sp.Expr, coordinate: sp.Symbol) -> int:
    """Return the number of derivatives that are 0 where the coordinate is, which is 1 for its sine."""
    order = 0
    while order < _MAX_ORDER and factor.has(coordinate) and factor.xreplace({coordinate: sp.S.Zero}) == 0:
        factor, order = factor.diff(coordinate), order + 1
    return order


def plain_number(value: Any) -> Any:
    """Return an int for a whole exponent, and the SymPy number otherwise."""
    exact = sp.sympify(value, strict=True)
    return int(exact) if exact.is_Integer else exact
