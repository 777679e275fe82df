"""Find the arrays of a density from the names of its symbols, and which of them are covariances or probabilities."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from math import prod

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.layout import Block, Kind, Layout
from symgeo.reading.arrays import MAX_INVERTED, MAX_TERMS, determinant
from symgeo.reading.tokens import entry_name, split_entry
from symgeo.simplify.domain import Range

KINDS: tuple[Kind, ...] = ("covariance", "simplex")


def find_layout(density: sp.Expr, kinds: Mapping[str, Kind], plain: Collection[str], source: object) -> Layout:
    """Return the arrays, with the ``kinds`` that were declared or else, unless they are ``plain``, those that show."""
    indices, names = defaultdict(list), sorted(symbol.name for symbol in density.free_symbols)
    for name, index in map(split_entry, names):
        indices[name].append(index)
    if unknown := [name for name in kinds if not any(indices.get(name, ()))]:
        raise SymgeoError(f"{unknown[0]} is declared a {kinds[unknown[0]]}, but the density has no such array.")
    own = source.atoms(sp.IndexedBase, sp.MatrixSymbol) if isinstance(source, sp.Basic) else ()
    bases, blocks = {base.name: base for base in own}, []
    for name, found in indices.items():
        if len(set(map(len, found))) > 1:
            raise SymgeoError(f"{name} is used with different numbers of indices. Give each array a name of its own.")
        if found[0]:
            block = _block(name, found, bases.get(name))
            blocks.append(
                _with_kind(block, kinds.get(name) or ("array" if name in plain else _shown_kind(block, density)))
            )
    return Layout(tuple(blocks))


def _block(name: str, indices: list[tuple[int, ...]], base: sp.IndexedBase | sp.MatrixSymbol | None) -> Block:
    axes = list(zip(*indices, strict=True))
    start = tuple(min(1, *axis) for axis in axes)
    shape = tuple(max(axis) + 1 - lo for axis, lo in zip(axes, start, strict=True))
    if isinstance(base, sp.MatrixSymbol):
        start, shape = (), tuple(map(int, base.shape))
    if prod(shape) > MAX_TERMS:
        raise SymgeoError(f"The array {name} has more than {MAX_TERMS:,} entries. Number them from 0, with no gaps.")
    return Block(name, shape, "array", start if any(start) else (), base)


def _is_square(block: Block) -> bool:
    return len(block.shape) == 2 and len(set(block.shape)) == 1 and len(set(block.start)) < 2


def _with_kind(block: Block, kind: Kind) -> Block:
    if kind == "covariance" and not (_is_square(block) and block.shape[0] <= MAX_INVERTED):
        raise SymgeoError(f"A covariance is square, with up to {MAX_INVERTED} rows, but {block.name} is {block.shape}.")
    if kind == "simplex" and sum(size > 1 for size in block.shape) != 1:
        raise SymgeoError(f"A simplex is a vector of two or more entries, but {block.name} has shape {block.shape}.")
    return replace(block, kind=kind)


def _shown_kind(block: Block, density: sp.Expr) -> Kind:
    """A covariance shows by the root of its determinant, and probabilities by weighting one term of a mixture each."""
    symbols = {symbol.name: symbol for symbol in density.free_symbols}
    if _is_square(block) and 1 < block.shape[0] <= MAX_INVERTED:
        radicands = [power.base for power in density.atoms(sp.Pow) if not power.exp.is_Integer]
        factors = {factor.as_base_exp()[0] for radicand in radicands for factor in sp.Mul.make_args(radicand)}
        whole = sp.Matrix(*block.shape, [symbols.get(name, sp.Symbol(name)) for name in block.indices])
        matrix = whole if symbols.keys() >= block.indices.keys() else matrix_of(block, symbols)
        return "covariance" if determinant(matrix) in factors else "array"
    weights = {symbols.get(name, sp.Symbol(name)) for name in block.indices}
    varying = [factor for factor in sp.Mul.make_args(density) if factor.free_symbols & weights]
    if len(varying) != 1 or len(varying[0].args) != len(weights) or len(weights) < 2 or not varying[0].is_Add:
        return "array"
    found = {term.as_independent(*weights, as_Add=False)[1] for term in varying[0].args}
    return "simplex" if found == weights else "array"


def matrix_of(block: Block, symbols: Mapping[str, sp.Symbol]) -> sp.Matrix:
    names = (entry_name(block.name, sorted(index)) for index in block.indices.values())
    return sp.Matrix(*block.shape, [symbols.get(name, sp.Symbol(name)) for name in names])


def in_free_entries(density: sp.Expr, layout: Layout) -> sp.Expr:
    """Write the lower triangle of each covariance with the upper, and the last of each simplex with the others."""
    symbols = {symbol.name: symbol for symbol in density.free_symbols}
    values: dict[str, sp.Expr] = {}
    for block in layout.blocks:
        if block.kind == "covariance":
            values.update(zip(block.indices, matrix_of(block, symbols), strict=True))
        elif block.kind == "simplex":
            values[list(block.indices)[-1]] = 1 - sp.Add(*(symbols.get(n, sp.Symbol(n)) for n in block.names))
    return density.xreplace({symbols[n]: value for n, value in values.items() if symbols.get(n, value) != value})


def limits_of(
    blocks: Iterable[Block], symbols: Mapping[str, sp.Symbol]
) -> tuple[dict[sp.Symbol, Range], list[sp.Expr]]:
    """Return the ranges, and what must be positive, for covariances to be definite and probabilities to be such."""
    ranges: dict[sp.Symbol, Range] = {}
    positive = []
    for block in blocks:
        if absent := [name for name in block.names if name not in symbols]:
            raise SymgeoError(f"{block.name} is a {block.kind}, but the density does not use {absent[0]}.")
        if block.kind == "covariance":
            matrix = matrix_of(block, symbols)
            ranges |= dict.fromkeys(matrix, Range()) | dict.fromkeys(matrix.diagonal(), Range(sp.S.Zero, sp.oo))
            positive += [determinant(matrix[:k, :k]) for k in range(2, matrix.rows + 1)]
        else:
            entries = [symbols[name] for name in block.names]
            ranges |= dict.fromkeys(entries, Range(sp.S.Zero, sp.S.One))
            positive += [1 - sp.Add(*entries)] * (len(entries) > 1)
    return ranges, positive
