"""Expressions with integrals and sums, prepared once and evaluated for batches of points."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.programs.lowering import lower
from symgeo.quadrature.features import find_features, shifted
from symgeo.quadrature.infinite_sums import add_up
from symgeo.quadrature.landmarks import UNNAMED, Landmarks, Survey
from symgeo.quadrature.options import Inputs, Integrand, QuadratureOptions, Totals, take
from symgeo.quadrature.panels import integrate
from symgeo.quadrature.ties import with_exact_ties

_ROWS_AT_ONCE = 256
_SHORT_SUM = 64


def leftovers(expressions: Sequence[sp.Expr]) -> dict[sp.Expr, sp.Dummy]:
    """A symbol to stand for each outermost integral and sum."""
    found: dict[sp.Expr, sp.Dummy] = {}
    seen, stack = set(), list(expressions)
    while stack:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            if isinstance(node, sp.Integral | sp.Sum):
                found[node] = sp.Dummy(real=True)
            else:
                stack.extend(node.args)
    return found


class Formula:
    """Expressions in some symbols. Their integrals over the same range share nodes and subexpressions."""

    def __init__(self, expressions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol]) -> None:
        stand_ins = leftovers(expressions)
        groups: dict[tuple[bool, sp.Tuple], list[sp.Expr]] = {}
        for leftover in stand_ins:
            groups.setdefault((isinstance(leftover, sp.Sum), leftover.limits[-1]), []).append(leftover)
        self._groups = [_Group(members, symbols) for members in groups.values()]
        integrals = [stand_ins[member] for members in groups.values() for member in members]
        outer = [expression.xreplace(stand_ins) for expression in expressions] if stand_ins else expressions
        self._program = lower(outer, [*symbols, *integrals], symbols[-1:])
        self._bare = [integrals.index(e) for e in outer] if set(outer) <= set(integrals) else None
        self.depth: int = max((1 + group.depth for group in self._groups), default=0)
        """How many integrals or sums lie inside one another."""

    def __call__(self, inputs: Inputs, options: QuadratureOptions) -> Totals:
        return self.combine(inputs, self.integrals(inputs, options), options)

    def integrals(self, inputs: Inputs, options: QuadratureOptions) -> Totals:
        count = _count(inputs)
        parts = [np.stack(group.totals(inputs, options)) for group in self._groups]
        parts = [np.broadcast_to(part, (*part.shape[:2], count)) for part in parts]
        return Totals(*np.concatenate([options.zeros(3, 0, count), *parts], axis=1))

    def combine(self, inputs: Inputs, integrals: Totals, options: QuadratureOptions) -> Totals:
        """The expressions from the values of their integrals, with the errors carried through to first order."""
        if self._bare is not None:
            return Totals(*(part[self._bare] for part in integrals))
        value = self._outer(inputs, list(integrals.value), options)
        error, size = np.zeros(value.shape, value.dtype), abs(value)
        for index in range(len(integrals.value)):
            moved = list(integrals.value)
            moved[index] = moved[index] + integrals.error[index]
            change = abs(self._outer(inputs, moved, options) - value)
            error = error + change
            if np.all(integrals.error[index] > 0):
                size = np.maximum(size, change * (integrals.size[index] / integrals.error[index]))
        return Totals(value, error, size)

    def _outer(self, inputs: Inputs, integrals: Inputs, options: QuadratureOptions) -> np.ndarray:
        options.budget.spend(self._program, _count(inputs), options.arithmetic)
        value = np.empty((len(self._program.outputs), _count(inputs)), dtype=options.arithmetic.dtype)
        for line, output in enumerate(self._program.run(options.arithmetic, [*inputs, *integrals])):
            value[line] = output
        return value


def _count(inputs: Inputs) -> int:
    return next((len(values) for values in inputs if len(values) != 1), 1)


class _Group:
    """Integrals, or sums, with the same outermost variable and limits."""

    def __init__(self, members: Sequence[sp.Expr], symbols: Sequence[sp.Symbol]) -> None:
        variable, *limits = members[0].limits[-1]
        if len(limits) != 2:
            raise SymgeoError(f"The integral over {variable} has no limits, so it has no value. Give both limits.")
        self._name, self._is_sum = str(variable.name), isinstance(members[0], sp.Sum)
        # A fresh variable has no assumptions that a shift of the origin would break, and shadows nothing.
        self._x = sp.Dummy(variable.name, real=True)
        self._bodies = [_peeled(member).xreplace({variable: self._x}) for member in members]
        free = set().union(*[expression.free_symbols for expression in (*self._bodies, *limits)])
        self._used = [position for position, symbol in enumerate(symbols) if symbol in free]
        self._symbols = [symbols[position] for position in self._used]
        self._ends, self._limits = limits, Formula(limits, self._symbols)
        self._features = find_features(self._bodies, self._x, discrete=self._is_sum)
        self._integrands = {UNNAMED: Formula(self._bodies, [*self._symbols, self._x])}
        inner = leftovers(self._bodies)
        self.depth = self._integrands[UNNAMED].depth if any(self._x in e.free_symbols for e in inner) else 0

    @cached_property
    def _summand(self) -> Integrand:
        return with_exact_ties(self._bodies, [*self._symbols, self._x], Formula) or self._integrands[UNNAMED]

    @cached_property
    def _survey(self) -> Survey:
        return Survey(self._features, self._symbols, self._x)

    def totals(self, inputs: Inputs, options: QuadratureOptions) -> Totals:
        inputs = [inputs[position] for position in self._used]
        # A normaliser within an integrand is the same at every node.
        key = (self, *(values[0] for values in inputs)) if _count(inputs) == 1 else None
        totals = options.known.get(key) or Totals(*np.concatenate(list(self._batches(inputs, options)), axis=-1))
        if key is not None:
            options.known[key] = totals
        return totals

    def _batches(self, inputs: Inputs, options: QuadratureOptions) -> Iterator[np.ndarray]:
        for start in range(0, max(1, _count(inputs)), _ROWS_AT_ONCE):
            batch = take(inputs, slice(start, start + _ROWS_AT_ONCE))
            lo, hi = self._limits(batch, options).value
            totals = options.zeros(3, len(self._bodies), len(lo))
            totals[..., (lo != lo) | (hi != hi)] = options.arithmetic.number("nan")
            # SymPy's conventions: reversed limits change the sign, and a reversed sum leaves out both ends.
            gap = int(self._is_sum)
            for sign, chosen, ends in ((1, lo < hi + gap, (lo, hi)), (-1, lo > hi + gap, (hi + gap, lo - gap))):
                rows = np.flatnonzero(chosen)
                if len(rows):
                    arguments = take(batch, rows), ends[0][rows], ends[1][rows], options
                    totals[..., rows] = self._sum(*arguments) if self._is_sum else self._integral(*arguments, sign)
                    totals[0][:, rows] *= sign
            yield totals

    def _integral(
        self, inputs: Inputs, lo: np.ndarray, hi: np.ndarray, options: QuadratureOptions, sign: int = 0
    ) -> Totals:
        """``sign`` tells whether the limits are the group's own (1), those reversed (-1) or others (0)."""
        marks = self._survey.landmarks(inputs, lo, hi, options)
        ends = {1: [0, 1], -1: [1, 0], 0: [UNNAMED, UNNAMED]}[sign]
        anchor = np.select([marks.anchor == 0, marks.anchor == 1], ends, marks.anchor)
        return integrate(self._integrand, inputs, marks._replace(anchor=anchor), self._name, options)

    def _sum(self, inputs: Inputs, lo: np.ndarray, hi: np.ndarray, options: QuadratureOptions) -> Totals:
        if np.all(hi - lo < _SHORT_SUM):
            rows, ends = np.repeat(np.arange(len(lo)), 2), np.stack([lo, hi], axis=1).ravel()
            marks = Landmarks(
                rows, ends, np.zeros(0), np.tile([0, 1], len(lo)), np.zeros(len(lo), dtype=bool), np.zeros(0)
            )
        else:
            marks = self._survey.landmarks(inputs, lo, hi, options)
        integrator = self._integral if self._features.is_smooth else None
        return add_up(self._summand, integrator, inputs, marks, self._name, options)

    def _integrand(self, anchor: int) -> Integrand:
        if anchor not in self._integrands:
            origin = (*self._ends, *self._features.breaks, *self._features.centres)[anchor]
            bodies = [shifted(body, self._x, origin) for body in self._bodies]
            self._integrands[anchor] = Formula(bodies, [*self._symbols, self._x])
        return self._integrands[anchor]


def _peeled(leftover: sp.Expr) -> sp.Expr:
    """What the outermost variable of an integral or a sum ranges over."""
    inner = leftover.limits[:-1]
    return leftover.func(leftover.function, *inner) if inner else leftover.function
