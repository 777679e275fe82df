"""See the generators as the entries of an array, from the variables that each of them contains."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from flint import fmpq_mpoly

from symgeo.algebra.polynomials import variables_of

# The positions of some generators, and the variables that occur in just those.
Slices = dict[frozenset[int], list[int]]


def slices_of(polys: Sequence[fmpq_mpoly]) -> Slices:
    holders = defaultdict(list)
    for j, poly in enumerate(polys):
        for i in variables_of(poly):
            holders[i].append(j)
    slices = defaultdict(list)
    for i in sorted(holders):
        slices[frozenset(holders[i])].append(i)
    return dict(slices)


def axes_of(slices: Slices, count: int) -> list[Slices]:
    """Return the families of parallel slices that share out the `count` generators, as the rows of a matrix do."""
    families = ({s: slices[s] for s in slices if s == own or s.isdisjoint(own)} for own in slices if 0 in own)
    return [family for family in families if sorted(j for s in family for j in s) == list(range(count))]


def as_text(matrix: Iterable[Iterable[object]]) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(map(str, row)) for row in matrix)
