"""Nodes, steps and bounds in words and formulas."""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction

import sympy as sp

from symgeo.algebra.polynomials import to_expression
from symgeo.singular.coefficient.proof.node import CONSTANT, FREE, FUNCTION, NEAR, ROOT
from symgeo.singular.coefficient.proof.theorems import EMPTY, NO_ZERO, Bounds
from symgeo.singular.coefficient.record import Entry, NodeText
from symgeo.singular.coefficient.witnesses.steps import LEAVES, REDUCTIONS, read_polynomial

# A line is words and formulas in turn.
Line = list[str | sp.Basic]

_MAX_TERMS = 12
_MAX_ITEMS = 12
_FIXED_WORDS = {
    "both": "Take the better lower bound and the better upper bound of two proofs.",
    "product": "K is a product in separate variables: the least value wins, and ties add their multiplicities.",
    "sum": "K is a sum in separate variables: the values add, and so do the multiplicities less 1.",
    "resultant": "Add the resultant of two equations to them.",
    "row-reduce": "Row-reduce the generators.",
    "subtract": "Subtract multiples of generators from other generators.",
    "drop": "Leave out the generators of high order, which gives a lower bound.",
    "truncate": "Replace terms of high order by unknown multiples of monomials.",
    "discriminant": "The curve has no real branch, by its discriminant, and the sign around it is wrong.",
    "empty": "The inequalities have no common real solution.",
}


def as_number(value: Fraction | float) -> sp.Expr:
    return sp.Rational(value.numerator, value.denominator) if isinstance(value, Fraction) else sp.oo


def listed(items: Iterable[str | sp.Basic | Line], separator: str = ", ") -> Line:
    items = list(items)
    line: Line = []
    for item in items[:_MAX_ITEMS]:
        line += [separator, *(item if isinstance(item, list) else [item])]
    return line[1:] + ([f"{separator}... ({len(items)} in all)"] if len(items) > _MAX_ITEMS else [])


def describe_bounds(bounds: Bounds) -> Line:
    lower, upper = bounds
    value = sp.Symbol("lambda")
    if lower == EMPTY:
        return ["the region is empty"]
    if lower == NO_ZERO:
        return ["K has no zero here"]
    if bounds.exact:
        return [value, " = ", as_number(lower.value), f", multiplicity {lower.multiplicity}"]
    line: Line = [value, " >= ", as_number(lower.value), f" (multiplicity {lower.multiplicity})"]
    return line + ([" and <= ", as_number(upper.value), f" ({upper.multiplicity})"] if upper.is_finite else [])


class Wording:
    """Speaks of one entry, in the given names for its variables."""

    def __init__(self, entry: Entry, names: Sequence[str]) -> None:
        self.entry, self.node = entry, entry.node
        self.symbols = [sp.Symbol(name) for name in names]

    def formula(self, text: str, symbols: Sequence[sp.Symbol] | None = None) -> Line:
        symbols = symbols or self.symbols
        pieces = re.split(r"(?= [-+] )", text)
        shown = (
            "".join(pieces[-_MAX_TERMS:])
            .removeprefix(" + ")
            .replace(" - ", "-", pieces[-_MAX_TERMS:][0].startswith(" - "))
        )
        expression = to_expression(read_polynomial(shown, len(symbols)), symbols)
        return [expression, f" + ... ({len(pieces)} terms)"] if len(pieces) > _MAX_TERMS else [expression]

    def _of_kind(self, kind: str) -> list[sp.Symbol]:
        return [
            symbol for symbol, variable in zip(self.symbols, self.node.variables, strict=True) if variable[0] == kind
        ]

    def _product(self, column: int) -> Line:
        """Write K (column 0) or the prior (column 1)."""
        powers = [
            (s, sp.Rational(Fraction(v[column + 1]))) for s, v in zip(self.symbols, self.node.variables, strict=True)
        ]
        monomial = sp.Mul(*((s if k.is_even else sp.Abs(s)) ** k for s, k in powers))
        factors: list[Line] = [] if monomial == 1 else [[monomial]]
        for part in self.node.parts:
            if part[column] != "0":
                factors.append(["|", *listed(map(self.formula, part[2])), f"|^({part[column]})".replace("(2)", "2")])
        return listed(factors, " * ")

    def state(self) -> list[Line]:
        """Return the lines that state the node."""
        node: NodeText = self.node
        lines: list[Line] = [["K ~ ", *(self._product(0) or ["1"])]]
        if prior := self._product(1):
            lines[0] += [", with density ", *prior]
        where: list[Line] = [[*listed(near), " near 0"] for near in [self._of_kind(NEAR)] if near]
        where += [[*listed(free), " anywhere"] for free in [self._of_kind(FREE)] if free]
        for polys, relation in (
            (node.equations, " = 0"),
            (node.nonzeros, " not 0"),
            (node.constraints, " > 0"),
            (node.relations, " = 0 all round"),
        ):
            where += [[*self.formula(text), relation] for text in polys]
        where += [[*listed(unknown), " analytic"] for unknown in [self._of_kind(FUNCTION)] if unknown]
        for symbol, (kind, _, _, remark) in zip(self.symbols, node.variables, strict=True):
            if kind == ROOT:
                minimal, interval = remark.split(" = 0")
                where.append([symbol, " the root of ", *self.formula(minimal, [symbol]), interval])
            elif kind == CONSTANT:
                where.append([symbol, " constant"])
        return [*lines, ["where ", *listed(where, "; ")]] if where else lines

    def action(self) -> Line:
        """Return the line that states the step."""
        rule, data = self.entry.step
        symbols = self.symbols
        match rule:
            case "newton":
                return [_leaf_words(self.entry.bounds)]
            case "crossing":
                return ["Use ", *listed(map(self.formula, data[0])), " as coordinates (Jacobian criterion)."]
            case "split":
                return ["Split on whether ", *self.formula(data[0]), " is 0."]
            case "deepest":
                moved = [s for s, w, v in zip(symbols, data[0], self.node.variables, strict=True) if w and v[0] == FREE]
                return ["By a scaling symmetry, the worst point has ", *listed(moved), " = 0."]
            case "slice":
                return [
                    "K is constant along flows that cross ",
                    *listed(symbols[i] for i in data[0]),
                    " = 0: stay there.",
                ]
            case "coordinate":
                return ["Take ", *self.formula(data[1]), " as the new ", symbols[data[0]], "."]
            case "change":
                pairs = ([symbols[i], " -> ", *self.formula(text)] for i, text in zip(*data, strict=True))
                return ["Change coordinates: ", *listed(pairs), "."]
            case "level":
                solved = [" as a coordinate, and ", symbols[data[1]], " as an implicit function."]
                return ["Take ", *self.formula(self.node.equations[data[0]]), *solved]
            case "roots":
                return ["Move to each real root of ", *self.formula(self.node.equations[data[0]]), "."]
            case "regular":
                return ["Take the regular generators as the new ", *listed(symbols[i] for i in data[1]), "."]
            case "blow-up":
                centre = [i for group in data[0] for i in group]
                weights = ", ".join(str(data[1][i]) for i in centre)
                weighted = f", with weights {weights}" if max(data[1]) > 1 else ""
                return ["Blow up ", *listed((symbols[i] for i in centre), " = "), f" = 0{weighted}."]
        return [_FIXED_WORDS.get(rule) or ((REDUCTIONS | LEAVES)[rule].__doc__ or rule).splitlines()[0]]

    def cases(self) -> list[Line]:
        """Return a heading for each child."""
        rule, data = self.entry.step
        if rule == "split":
            return [[*self.formula(data[0]), relation] for relation in (" is not 0", " is 0")]
        if rule == "blow-up":
            weights, centre = data[1], [i for group in data[0] for i in group]
            return [self._chart(i, sign, centre, weights) for i in centre for sign in (1, -1)[: 2 - weights[i] % 2]]
        noun = {"product": "factor", "sum": "summand", "roots": "root", "both": "proof"}.get(rule)
        return [[f"{noun} {k + 1}"] if noun else [] for k in range(len(self.entry.children))]

    def _chart(self, i: int, sign: int, centre: list[int], weights: Sequence[int]) -> Line:
        symbols = self.symbols
        images = {j: symbols[i] ** weights[j] * (sign if j == i else symbols[j]) for j in centre}
        return ["chart ", *listed([symbols[j], " -> ", image] for j, image in images.items() if image != symbols[j])]


def _leaf_words(bounds: Bounds) -> str:
    if not bounds.lower.is_finite:
        return "Nothing is left to resolve."
    return "Compare with monomials (Newton polyhedron)." if bounds.exact else "Bound by monomials, and go no deeper."
