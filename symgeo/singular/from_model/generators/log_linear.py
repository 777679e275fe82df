"""Polynomial generators for a law on finitely many outcomes that is built from exponentials, as a Boltzmann machine is.

Ratios of probabilities are free of the partition function. They are rational in ``t = tanh(u/2)``, for the exponents u,
and their Walsh coefficients are short: for a hidden unit with weights u, the products of an even number of the t.
"""

import math
from functools import reduce

import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra.polynomials import multiply, to_expression
from symgeo.singular.from_model.cells import outcomes
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.generators.inner_expressions import depends
from symgeo.singular.from_model.true_point import TruePoint
from symgeo.singular.from_model.witnesses import proved_sign


def walsh_generators(density: sp.Expr, truth: TruePoint) -> list[sp.Expr] | None:
    """Return generators of the whole ideal, or None if the density has no partition function of exponentials."""
    normaliser, kernel = density.as_independent(*truth.variables, as_Add=False)
    levels = [support.values() for support in truth.supports]
    if not (depends(normaliser, truth.params) and kernel.has(sp.exp, sp.cosh)) or None in levels or len(levels) < 2:
        return None
    if (listed := outcomes(kernel, truth, truth.variables)) is None:
        return None
    atoms = Atoms()
    weights = atoms.cleared([atoms.embed(weight) for weight, _ in listed])
    common = reduce(fmpq_mpoly.gcd, weights)
    weights, meanings = [weight / common for weight in weights], list(atoms.meanings)
    for index, meaning in enumerate(meanings):
        step = math.gcd(*(int(powers[index]) for weight in weights for powers in weight.monoms()))
        if step and isinstance(meaning, sp.exp) and depends(meaning, truth.params):
            weights, meanings[index] = _in_tanh(weights, index, step, atoms), sp.tanh(step * meaning.exp / 2)
    total, *rest = (to_expression(c, meanings) for c in _contrasts(weights, [len(values or ()) for values in levels]))
    if not proved_sign(total, truth.point):
        return None
    return [c - total * truth.at_point(c) / truth.at_point(total) for c in rest if c != 0]


def _in_tanh(weights: list[fmpq_mpoly], index: int, step: int, atoms: Atoms) -> list[fmpq_mpoly]:
    """Put ``(1 + t)/(1 - t)`` for a power of one atom, and clear the denominator of all the weights."""
    t, top = atoms.context.gen(index), max(int(weight.degrees()[index]) for weight in weights) // step
    images = [(1 + t) ** k * (1 - t) ** (top - k) for k in range(top + 1)]
    parts = (atoms.by_power(weight, index).items() for weight in weights)
    return [sum((multiply(part, images[k // step]) for k, part in terms), atoms.zero) for terms in parts]


def _contrasts(table: list[fmpq_mpoly], shape: list[int]) -> list[fmpq_mpoly]:
    """Along each axis of a table, put the sum first, and then the differences from the first entry."""
    if not shape:
        return table
    width = len(table) // shape[0]
    first, *others = (_contrasts(table[k : k + width], shape[1:]) for k in range(0, len(table), width))
    sums = [sum(entries[1:], entries[0]) for entries in zip(first, *others, strict=True)]
    return sums + [entry - base for row in others for entry, base in zip(row, first, strict=True)]
