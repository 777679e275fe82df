"""What a certificate is about, read so that it can mean only what a person sees in it."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.algebra.sizes import check_power_of_number
from symgeo.functions.table import BY_CLASS
from symgeo.singular.coefficient.proof.theorems import require

# All that is assumed of a symbolic constant is one of these.
SIGNS = ("positive", "negative", "nonnegative", "nonpositive", "real")
_LISTS = ("variables", "positive", "nonnegative", "tail", "unknowns")
_FIELDS = {"K", "at", "prior", "constants", "algebraic", "exponents", *_LISTS}
_NUMBERS = {str(number): number for number in (sp.pi, sp.E, sp.EulerGamma, sp.Catalan, sp.GoldenRatio)}
_FUNCTIONS = {"sqrt": sp.sqrt} | {f.__name__: f for f in BY_CLASS if isinstance(f, sp.FunctionClass)}
_NAME = re.compile(r"[^\W\d][^*/+]*")


@dataclass(frozen=True)
class Statement:
    """K, or generators whose squares sum to K; a point, or None for the whole zero set; a prior; and a region.

    With a `tail`, the true K is only known to lie between the given one and that plus the squares of the tail. The
    `unknowns` stand for arbitrary analytic functions. `exponents` has values for the symbols in the prior's exponents.
    """

    function: sp.Expr | tuple[sp.Expr, ...]
    variables: tuple[sp.Symbol, ...]
    point: tuple[sp.Expr, ...] | None
    prior: sp.Expr
    positive: tuple[sp.Expr, ...] = ()
    nonnegative: tuple[sp.Expr, ...] = ()
    tail: tuple[sp.Expr, ...] = ()
    unknowns: tuple[sp.Symbol, ...] = ()
    exponents: dict[sp.Symbol, Any] = field(default_factory=dict, hash=False)
    is_piece: bool = False  # of a region, which may then be empty for some values of the constants

    @property
    def summands(self) -> tuple[sp.Expr, ...]:
        return self.function if isinstance(self.function, tuple) else (self.function,)

    @property
    def constraints(self) -> tuple[sp.Expr, ...]:
        return *self.positive, *self.nonnegative

    @property
    def place(self) -> dict[sp.Symbol, sp.Expr]:
        return dict(zip(self.variables, self.point or (), strict=False))

    def is_jump(self, call: sp.Expr) -> bool:
        """Tell whether a call is the sign of a polynomial that is 0 almost nowhere, whatever its constants are."""
        own = list(filter(call.has, self.variables)) if call.func is sp.sign and not call.has(*self.unknowns) else []
        return bool(own and call.args[0].is_polynomial(*own) and any(map(sign_of, call.args[0].as_poly(*own).coeffs())))

    def mapped(self, change: Callable[[sp.Expr], sp.Expr]) -> "Statement":
        """Apply `change` to every formula but the point."""
        function = tuple(map(change, self.function)) if isinstance(self.function, tuple) else change(self.function)
        lists: Any = {key: tuple(map(change, getattr(self, key))) for key in ("positive", "nonnegative", "tail")}
        return replace(self, function=function, prior=change(self.prior), **lists)


def constant_symbol(name: str, sign: str) -> sp.Symbol:
    return sp.Symbol(name) if sign == "real" else sp.Symbol(name, **{sign: True})


def parse(text: str | bytes) -> Any:
    """Parse JSON. A key that comes twice is refused, since a person and a program might read different values."""

    def fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        require(len(dict(pairs)) == len(pairs), "no field appears twice")
        return dict(pairs)

    return json.loads(text, object_pairs_hook=fields)


def read_statement(data: Mapping[str, Any]) -> Statement:
    require(set(data) == _FIELDS and all(type(data[key]) is list for key in _LISTS), "the problem has the usual fields")
    signs, algebraic = data["constants"], data["algebraic"]
    declared = [*data["variables"], *data["unknowns"], *signs]
    require(len({*declared, *algebraic}) == len(declared) + len(algebraic), "each name is declared once")
    require(all(_NAME.fullmatch(name) and " - " not in name for name in declared), "no name looks like a formula")
    require(all(re.fullmatch(r"algebraic_number_\d+", name) for name in algebraic), "the roots have their usual names")
    require(all(sign in SIGNS for sign in signs.values()), f"each constant is one of {', '.join(SIGNS)}")
    symbols = {name: constant_symbol(name, signs.get(name, "real")) for name in declared}
    # What holds for all values of a constant named pi must hold for the number too.
    require(not any(symbols[name].is_nonpositive for name in symbols.keys() & _NUMBERS), "no number is redefined")
    parser = _FormulaReader(_NUMBERS | symbols | {name: _real_root(*root) for name, root in algebraic.items()})
    variables, positive, nonnegative, tail, unknowns = (tuple(map(parser.read, data[key])) for key in _LISTS)
    point = None if data["at"] == "global" else tuple(map(parser.read, data["at"]))
    require(point is None or len(point) == len(variables), "the point has a value for each variable")
    require(sp.Tuple(*point or ()).free_symbols.isdisjoint(variables + unknowns), "the point is constant")
    exponents = {symbols[name]: parser.read(text) for name, text in data["exponents"].items()}
    require(all(v.is_Rational and getattr(v, f"is_{signs[s.name]}") for s, v in exponents.items()), "the exponents fit")
    function = tuple(map(parser.read, data["K"])) if type(data["K"]) is list else parser.read(data["K"])
    prior = parser.read(data["prior"])
    return Statement(function, variables, point, prior, positive, nonnegative, tail, unknowns, exponents)


def _real_root(index: int, *coefficients: int) -> sp.Expr:
    """Return a real root, counted from the left, of the polynomial with these coefficients from the highest down."""
    require(all(type(c) is int for c in (index, *coefficients)), "an algebraic number has a polynomial")
    require(0 <= index < (poly := sp.Poly(coefficients, sp.Dummy())).count_roots(), "an algebraic number is real")
    return sp.CRootOf(poly, index)


class _FormulaReader:
    """Reads formulas as SymPy prints them: integers, declared names, calls and arithmetic."""

    def __init__(self, names: Mapping[str, sp.Expr]) -> None:
        unusual = sorted((name for name in names if not re.fullmatch(r"\w+", name)), key=len, reverse=True)
        self._token = re.compile("|".join([*map(re.escape, unusual), r"\w+|\*\*|\S"]))
        self._names, self._rest = names, [""]

    def read(self, text: str) -> sp.Expr:
        self._rest = ["", *reversed(self._token.findall(text))]
        value = self._sum()
        require(self._rest == [""] and not value.has(sp.I, sp.nan, sp.zoo), "a formula is well formed")
        return value

    def _take(self, *tokens: str) -> str | None:
        return self._rest.pop() if self._rest[-1] in tokens else None

    def _sum(self) -> sp.Expr:
        terms = [self._product(self._take("-"))]
        while sign := self._take("+", "-"):
            terms.append(self._product(sign))
        return sp.Add(*terms)

    def _product(self, sign: str | None) -> sp.Expr:
        factors = [self._power()]
        while operator := self._take("*", "/"):
            factors.append(self._power() ** (1 if operator == "*" else -1))
        return sp.Mul(-1 if sign == "-" else 1, *factors)

    def _power(self) -> sp.Expr:
        base = self._atom(self._rest.pop())
        exponent = self._power() if self._take("**", "^") else sp.S.One
        check_power_of_number(base, exponent)
        require(base != 0 or exponent.is_Rational, "a power of 0 is in its simplest form")
        return base**exponent

    def _atom(self, token: str) -> sp.Expr:
        if token == "(":
            (inner,) = self._arguments()
            return inner
        if self._take("("):
            require(token in _FUNCTIONS, f"the function {token[:20]!r} is known")
            call = _FUNCTIONS[token](*(arguments := self._arguments()))
            # SymPy works out sign(c), floor(c) and the like in floating point.
            if token not in ("sqrt", "exp") and (call.func, call.args) != (_FUNCTIONS[token], arguments):
                numbers = (part for part in sp.preorder_traversal(arguments) if getattr(part, "is_number", False))
                require(all(number.is_Rational for number in numbers), f"a call of {token} is in its simplest form")
            return call
        require(token in self._names or re.fullmatch("[0-9]+", token), f"the name {token[:20]!r} is declared")
        return self._names[token] if token in self._names else sp.Integer(int(token))

    def _arguments(self) -> tuple[sp.Expr, ...]:
        arguments = [self._sum()]
        while self._take(","):
            arguments.append(self._sum())
        require(self._take(")"), "each bracket is closed")
        return tuple(arguments)
