"""Turn typed mathematics into SymPy objects without running any of it as code."""

import difflib
from collections.abc import Mapping
from itertools import pairwise, takewhile
from typing import Any

import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import BooleanAtom, BooleanFunction

from symgeo.reading import sizes
from symgeo.reading.arrays import MATRIX_FUNCTIONS
from symgeo.reading.step_functions import decided
from symgeo.reading.tokens import CLOSING, MAX_NESTING, Token, Unreadable, name_key, tokenise
from symgeo.reading.vocabulary import CONSTANTS, FUNCTIONS, NEVER_SYMBOLS, Spelling

_COMPARISONS = {"<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge, "==": sp.Eq, "!=": sp.Ne}
_INDEX_TOKENS = 60


def is_condition(value: object) -> bool:
    return isinstance(value, Relational | BooleanFunction | BooleanAtom)


def parse(text: str, declared: Mapping[str, sp.Symbol]) -> Any:
    """Return an expression, a condition, or nested tuples of them for text with commas or square brackets."""
    return _Parser(text, declared).whole()


class _Parser:
    """Recursive descent. Sums and products are gathered in lists, so long ones take linear time."""

    def __init__(self, text: str, declared: Mapping[str, sp.Symbol]) -> None:
        self.tokens = tokenise(text, declared)
        self.index = 0
        self.depth = 0
        self.inside_bars = False
        self.declared = {name_key(name): symbol for name, symbol in declared.items()}
        self.symbols: dict[str, sp.Symbol] = {}
        self.arrays: dict[str, Token] = {}
        self.scalars: set[str] = set()
        self.bare_names = {a.text for a, b in pairwise(self.tokens) if a.kind == "name" and b.text != "("}
        self.counters = {
            c.text
            for a, b, c, d in zip(*(self.tokens[k:] for k in range(4)), strict=False)
            if (a.text, b.text, d.text) == (",", "(", ",")
        }
        self.e_is_a_base = any(
            a.text == "e" and b.text == "^" and c.kind != "number"
            for a, b, c in zip(self.tokens, self.tokens[1:], self.tokens[2:], strict=False)
        )

    @property
    def token(self) -> Token:
        return self.tokens[self.index]

    def take(self) -> Token:
        self.index += 1
        return self.tokens[self.index - 1]

    def accept(self, *signs: str) -> str | None:
        return self.take().text if self.token.kind == "sign" and self.token.text in signs else None

    def whole(self) -> Any:
        if self.token.kind == "end":
            raise Unreadable("it is empty. Type an expression, such as exp(-x^2/2)")
        items, has_comma = self.items("")
        for key in sorted(self.scalars & self.arrays.keys()):
            raise Unreadable(
                f"{key} stands for a number and for an array. Rename one or, for a product, write the * sign",
                self.arrays[key].position,
            )
        return tuple(items) if has_comma else items[0]

    def items(self, closing: str) -> tuple[list[Any], bool]:
        """Read up to and including the closing bracket."""
        outer, self.inside_bars = self.inside_bars, False
        items, has_comma = [self.logic()], False
        while self.accept(","):
            has_comma = True
            if self.token.text != closing:
                items.append(self.logic())
        if self.token.text != closing:
            raise Unreadable(f"{self.token.text!r} is not expected here. Check the operators", self.token.position)
        self.take()
        self.inside_bars = outer
        return items, has_comma

    def logic(self) -> Any:
        alternatives = [[self.comparison()]]
        while joint := self.accept("&", "or") or (not self.inside_bars and self.accept("|")):
            if joint != "&":
                alternatives.append([])
            alternatives[-1].append(self.comparison())
        if len(alternatives) == len(alternatives[0]) == 1:
            return alternatives[0][0]
        return sp.Or(*(sp.And(*map(self.condition, parts)) for parts in alternatives))

    def comparison(self) -> Any:
        left, links = self.sum(), []
        while sign := self.accept(*_COMPARISONS):
            right = self.sum()
            links.append(decided(_COMPARISONS[sign], self.value(left), self.value(right)))
            left = right
        return sp.And(*links) if links else left

    def sum(self) -> Any:
        first = self.product()
        terms = []
        while sign := self.accept("+", "-"):
            term = self.value(self.product())
            terms.append(term if sign == "+" else -term)
        return sp.Add(self.value(first), *terms) if terms else first

    def product(self) -> Any:
        factors, divided = [self.factor()], False
        while True:
            sign = self.accept("*", "/")
            if not sign and not self.starts_factor(factors[-1]):
                break
            if not sign and divided:
                raise Unreadable(
                    "a/b c can mean a/(b*c) or (a/b)*c. Add brackets, or write the * sign", self.token.position
                )
            divided = sign == "/"
            factor = self.value(self.factor())
            factors.append(self.reciprocal(factor) if divided else factor)
        return sizes.product([self.value(factor) for factor in factors]) if len(factors) > 1 else factors[0]

    def reciprocal(self, value: sp.Expr) -> sp.Expr:
        return decided(sp.Pow, value, sp.S.NegativeOne) if value.is_number else sp.Pow(value, -1)

    def starts_factor(self, previous: Any) -> bool:
        """Tell whether the next token begins a product written without a sign, as in 2pi."""
        token = self.token
        if token.kind == "number":
            raise Unreadable(f"an operator is missing before {token.text[:20]}. Add * or ^", token.position)
        if token.kind == "sign" and token.text == "|":
            return not self.inside_bars and not is_condition(previous)
        return token.kind in ("name", "library") or token.text in (*CLOSING, "√")

    def factor(self) -> Any:
        self.depth += 1
        if self.depth > MAX_NESTING + 1:
            raise Unreadable(f"it nests more than {MAX_NESTING} deep. Flatten it", self.token.position)
        if sign := self.accept("+", "-"):
            result = self.value(self.factor())
            result = result if sign == "+" else -result
        elif self.accept("~"):
            result = sp.Not(self.condition(self.factor()))
        elif self.accept("√"):
            result = decided(sp.sqrt, self.value(self.factor()))
        else:
            result = self.atom()
            if self.accept("!"):
                result = FUNCTIONS["factorial"].build(self.value(result))
            if self.accept("^"):
                result = self.raised(self.value(result))
        self.depth -= 1
        return result

    def raised(self, base: sp.Expr) -> sp.Expr:
        exponent = self.value(self.factor())
        last, following = self.tokens[self.index - 1], self.token
        touching = following.kind == "name" and following.position == last.position + len(last.text)
        if base is sp.E and touching and last.kind != "sign":
            raise Unreadable("it is unclear where the exponent ends. Write e^(...)", following.position)
        return decided(sizes.power, base, exponent) if base.is_number else sizes.power(base, exponent)

    def atom(self) -> Any:
        token = self.take()
        if token.kind == "number":
            return _number(token.text)
        if token.kind in ("name", "library"):
            if self.starts_index(token):
                self.arrays[name_key(token.text)] = token
                self.take()
                indices = map(self.value, self.items("]")[0])
                return sp.IndexedBase(sp.Symbol(name_key(token.text)))[tuple(indices)]
            return self.call(token) if self.token.text == "(" else self.named(token)
        if token.text in CLOSING:
            items, has_comma = self.items(CLOSING[token.text])
            return tuple(items) if has_comma or token.text == "[" else items[0]
        if token.text == "|":
            outer, self.inside_bars = self.inside_bars, True
            inner = self.value(self.sum())
            if not self.accept("|"):
                raise Unreadable("the bar | is never closed. Close it, or write abs(...)", token.position)
            self.inside_bars = outer
            return decided(sp.Abs, inner)
        place = "at the end" if token.kind == "end" else f"before {token.text!r}"
        raise Unreadable(f"a value is missing {place}. Add it, or remove the extra sign", token.position)

    def starts_index(self, name: Token) -> bool:
        """Tell a[2] and a[j + 1], where a sum runs over j, from the product p[1 - p]."""
        if (
            self.token.text != "["
            or self.token.position != name.position + len(name.text)
            or name.text in NEVER_SYMBOLS
        ):
            return False
        inside = list(
            takewhile(lambda token: token.text != "]", self.tokens[self.index + 1 : self.index + _INDEX_TOKENS])
        )
        names = {token.text for token in inside if token.kind == "name"}
        return len(inside) == 1 or names <= self.counters or any(token.text == "," for token in inside)

    def call(self, token: Token) -> Any:
        name = token.text
        if name in MATRIX_FUNCTIONS and name not in self.bare_names:
            return self.of_matrix(token)
        is_value = name in CONSTANTS or name in self.bare_names or name_key(name) in self.declared
        function = FUNCTIONS.get(name)
        if function is not None and (function.kinds_for(self.argument_count()) or not is_value):
            return self.applied(token, function)
        if is_value:
            return self.named(token)  # p(1 - p) is a product
        close = difflib.get_close_matches(name[:40], FUNCTIONS, n=1)
        hint = f"Did you mean {close[0]}? If it is another function, write out its formula. " if close else ""
        raise Unreadable(f"{name[:40]} is not a known function. {hint}For a product, write the * sign", token.position)

    def of_matrix(self, token: Token) -> sp.Expr:
        """Read det(S) or inv(S)[i, j]. They stay as names until the sums over i and j have shown the size of S."""
        self.take()
        scalars = set(self.scalars)
        arguments, _ = self.items(")")
        self.scalars = scalars
        if (
            len(arguments) != 1
            or not isinstance(arguments[0], sp.Symbol)
            or (token.text == "inv") != bool(self.accept("["))
        ):
            raise Unreadable("only det(S) and inv(S)[i, j] are read, with the name of a matrix as S", token.position)
        name = sp.Symbol(f"{token.text}({arguments[0].name})")
        index = map(self.value, self.items("]")[0]) if token.text == "inv" else [sp.S.Zero]
        return sp.IndexedBase(name)[tuple(index)]

    def argument_count(self) -> int:
        depth, count = 0, 1
        for index in range(self.index, len(self.tokens)):
            text = self.tokens[index].text
            depth += (text in CLOSING) - (text in CLOSING.values())
            count += depth == 1 and text == "," and self.tokens[index + 1].text != ")"
            if depth == 0:
                break
        return count

    def applied(self, token: Token, function: Spelling) -> Any:
        self.take()
        arguments, _ = self.items(")")
        kinds = function.kinds_for(len(arguments))
        if kinds is None:
            counts = " or ".join(str(len(k)) if "*" not in k else f"at least {len(k) - 1}" for k in function.takes)
            raise Unreadable(f"{token.text} takes {counts} argument(s), not {len(arguments)}", token.position)
        checks = {"v": self.value, "c": self.condition, "t": self.sequence}
        checked = [checks[kind](argument) for kind, argument in zip(kinds, arguments, strict=True)]
        try:
            return decided(function.build, *checked)
        except (TypeError, ValueError, AttributeError, NotImplementedError):
            raise Unreadable(f"{token.text} cannot take these arguments. Check them", token.position) from None

    def named(self, token: Token) -> Any:
        name, key = token.text, name_key(token.text)
        if name not in CONSTANTS:  # pi[k] may be a weight, beside the number pi
            self.scalars.add(key)
        if token.kind == "name" and key in self.declared:
            return self.declared[key]
        if name in CONSTANTS:
            if token.kind == "name" and self.could_be_a_variable(name):
                raise Unreadable(
                    f"{name} could be a variable or Euler's number. "
                    "List it among the variables or parameters, or write exp(1)",
                    token.position,
                )
            return CONSTANTS[name]
        if token.kind == "library" or name in NEVER_SYMBOLS:
            raise Unreadable(f"{name[:40]} needs its argument in brackets, as in sin(x)^2", token.position)
        if key not in self.symbols:
            self.symbols[key] = sp.Symbol(name)
        return self.symbols[key]

    def could_be_a_variable(self, name: str) -> bool:
        """In a*b + c*d + e*f, reading e as a constant would silently answer another question."""
        if self.declared:
            return False
        return (name == "e" and not self.e_is_a_base) or (name == "E" and bool({"D", "F"} & self.bare_names))

    def value(self, item: Any) -> sp.Expr:
        while isinstance(item, tuple) and len(item) == 1:  # [a + b] used as brackets
            item = item[0]
        if is_condition(item):
            return sp.Piecewise((1, item), (0, True))
        if not isinstance(item, sp.Expr):
            raise Unreadable("a list stands where one value is needed. Check the commas", self.last_position())
        return item

    def condition(self, item: Any) -> Any:
        if not is_condition(item):
            raise Unreadable("a condition, such as x > 0, is needed here", self.last_position())
        return item

    def sequence(self, item: Any) -> tuple[Any, ...]:
        if not isinstance(item, tuple):
            raise Unreadable("a bracketed list, such as (x, x > 0), is needed here", self.last_position())
        return item

    def last_position(self) -> int:
        return self.tokens[self.index - 1].position


def _number(text: str) -> sp.Rational:
    digits, _, exponent = text.lower().replace("−", "-").partition("e")
    whole, _, decimals = digits.partition(".")
    if len(exponent) > 8 or len(digits) + abs(int(exponent or 0)) > sizes.MAX_DIGITS:
        raise sizes.too_many_digits()
    shift = int(exponent or 0) - len(decimals)
    return sp.Rational(int(whole + decimals) * 10 ** max(shift, 0), 10 ** max(-shift, 0))
