"""Find hidden coordinates from the linear vector fields that preserve a span of polynomials.

A polynomial that is short in some coordinates is usually preserved by many rescalings of them. Those rescalings exist
in any coordinates, and their eigenspaces give the good ones back.
"""

import math
import random
from collections.abc import Iterator, Sequence

from flint import fmpq_mat, fmpq_mpoly, fmpz_mat, fmpz_poly

from symgeo.algebra.polynomials import exponents
from symgeo.runtime.deadline import Deadline

_MAX_UNKNOWNS = 700
_MAX_WORK = 30_000_000
_MAX_TO_REDUCE, _MAX_BITS = 100, 64  # of a lattice to reduce, since a call into FLINT cannot be interrupted
_RANDOM_FIELDS = 400


def split_by_symmetry(
    polys: Sequence[fmpq_mpoly], blocks: list[int], deadline: Deadline
) -> tuple[fmpq_mat, list[int]] | None:
    """Split blocks of consecutive variables into the eigenspaces of one symmetry.

    ``blocks`` holds their sizes. Return a block-diagonal matrix whose columns are the new axes, and the new sizes.
    """
    starts = [sum(blocks[:b]) for b in range(len(blocks))]
    entries = [(s + i, s + j) for s, n in zip(starts, blocks, strict=True) for i in range(n) for j in range(n)]
    unknowns = len(entries) + len(polys) ** 2
    if unknowns > _MAX_UNKNOWNS or unknowns * sum(blocks) * max(map(len, polys)) > _MAX_WORK:
        return None
    best, best_count = None, float(len(blocks))
    for field in _elements(_symmetries(polys, entries)):
        values = iter(field)
        parts = [fmpz_mat(n, n, [next(values) for _ in range(n * n)]) for n in blocks]
        factored = [part.charpoly().factor()[1] for part in parts]
        # An irrational eigenvalue may belong to a rotation, so rational ones count for more.
        count = sum(1 if f.degree() == 1 else 1 / f.degree() ** 2 for factors in factored for f, _ in factors)
        if sum(map(len, factored)) > len(blocks) and (best is None or count > best_count):
            best, best_count = list(zip(starts, parts, factored, strict=True)), count
        if best_count == sum(blocks) or deadline.expired:
            break
    if best is None:
        return None
    axes, sizes = [], []
    for start, part, factors in best:
        for factor, multiplicity in factors:
            space = _kernel(_evaluate(factor**multiplicity, part))
            axes += [[0] * start + vector + [0] * (sum(blocks) - start - len(vector)) for vector in space]
            sizes.append(len(space))
    return fmpq_mat(axes).transpose(), sizes


def _symmetries(polys: Sequence[fmpq_mpoly], entries: list[tuple[int, int]]) -> list[list[int]]:
    """Return a basis of the matrices X, non-zero only at ``entries``, for which each grad(f) . X w lies in the span."""
    size, count = polys[0].context().nvars(), len(polys)
    gradients = [[poly.derivative(i) for i in range(size)] for poly in polys]
    points = random.Random(0)
    reach = 3 + int(exponents(polys[0]).max())
    rows = []
    for _ in range(len(entries) + count + 10 if count == 1 else len(entries) // 2 + count + 10):
        point = [points.randint(-reach, reach) for _ in range(size)]
        values = [poly(*point) for poly in polys]
        for k, gradient in enumerate(gradients):
            slopes = [derivative(*point) for derivative in gradient]
            in_span = [0] * (k * count) + values + [0] * ((count - 1 - k) * count)
            rows.append(in_span + [slopes[i] * point[j] for i, j in entries])
    equations = fmpq_mat(rows).numer_denom()[0]
    fields = (vector[count**2 :] for vector in _kernel(equations.transpose() * equations if count > 1 else equations))
    return [field for field in fields if any(field)]


def _kernel(matrix: fmpz_mat) -> list[list[int]]:
    """Return a basis of short integer vectors."""
    columns, nullity = matrix.nullspace()
    if nullity == 0:
        return []
    vectors = []
    for vector in columns.transpose().tolist()[:nullity]:
        divisor = math.gcd(*map(int, vector))
        vectors.append([int(x) // divisor for x in vector])
    if nullity > _MAX_TO_REDUCE or nullity == 1 or max(abs(x) for v in vectors for x in v).bit_length() > _MAX_BITS:
        return vectors
    # Dividing by the column lattice fills in the integer points of the span that the basis misses.
    basis = fmpz_mat(vectors)
    # LLL finds a basis of it in polynomial time, whereas FLINT's Hermite form can take minutes.
    lattice = fmpz_mat([row for row in basis.transpose().lll().tolist() if any(row)]).transpose()
    saturated = fmpq_mat(lattice).solve(fmpq_mat(basis)).numer_denom()[0]
    return [[int(x) for x in row] for row in saturated.lll().tolist()]


def _elements(basis: list[list[int]]) -> Iterator[list[int]]:
    yield from basis
    choices = random.Random(0)
    for _ in range(min(_RANDOM_FIELDS, 3 ** len(basis)) if len(basis) > 1 else 0):
        chosen = choices.sample(basis, min(len(basis), choices.randint(2, 4)))
        multiples = [choices.choice((-2, -1, -1, 1, 1, 2)) for _ in chosen]
        yield [sum(m * x for m, x in zip(multiples, column, strict=True)) for column in zip(*chosen, strict=True)]


def _evaluate(polynomial: fmpz_poly, matrix: fmpz_mat) -> fmpz_mat:
    identity = matrix**0
    value = identity * 0
    for coefficient in reversed(polynomial.coeffs()):
        value = value * matrix + identity * coefficient
    return value
