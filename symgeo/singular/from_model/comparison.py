"""From a density at a point to a sum of squares within constant factors of its K, as in Watanabe's theory."""

import contextlib
from dataclasses import dataclass, replace

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.algebra.sizes import TooLarge
from symgeo.runtime.deadline import OutOfTime
from symgeo.simplify.calculus import differentiate, with_gammas
from symgeo.simplify.domain import Point
from symgeo.simplify.fractions import TooManyTerms
from symgeo.simplify.tidy import size
from symgeo.singular.from_model.budget import Budget
from symgeo.singular.from_model.cells import Cell, true_support
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.generators.ideal import Ideal, Task, complete
from symgeo.singular.from_model.reparametrising import in_tanh_coordinates, straightened
from symgeo.singular.from_model.tails.domination import Doubt, doubt_about_tails, first_doubt
from symgeo.singular.from_model.true_point import ModelAtTruth, TruePoint
from symgeo.singular.from_model.witnesses import proved_sign

_SHARE_FOR_COORDINATES = 0.1
_SHARE_FOR_STEP = 0.4
_MAX_SIZE_CANCELLED = 150


@dataclass(frozen=True)
class Comparison:
    """K is comparable to the squares of the ideal's generators, plus the probabilities of the ``impossible`` outcomes.

    Given a ``doubt``, that is proved only as a lower bound on K. All is in the coordinates of ``model``, and
    ``meanings`` gives the new ones among these in the model's parameters, to which ``kernel`` and ``rank`` refer.
    """

    model: ModelAtTruth
    meanings: Point
    ideal: Ideal
    generators: list[sp.Expr]
    impossible: list[sp.Expr]
    doubt: Doubt | None
    kernel: list[sp.Matrix] | None = None

    @property
    def rank(self) -> int | None:
        return None if self.kernel is None else len(self.model.family.params) - len(self.kernel)

    @property
    def function(self) -> sp.Expr | list[sp.Expr]:
        return self.plus(()) if self.impossible else self.generators

    def plus(self, weights: tuple[sp.Expr, ...]) -> sp.Expr:
        return sp.Add(*(generator**2 for generator in self.generators), *self.impossible, *weights)


def compare(given: ModelAtTruth, budget: Budget, *, straighten: bool) -> Comparison:
    """Each step has a share of the time. One that runs out leaves a weaker statement, which is still true."""
    model, meanings = given, Point()
    if straighten:
        with contextlib.suppress(OutOfTime):
            model, meanings = budget.share(_SHARE_FOR_COORDINATES).call(straightened, given)
    ideal = Ideal([Task(model.density, model.truth, [], is_density=True)])
    if meanings:
        ideal.record("Take as coordinates " + ", ".join(f"{z} = {core}" for z, core in meanings.items()) + ".")
    impossible: list[sp.Expr] = []
    doubt: Doubt | None = Doubt("the tails were not checked within the limits of time and size")
    with contextlib.suppress(OutOfTime, TooLarge):  # what is left stays pending, and the result says so
        possible, impossible = budget.share(_SHARE_FOR_STEP).call(_set_aside_impossible, ideal)
        with contextlib.suppress(OutOfTime, TooLarge, TooManyTerms):
            budget.share(_SHARE_FOR_STEP).call(complete, ideal)
        with_tails = [] if ideal.is_normal else [cell for cell in possible if cell[1].variables]
        doubt = budget.share(_SHARE_FOR_STEP).call(first_doubt, (doubt_about_tails(*cell) for cell in with_tails))
    comparison = Comparison(model, meanings, ideal, ideal.generators, impossible, doubt)
    with contextlib.suppress(OutOfTime):
        comparison = budget.share(_SHARE_FOR_STEP).call(_tidied, comparison, given.truth, straighten)
    return comparison


def _set_aside_impossible(ideal: Ideal) -> tuple[list[Cell], list[sp.Expr]]:
    possible, impossible = true_support(ideal.pending[0].function, ideal.pending[0].truth)
    if impossible:
        ideal.record("The outcomes that the truth rules out add their probabilities to K, not the squares of these.")
        ideal.pending = [Task(probability, where, []) for probability, where in possible]
    return possible, impossible


def _tidied(comparison: Comparison, truth: TruePoint, straighten: bool) -> Comparison:
    """Shorten the generators, and find the kernel."""
    model, meanings, ideal = comparison.model, comparison.meanings, comparison.ideal
    generators = list(dict.fromkeys(g for g in map(_plain, comparison.generators) if g != 0))
    if straighten and not (meanings or ideal.pending or comparison.impossible or comparison.doubt):
        model, generators, meanings = in_tanh_coordinates(model, generators)
    kernel = None if comparison.impossible else _kernel(generators, ideal, meanings, truth)
    return replace(comparison, model=model, meanings=meanings, generators=generators, kernel=kernel)


def _plain(generator: sp.Expr) -> sp.Expr:
    """Drop a constant factor, and see whether a short generator cancels, as sin(a)**2 + cos(a)**2 - 1 does."""
    with contextlib.suppress(TooLarge):
        if size(generator) < _MAX_SIZE_CANCELLED and Atoms().is_zero(generator):
            return sp.S.Zero
    factors = (f for f in sp.Mul.make_args(generator) if f.free_symbols or not proved_sign(f))
    generator = with_gammas(sp.Mul(*factors))
    return -generator if generator.could_extract_minus_sign() else generator


def _kernel(generators: list[sp.Expr], ideal: Ideal, meanings: Point, truth: TruePoint) -> list[sp.Matrix] | None:
    """Return the kernel of the Fisher matrix, which is that of the generators' Jacobian."""
    if not all(len(task.truncations) > 1 for task in ideal.pending):  # a variance first shows at order 2
        return None
    first = [task.truncations[1] for task in ideal.pending]
    functions = [*generators, *(cut.generator(form) for cut in first for form in cut.forms)]
    functions = [function.xreplace(meanings) for function in functions]
    rows = [[truth.at_point(differentiate(f, w)) for w in truth.params] for f in functions]
    undecided = []

    def is_zero(entry: sp.Expr) -> bool:
        if (side := sign_of(entry)) is None:
            undecided.append(entry)
        return not side

    kernel = sp.Matrix(len(rows), len(truth.params), sp.flatten(rows)).nullspace(iszerofunc=is_zero)
    return None if undecided else kernel
