"""Vector fields that preserve linear spaces of polynomials."""

from collections import defaultdict
from collections.abc import Sequence

from flint import fmpq, fmpq_mat, fmpq_mpoly

from symgeo.algebra.polynomials import exponents, row_reduce, select_terms, variables_of

# The coefficient of the derivative by each variable, where it is not zero.
VectorField = dict[int, fmpq_mpoly]
_Column = dict[tuple[int, int], fmpq]

_MAX_ENTRIES = 400_000
_MAX_BLOCK = 500


def moving_fields(
    spaces: Sequence[Sequence[fmpq_mpoly]], movable: Sequence[int], speeds: Sequence[fmpq_mpoly]
) -> dict[int, VectorField]:
    """Find fields that preserve each space and do not vanish at the origin.

    Only the `movable` variables move, each by a constant plus a combination of the monomials `speeds`. Field i moves
    variable i at speed 1 at the origin, and no other variable that is a key. Keys come early in `movable`.
    """
    one = spaces[0][0] ** 0
    bases, shifts = list(map(row_reduce, spaces)), [(i, one) for i in movable]
    # The constant part of such a field preserves the lowest forms. That rules most spaces out, at little cost.
    columns = _columns([row_reduce(list(map(_lowest_form, basis))) for basis in bases], shifts)
    if not columns or not _kernel(list(columns.values())):
        return {}
    unknowns = shifts + [(i, speed) for i in movable for speed in speeds]
    columns = _columns(bases, unknowns)
    fields: dict[int, VectorField] = {}
    for block in _blocks(columns, len(movable)):
        for solution in _kernel([columns[k] for k in block]):
            terms = [(block[k], c) for k, c in enumerate(solution) if c]
            if terms[0][0] < len(movable):
                field = fields[movable[terms[0][0]]] = {}
                for k, c in terms:
                    i, speed = unknowns[k]
                    field[i] = field.get(i, 0) + c * speed
    return fields


def _lowest_form(poly: fmpq_mpoly) -> fmpq_mpoly:
    degrees = (powers := exponents(poly)).sum(axis=1)
    return select_terms(poly, powers, degrees == degrees.min())


def _columns(bases: Sequence[Sequence[fmpq_mpoly]], unknowns: list[tuple[int, fmpq_mpoly]]) -> dict[int, _Column]:
    """Return what each term of a field does to each basis polynomial, modulo its space. Monomials become integers."""
    base = 2 + max(int(p.total_degree()) for basis in bases for p in basis) + int(unknowns[-1][1].total_degree())

    def packed(poly: fmpq_mpoly) -> list[tuple[int, fmpq]]:
        keys = (sum(k * base**i for i, k in enumerate(row) if k) for row in exponents(poly).tolist())
        return list(zip(keys, poly.coeffs(), strict=True))

    shifts = {id(speed): packed(speed)[0][0] for speed in {id(speed): speed for _, speed in unknowns}.values()}
    columns: dict[int, _Column] = {k: defaultdict(fmpq) for k in range(len(unknowns))}
    number = entries = 0
    for basis in bases:
        # In a reduced basis the pivot is the last term of its polynomial, and occurs in no other.
        rewrites = {terms[-1][0]: [(key, -c) for key, c in terms[:-1]] for terms in map(packed, basis)}
        for poly in basis:
            number += 1
            slopes = {i: packed(poly.derivative(i)) for i in variables_of(poly)}
            entries += sum(len(slopes.get(i, ())) for i, _ in unknowns)
            if entries > _MAX_ENTRIES:
                return {}
            for k, (i, speed) in enumerate(unknowns):
                for key, c in slopes.get(i, ()):
                    key += shifts[id(speed)]
                    for other, factor in rewrites.get(key, ((key, 1),)):
                        columns[k][number, other] += c * factor
    return {k: {row: c for row, c in column.items() if c} for k, column in columns.items()}


def _blocks(columns: dict[int, _Column], constants: int) -> list[list[int]]:
    """Drop the unknowns that stand alone in an equation, and group those that are linked to a constant term."""
    rows = defaultdict(set)
    for k, column in columns.items():
        for row in column:
            rows[row].add(k)
    alive = set(columns)
    lonely = [row for row, members in rows.items() if len(members) == 1]
    while lonely:
        for k in list(rows[lonely.pop()]):
            alive.discard(k)
            for row in columns[k]:
                rows[row].discard(k)
                if len(rows[row]) == 1:
                    lonely.append(row)
    blocks = []
    for start in (k for k in range(constants) if k in alive):
        block = [start]
        alive.discard(start)
        for k in block:
            linked = {other for row in columns[k] for other in rows.pop(row, ())} & alive
            alive -= linked
            block += linked
        if len(block) <= _MAX_BLOCK:
            blocks.append(sorted(block))
    return blocks


def _kernel(columns: list[_Column]) -> list[list[fmpq]]:
    """Return the reduced echelon basis of the linear relations among the columns."""
    index = {row: j for j, row in enumerate({row: None for column in columns for row in column})}
    matrix = fmpq_mat(max(len(index), 1), len(columns))
    for k, column in enumerate(columns):
        for row, c in column.items():
            matrix[index[row], k] = c
    integers = matrix.numer_denom()[0]
    basis, nullity = (integers.transpose() * integers).nullspace()
    return fmpq_mat(basis.transpose().tolist()[:nullity]).rref()[0].tolist() if nullity else []
