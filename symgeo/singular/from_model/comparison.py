"""From a density at a point to a sum of squares within constant factors of its K, as in Watanabe's theory."""

import contextlib
from dataclasses import dataclass

import sympy as sp

from symgeo.algebra.balls import proved_sign
from symgeo.algebra.constants import sign_of
from symgeo.algebra.polynomials import TooLarge
from symgeo.errors import SymgeoError
from symgeo.quadrature.evaluation import evaluate
from symgeo.runtime.deadline import Deadline, OutOfTime, call_with_limit
from symgeo.simplify.calculus import with_gammas
from symgeo.simplify.domain import Point
from symgeo.simplify.tidy import size
from symgeo.singular.from_model import divergence
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.generators.ideal import MAX_OUTCOMES, Ideal, Task, complete
from symgeo.singular.from_model.generators.series import require_analytic
from symgeo.singular.from_model.reparametrising import straightened
from symgeo.singular.from_model.tails import Doubt, doubt_about_tails
from symgeo.singular.from_model.true_point import ModelAtTruth, TruePoint

_SHARE_FOR_COORDINATES = 0.1
_SHARE_FOR_IDEAL = 0.4
_SHARE_FOR_TAILS = 0.3
_MAX_SECONDS_PER_STEP = 600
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
    kernel: list[sp.Matrix] | None
    doubt: Doubt | None

    @property
    def rank(self) -> int | None:
        return None if self.kernel is None else len(self.model.family.params) - len(self.kernel)

    @property
    def function(self) -> sp.Expr | list[sp.Expr]:
        if not self.impossible:
            return self.generators
        return sp.Add(*(generator**2 for generator in self.generators), *self.impossible)


def compare(given: ModelAtTruth, deadline: Deadline, *, straighten: bool) -> Comparison:
    def share(part: float) -> float:
        return min(part * deadline.left, _MAX_SECONDS_PER_STEP)

    model, meanings, impossible = given, Point(), None
    if straighten:
        with contextlib.suppress(OutOfTime):
            model, meanings = call_with_limit(share(_SHARE_FOR_COORDINATES), straightened, given)
    ideal = Ideal([Task(model.density, model.truth, [], is_density=True)])
    if meanings:
        ideal.record("Take as coordinates " + ", ".join(f"{z} = {core}" for z, core in meanings.items()) + ".")
    with contextlib.suppress(OutOfTime, TooLarge):  # what is left stays pending, and the result says so
        impossible = call_with_limit(share(_SHARE_FOR_IDEAL), _set_aside_impossible, ideal)
        call_with_limit(share(_SHARE_FOR_IDEAL), complete, ideal)
    generators = list(dict.fromkeys(g for g in map(_plain, ideal.generators) if g != 0))
    kernel = None if impossible else _kernel(generators, ideal, meanings, given.truth)
    doubt = _doubt(model, share(_SHARE_FOR_TAILS)) if impossible is None else None
    if doubt and kernel == [] and not given.edges and _has_fisher_matrix(given, share(_SHARE_FOR_TAILS)):
        doubt = None
    return Comparison(model, meanings, ideal, generators, impossible or [], kernel, doubt)


def _doubt(model: ModelAtTruth, seconds: float) -> Doubt | None:
    try:
        return call_with_limit(seconds, doubt_about_tails, model.density, model.truth, model.region)
    except (OutOfTime, TooLarge):
        return Doubt("the tails could not be checked in time")


def _set_aside_impossible(ideal: Ideal) -> list[sp.Expr] | None:
    """Return the probabilities of the outcomes that the truth rules out, or None if the support cannot be listed."""
    density, truth = ideal.pending[0].function, ideal.pending[0].truth
    if (outcomes := _all_outcomes(density, truth)) is None:
        return None
    possible, impossible = [], []
    for probability, where in outcomes:
        require_analytic(probability, truth.point)
        side = sign_of(truth.at_point(probability))
        if side not in (0, 1):
            raise SymgeoError(
                f"The probability {probability} is not shown to be 0 or more at the point. Check domain=."
            )
        if side:
            possible.append(Task(probability, where, []))
        elif probability != 0:
            impossible.append(probability)
    if impossible:
        ideal.record("The outcomes that the truth rules out add their probabilities to K, not the squares of these.")
        ideal.pending = possible
    return impossible


def _all_outcomes(density: sp.Expr, truth: TruePoint) -> list[tuple[sp.Expr, TruePoint]] | None:
    outcomes = [(density, truth)]
    for x in truth.variables:
        lists = [where.supports[0].values() for _, where in outcomes]
        if any(values is None for values in lists) or sum(len(values or ()) for values in lists) > MAX_OUTCOMES:
            return None
        outcomes = [
            (probability.xreplace({x: value}), where.given(x, value))
            for (probability, where), values in zip(outcomes, lists, strict=True)
            for value in values or ()
        ]
    return outcomes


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
    rows = [[truth.at_point(f.diff(w)) if f.has(w) else 0 for w in truth.params] for f in functions]
    undecided = []

    def is_zero(entry: sp.Expr) -> bool:
        if (side := sign_of(entry)) is None:
            undecided.append(entry)
        return not side

    kernel = sp.Matrix(len(rows), len(truth.params), sp.flatten(rows)).nullspace(iszerofunc=is_zero)
    return None if undecided else kernel


def _has_fisher_matrix(model: ModelAtTruth, seconds: float) -> bool:
    """A definite Fisher matrix settles the matter, whatever the higher moments do."""
    try:
        call_with_limit(seconds, lambda: evaluate(list(divergence.hessian(model)), {}))
    except SymgeoError:
        return False
    return True
