"""Replace many weighted values by few, which give almost the same sum for any function that is smooth in each cell.

The sorted values are cut into cells, and each cell is replaced by its three-point Gauss rule, which has the same first
six moments (Golub and Welsch, 1969). The result is weighted values again, so summaries merge by concatenation.
"""

import numpy as np

from symgeo.estimation.online.rows import Rows

_NODES = 3
_TAIL_CELLS = 8  # for each factor e by which the mass beyond a cell falls
_LEAST_SHARE = 1e-12  # of the mass, beyond which the tails get no further cells
_EXTREMES = 8  # values at each end that stay as they are: a support that moves depends on them
_GRADING = 3.0  # a cell this many times as wide as a neighbour is halved
_GRADING_ROUNDS, _HALVED_AT_ONCE = 8, 48
_CLUMP, _CROWDING, _MOST_CLUMPS = 8, 30.0, 128  # so many values in a row, so much denser than those around them


def tabulated(rows: Rows) -> Rows:
    """Return the distinct values in order, with their weights."""
    if rows.weights is None:
        values = np.sort(rows.data[0])
    else:
        order = np.argsort(rows.data[0])
        values = rows.data[0][order]
    starts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
    if rows.weights is None:
        return Rows(values[starts][None], np.diff(starts, append=len(values)).astype(float))
    return Rows(values[starts][None], np.add.reduceat(rows.weights[order], starts))


def compressed(table: Rows, cells: int, breaks: np.ndarray) -> Rows:
    """Summarise a table in about so many cells, and some more in the tails. A cell starts at each of ``breaks``."""
    values, weights = table.data[0], table.counts
    starts = _graded(values, np.union1d(_cut_by_rank(weights, cells), breaks))
    sizes = np.diff(starts, append=len(values))
    crowded = sizes > _NODES
    inside = np.repeat(crowded, sizes)
    nodes, masses = _gauss_rules(values[inside], weights[inside], sizes[crowded])
    kept = masses > 0
    return tabulated(Rows(np.append(values[~inside], nodes[kept])[None], np.append(weights[~inside], masses[kept])))


def clumps(table: Rows, cells: int) -> np.ndarray:
    """Return where runs of values start and end that lie far closer together than the others in their cell."""
    values, reach = table.data[0], max(table.n // cells, 4 * _CLUMP)
    starts = np.arange(reach, table.n - reach - _CLUMP, _CLUMP // 2)
    around = (values[starts + _CLUMP + reach] - values[starts - reach]) / (_CLUMP + 2 * reach)
    crowding = around * _CLUMP / (values[starts + _CLUMP] - values[starts])
    crowded = np.flatnonzero(crowding > _CROWDING)
    chosen = starts[crowded[np.argsort(-crowding[crowded])[:_MOST_CLUMPS]]]
    return np.append(chosen, chosen + _CLUMP)


def _cut_by_rank(weights: np.ndarray, cells: int) -> np.ndarray:
    """Return where the cells start: they have equal masses in the middle, and shrink geometrically in the tails."""
    n, below = len(weights), np.cumsum(weights)
    tail = np.exp(np.arange(np.log(_LEAST_SHARE), np.log(_TAIL_CELLS / cells), 1 / _TAIL_CELLS))
    levels = np.concatenate([tail, np.arange(_TAIL_CELLS, cells - _TAIL_CELLS + 1) / cells, 1 - tail[::-1]])
    starts = np.searchsorted(below, levels * below[-1]).clip(max=n - 1)
    after_atoms = starts[weights[starts] * cells > below[-1]] + 1
    ends = np.arange(_EXTREMES + 1)
    return np.concatenate([ends, starts, after_atoms, n - ends]).clip(0, n - 1)


def _graded(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Halve the cells that are much wider than a neighbour, so that none bridges a gap or the flank of a sharp peak."""
    for _ in range(_GRADING_ROUNDS):
        ends = np.append(starts[1:], len(values)) - 1
        widths = values[ends] / 2 - values[starts] / 2
        beside = np.concatenate([[np.inf], np.where(ends - starts < _NODES, np.inf, widths), [np.inf]])
        ratios = np.where(ends - starts < _NODES, 0.0, widths / np.minimum(beside[:-2], beside[2:]))
        wide = np.flatnonzero(ratios > _GRADING)
        if not len(wide):
            break
        wide = wide[np.argsort(-ratios[wide])[:_HALVED_AT_ONCE]]
        starts = np.union1d(starts, np.searchsorted(values, values[starts[wide]] + widths[wide]))
    return starts


def _gauss_rules(values: np.ndarray, weights: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes and weights of each cell, from the recurrence of its orthonormal polynomials."""
    starts = np.cumsum(sizes) - sizes
    left, right, masses = values[starts], values[starts + sizes - 1], np.add.reduceat(weights, starts)
    u = (values - np.repeat(left, sizes)) / np.repeat(right - left, sizes)
    jacobi = np.zeros((len(sizes), _NODES, _NODES))
    current, previous = np.sqrt(weights / np.repeat(masses, sizes)), np.zeros(len(values))
    for k in range(_NODES):
        following = u * current - previous
        jacobi[:, k, k] = np.add.reduceat(following * current, starts)
        if k + 1 < _NODES:
            following -= np.repeat(jacobi[:, k, k], sizes) * current
            jacobi[:, k + 1, k] = np.sqrt(np.add.reduceat(following * following, starts))
            norms = np.repeat(np.maximum(jacobi[:, k + 1, k], 1e-300), sizes)
            current, previous = following / norms, norms * current
    roots, vectors = np.linalg.eigh(jacobi)
    nodes = left[:, None] + (right - left)[:, None] * roots
    return nodes.clip(left[:, None], right[:, None]), masses[:, None] * vectors[:, 0] ** 2
