"""Write vectors and matrices out in their entries, as plain symbols named ``a[0]`` and ``S[0, 1]``."""

from functools import reduce
from itertools import product
from math import prod
from operator import add, mul

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.polys.matrices import DomainMatrix

from symgeo.reading.tokens import Unreadable, entry_name, split_entry

MAX_TERMS = 20_000
MAX_INVERTED = 6  # rows; the determinant of a symmetric matrix has 388 terms for 6 rows, and 18,155 for 8

ARRAYS = (sp.Indexed, MatrixElement, sp.MatrixExpr)
MATRIX_FUNCTIONS = ("det", "inv")


def flattened(expr: sp.Basic, *, every_sum: bool = False) -> sp.Basic:
    """Return the expression in scalars. Sums and products of entries are written out, or ``every_sum`` that can be.

    >>> j, a = sp.Symbol("j"), sp.IndexedBase("a")
    >>> sorted(map(str, flattened(sp.Sum(a[j] ** 2, (j, 0, 1))).free_symbols))
    ['a[0]', 'a[1]']
    """
    return _with_matrix_functions(_Flattener(every_sum).scalar(expr, {}))


def determinant(matrix: sp.Matrix) -> sp.Expr:
    return adjugate_and_determinant(matrix)[1]


def _with_matrix_functions(expr: sp.Basic) -> sp.Basic:
    """Write out the symbols that the parser leaves for det(S) and inv(S)[i, j]."""
    entries = {symbol: split_entry(symbol.name) for symbol in expr.free_symbols}
    values = {}
    for name in {stem[4:-1] for stem, index in entries.values() if index and stem[:4] in ("det(", "inv(")}:
        used = {s: index for s, (stem, index) in entries.items() if stem in (name, f"inv({name})")}
        axis = sorted({i for index in used.values() for i in index})
        if set(map(len, used.values())) != {2} or axis != list(range(axis[0], axis[-1] + 1)):
            raise Unreadable(f"the size of the matrix {name} is not known. Sum over all of its rows and columns")
        _check_inverted(len(axis))
        volume = sp.Symbol(entry_name(f"det({name})", [0]))
        matrix = sp.Matrix([[sp.Symbol(entry_name(name, (i, j))) for j in axis] for i in axis])
        adjugate, values[volume] = adjugate_and_determinant(matrix)
        for symbol, (i, j) in used.items():
            source = matrix if entries[symbol][0] == name else adjugate / values[volume]
            values[symbol] = source[i - axis[0], j - axis[0]]
    return expr.xreplace(values) if values else expr


def _check_inverted(rows: int) -> None:
    if rows > MAX_INVERTED:
        raise Unreadable(
            f"it inverts a symbolic matrix of {rows} rows, or takes its determinant, and the limit is {MAX_INVERTED}. "
            "Use fewer rows, or a diagonal matrix"
        )


def adjugate_and_determinant(matrix: sp.Matrix) -> tuple[sp.Matrix, sp.Expr]:
    if matrix.free_symbols and not matrix.is_diagonal():
        _check_inverted(matrix.rows)
    names = {entry: sp.Dummy() for entry in matrix if not entry.is_Atom or entry.is_NumberSymbol}
    adjugate, value = DomainMatrix.from_Matrix(matrix.xreplace(names)).to_dense().adj_det()
    entries = {name: entry for entry, name in names.items()}
    return adjugate.to_Matrix().xreplace(entries), adjugate.domain.to_sympy(value).xreplace(entries)


class _Flattener:
    def __init__(self, every_sum: bool) -> None:
        self._every_sum = every_sum
        self._matrices: dict[object, sp.Matrix] = {}
        self._terms = 0

    def scalar(self, expr: sp.Basic, indices: dict[sp.Symbol, sp.Expr]) -> sp.Basic:
        if not expr.args:
            return indices.get(expr, expr)
        if isinstance(expr, sp.Indexed):
            facts = {fact: True for fact in ("positive", "negative", "integer") if expr.base.assumptions0.get(fact)}
            return sp.Symbol(entry_name(expr.base.name, self._index(expr, expr.indices, indices)), **facts)
        if isinstance(expr, MatrixElement) and not expr.parent.is_Matrix:
            return self.scalar(expr.parent, indices)  # a function of a matrix with one entry
        if isinstance(expr, MatrixElement):
            (i, j), matrix = self._index(expr, expr.args[1:], indices), self._matrix(expr.parent, indices)
            if i >= matrix.rows or j >= matrix.cols:
                raise Unreadable(f"{expr.parent} has no entry [{i}, {j}]. Indices start at 0")
            return matrix[i, j]
        if isinstance(expr, sp.Determinant):
            factor, matrix = expr.arg.as_coeff_mmul() if expr.arg.is_MatMul else (sp.S.One, expr.arg)
            matrix, power = matrix.args if isinstance(matrix, sp.MatPow) else (matrix, 1)
            entries = self._matrix(matrix, indices)
            return self.scalar(factor, indices) ** entries.rows * determinant(entries) ** power
        if isinstance(expr, sp.Trace):
            return self._matrix(expr.arg, indices).trace()
        if expr.is_Matrix:
            entries = self._matrix(expr, indices)
            return entries[0] if entries.shape == (1, 1) else sp.ImmutableMatrix(entries)
        if isinstance(expr, sp.Sum | sp.Product) and (self._every_sum or expr.has(*ARRAYS)):
            return self._written_out(expr, indices)
        arguments = [self.scalar(argument, indices) for argument in expr.args]
        return expr if arguments == list(expr.args) else expr.func(*arguments)

    def _index(self, entry: sp.Expr, index: tuple[sp.Expr, ...], indices: dict[sp.Symbol, sp.Expr]) -> list[int]:
        values = [self.scalar(i, indices) for i in index]
        if not all(value.is_Integer and 0 <= value <= MAX_TERMS for value in values):
            raise Unreadable(
                f"an index of {entry} is not a whole number from 0 to {MAX_TERMS:,}. Sum over it between numbers, as "
                "in Sum(a[j], (j, 0, 3)). For a product, write the * sign"
            )
        return [int(value) for value in values]

    def _written_out(self, expr: sp.Sum | sp.Product, indices: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
        *inner, (index, *ends) = expr.limits
        lo, hi = (self.scalar(end, indices) for end in ends)
        if not (lo.is_Integer and hi.is_Integer and hi >= lo - 1):
            return expr.xreplace(indices) if not expr.has(*ARRAYS) else self._refuse(index)
        self._count(int(hi - lo + 1))
        body = expr.func(expr.function, *inner) if inner else expr.function
        terms = [self.scalar(body, {**indices, index: sp.Integer(k)}) for k in range(lo, hi + 1)]
        return sp.Add(*terms) if isinstance(expr, sp.Sum) else sp.Mul(*terms)

    def _refuse(self, index: sp.Symbol) -> sp.Expr:
        raise Unreadable(f"the index {index} of an array must run upwards between whole numbers, as in (j, 0, 3)")

    def _count(self, terms: int) -> None:
        self._terms += terms
        if self._terms > MAX_TERMS:
            raise Unreadable(f"its sums and matrices have more than {MAX_TERMS:,} terms. Shorten them")

    def _matrix(self, expr: sp.Basic, indices: dict[sp.Symbol, sp.Expr]) -> sp.Matrix:
        key = (expr, tuple(item for item in indices.items() if expr.has(item[0])))
        if key not in self._matrices:
            if not all(sp.S(size).is_Integer for size in expr.shape):
                raise Unreadable(f"the shape of {expr} is not made of numbers. Give its rows and columns")
            self._count(int(prod(expr.shape)))
            self._matrices[key] = self._entries(expr, indices)
        return self._matrices[key]

    def _entries(self, expr: sp.Basic, indices: dict[sp.Symbol, sp.Expr]) -> sp.Matrix:
        if isinstance(expr, sp.MatrixSymbol):
            places = product(range(expr.rows), range(expr.cols))
            return sp.Matrix(*expr.shape, [sp.Symbol(entry_name(expr.name, place)) for place in places])
        if isinstance(expr, sp.MatMul | sp.MatAdd):
            parts = (self._matrix(e, indices) if e.is_Matrix else self.scalar(e, indices) for e in expr.args)
            return reduce(mul if expr.is_MatMul else add, parts)
        if isinstance(expr, sp.Transpose):
            return self._matrix(expr.arg, indices).T
        if isinstance(expr, sp.MatPow) and expr.exp == -1:
            adjugate, value = adjugate_and_determinant(self._matrix(expr.base, indices))
            return adjugate / value
        explicit = expr.as_explicit()
        if any(isinstance(entry, MatrixElement) and entry.parent == expr for entry in explicit):
            raise Unreadable(f"{expr} has no formula for its entries. Write them out")
        return sp.Matrix(explicit).applyfunc(lambda entry: self.scalar(entry, indices))
