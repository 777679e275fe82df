"""A numerical estimate of the learning coefficient, which shares no reasoning with the exact engine."""

import math
import numbers
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symgeo.display import Displayed, Row
from symgeo.errors import SymgeoError, SymgeoWarning
from symgeo.model import Model, family_of
from symgeo.reading.expressions import read_conditions
from symgeo.reading.types import ConstraintsLike, ExprLike, PointLike, SymbolsLike
from symgeo.runtime.deadline import OutOfTime, call_with_limit, read_timeout
from symgeo.runtime.progress import progress_bar
from symgeo.singular.coefficient.learning_coefficient import resolve
from symgeo.singular.coefficient.search.branching import NotIntegrable
from symgeo.singular.from_model.activation import regions
from symgeo.singular.from_model.cells import cells
from symgeo.singular.from_model.tails.domination import Doubt, doubt_about_tails, first_doubt
from symgeo.singular.from_model.true_point import ModelAtTruth, TruePoint, read_model_at_truth
from symgeo.singular.monte_carlo.targets import FormulaTarget, ModelTarget
from symgeo.singular.monte_carlo.tempering import GROUPS, LAST_LOG_N, Floats, Population, Stage, Target
from symgeo.singular.problem import Problem, read_problem

_MAX_PARTICLES = 100_000
_RADIUS = 0.25
_MAX_BOXES = 4
_START_ROUNDS = 300
_LARGEST_MEAN = 100
_LEAST_LOG_N = 8
_SOUND_LOG_N = 20
_NEARLY_ZERO = 0.025
_GAIN_AT_POLE = 10
# A group slows down for about this long, in log n, before it shows as stuck.
_SLOWING_LOG_N = 6
# A second pole at a gap g, with weight c, adds g*c/(c + n**g) to the curve. Over all gaps that is at most
# W(c/e)/log(n), with Lambert's W; this allows for c up to 4/3.
_SECOND_POLE = 0.35
# A pole that dies slowly passes for a logarithm, so this share of the fitted correction is held in doubt.
_FALSE_LOGARITHM = 0.25
# Beyond this ratio of its coefficients, a small term of K may first count at an n that floats do not reach.
_MAX_SPREAD = 1e10

# What can stop the sampler early, and the cure.
_TIME = "The time limit", "Raise timeout=, or lower particles="
_ROUNDING = "Rounding error in K", "Write K as a sum of squares, or raise radius="
_STUCK = "A population that stuck in a valley of K", "Raise particles=, or lower radius="


@dataclass(frozen=True, repr=False)
class EstimatedCoefficient(Displayed):
    """A Monte Carlo estimate of a learning coefficient. It is not a proof.

    Attributes
    ----------
    value, error : float
        The estimate and its standard error, which includes an allowance for the extrapolation in n. It is infinite for
        a model with heavy tails, and where the coefficients or curvatures of K differ by a factor above 1e10.
    multiplicity : int
        A guess, far less sure than the value.
    log_n, curve : tuple of float
        The mean of ``n*K`` at each ``log(n)``, which tends to the coefficient. K is scaled to about 1 on the box.
    """

    value: float
    error: float
    multiplicity: int
    log_n: tuple[float, ...] = field(compare=False)
    curve: tuple[float, ...] = field(compare=False)

    def __float__(self) -> float:
        return self.value

    def _title(self) -> str:
        return "Estimate of the learning coefficient (Monte Carlo, not a proof)"

    def _rows(self) -> Sequence[Row]:
        return [
            Row("estimate", round(self.value, 4), r"\hat\lambda"),
            Row("standard error", round(self.error, 4)),
            Row("likely multiplicity", self.multiplicity),
            Row("largest log n", round(self.log_n[-1], 1)),
        ]


def estimate_learning_coefficient(
    K: ExprLike | Sequence[ExprLike] | Model,
    variables: SymbolsLike | None = None,
    *,
    prior: ExprLike = 1,
    at: PointLike | None = None,
    constraints: ConstraintsLike = (),
    radius: float | None = None,
    particles: int | None = None,
    seed: int | None = 0,
    progress: bool | None = None,
    timeout: float | None = 120,
) -> EstimatedCoefficient:
    """Estimate the learning coefficient by tempered sequential Monte Carlo, with an error bar.

    Under the density proportional to ``exp(-n*K)*prior`` on a box, the mean of ``n*K`` is
    ``lambda - (m - 1)/log(n) + ...``. It is sampled up to the largest n that floats allow, and both terms are fitted.

    Parameters
    ----------
    K : expression, list or Model
        A function that is not negative; a list of generators, meaning the sum of their squares; or a model, meaning
        its divergence from the law at ``at``, within its domain.
    variables, prior, at, constraints
        As for `learning_coefficient`. With ``at="global"`` the box lies around the origin.
    radius : float, optional
        Half the side of the box. The estimate is that of the worst zero in it. By default it is 3 for ``at="global"``,
        and otherwise 1/4, or less if the particles gather away from the point.
    particles : int, optional
        By default 1200, or 600 for a model. The random error falls as its inverse square root.
    seed : int or None
        The same seed gives the same estimate. None draws a fresh one.
    progress : bool or None
        Whether to show a progress bar. None shows it on a terminal.
    timeout : float or None
        Seconds, after which the fit uses the values of n reached so far, with a warning.

    Examples
    --------
    >>> estimate = estimate_learning_coefficient("x^2*y^2", particles=400)
    >>> abs(estimate.value - 0.5) < 0.05, estimate.multiplicity
    (True, 2)
    """
    seconds = read_timeout(timeout)
    _check_options(radius, particles, seed)
    run = _Sampling(np.random.default_rng(seed), particles)

    def sample(bar: Any) -> tuple[str, str]:
        if not isinstance(K, Model):
            problem = read_problem(K, variables, prior, at, constraints)
            own = radius or (3 if problem.is_global else None)
            _require_finite_mass(problem, own)
            return run.zoom(partial(_of_formula, problem), own, _RADIUS, bar)
        if variables is not None or at is None:
            raise SymgeoError("For a Model, give the true parameter as at=, and leave out variables=.")
        model = read_model_at_truth(family_of(K), at, prior)
        model.require_numeric_prior("sampling")
        _require_finite_mass(_prior_of(model, constraints), radius)
        if doubt := _doubt(model):
            run.doubt = f"The sampler does not see the tails, and {doubt.reason}."
        return run.zoom(partial(_of_model, model, constraints, run.rng), radius, _radius_within(model.truth), bar)

    layout = "{l_bar}{bar}| {elapsed}"
    with np.errstate(all="ignore"), progress_bar(progress, total=LAST_LOG_N, desc="log n", bar_format=layout) as bar:
        try:
            stop = call_with_limit(seconds, sample, bar)
        except OutOfTime:
            stop = _TIME
    _check_reach(run.stages, stop)
    estimate = _fit(run.stages, run.dimension)
    if estimate.value < _NEARLY_ZERO and run.log_prior_gain > _GAIN_AT_POLE:  # one that the engine could not judge
        raise SymgeoError("The prior has infinite mass near the zeros of K, or nearly so. Give it a weaker pole.")
    if run.doubt:
        warnings.warn(f"{run.doubt} The estimate has no error bar.", SymgeoWarning, stacklevel=2)
    return replace(estimate, error=math.inf) if run.doubt else estimate


@dataclass
class _Sampling:
    """What the sampler has found, which outlasts a time-out. A ``doubt`` says why there is no error bar."""

    rng: np.random.Generator
    particles: int | None
    stages: list[Stage] = field(default_factory=list)
    dimension: int = 0
    log_prior_gain: float = 0.0
    doubt: str | None = None

    def zoom(self, build: Callable[[float], Target], given: float | None, radius: float, bar: Any) -> tuple[str, str]:
        """Sample a box. Unless its radius is ``given``, shrink it while the particles gather at another, worse zero."""
        for _ in range(_MAX_BOXES):
            target = build(float(given or radius))
            if target.spread > _MAX_SPREAD:
                self.doubt = self.doubt or "The coefficients of K differ so much that the sampler may miss a term."
            stop, population = self._cool(target, bar)
            if given or not (radius := population.distance_from_origin() / 2):
                return stop
        self.doubt = self.doubt or "Worse zeros of K lie very near the point."
        return stop

    def _cool(self, target: Target, bar: Any) -> tuple[tuple[str, str], Population]:
        count, sweeps = (600, 10) if isinstance(target, ModelTarget) else (1200, min(2 + 3 * target.dimension, 15))
        population = Population(
            target, _start(target, (self.particles or count) // GROUPS * GROUPS, self.rng), self.rng
        )
        self.stages, self.dimension = [], target.dimension
        typical = np.median(population.log_prior)
        for stage in population.stages(sweeps):
            if stage.means.min() > _LARGEST_MEAN + 2 * target.dimension:
                raise SymgeoError("The sampler finds no zero of K in the box. Check K and at=, or raise radius=.")
            if stage.is_stuck:
                self.stages = [earlier for earlier in self.stages if earlier.log_n < stage.log_n - _SLOWING_LOG_N]
                return _STUCK, population
            self.stages.append(stage)
            self.log_prior_gain = float(np.median(population.log_prior) - typical)
            bar.update(stage.log_n - bar.n)
        return _ROUNDING, population


def _check_options(radius: Any, particles: Any, seed: Any) -> None:
    if radius is not None and not (isinstance(radius, numbers.Real | sp.Number) and 0 < float(radius) < math.inf):
        raise SymgeoError(f"radius is {radius!r}. Give a positive number, such as 0.25.")
    if particles is not None and not (
        isinstance(particles, numbers.Integral) and 10 * GROUPS <= int(particles) <= _MAX_PARTICLES
    ):
        raise SymgeoError(f"particles is {particles!r}. Give an integer from {10 * GROUPS} to {_MAX_PARTICLES:,}.")
    if seed is not None and not (isinstance(seed, numbers.Integral) and int(seed) >= 0):
        raise SymgeoError(f"seed is {seed!r}. Give an integer that is not negative, or None.")


def _require_finite_mass(problem: Problem, radius: float | None) -> None:
    """A sample need not show an infinite mass, so the exact engine looks at the prior's poles. It never sees K."""
    variables = problem.variables
    poles = [part.base for part in problem.prior.atoms(sp.Pow) if part.exp.is_negative and part.has(*variables)]
    if not poles:
        return
    point = problem.point or dict.fromkeys(variables, sp.S.Zero)
    zeros, region = [w - value for w, value in point.items()], list(problem.constraints)
    if problem.is_global:
        zeros = [sp.Mul(*poles)]
        region += [sp.Le(side * w, sp.Rational(float(radius or _RADIUS))) for w in variables for side in (1, -1)]
    at: PointLike = "global" if problem.is_global else point
    try:
        resolve(zeros, variables, prior=problem.prior, at=at, constraints=region, timeout=None)
    except (NotIntegrable, OutOfTime):
        raise
    except SymgeoError:  # the sampler takes more priors than the engine does
        pass


def _prior_of(model: ModelAtTruth, constraints: Any) -> Problem:
    options = model.options
    options["constraints"] += read_conditions(constraints, model.family.user_symbols)
    return read_problem(0, **options)


def _of_formula(problem: Problem, radius: float) -> Target:
    if constants := [symbol.name for symbol in problem.symbols if symbol not in problem.variables]:
        raise SymgeoError(
            f"Sampling needs numbers for {', '.join(constants)}. Put them in, or list them in variables=."
        )
    point = problem.point or dict.fromkeys(problem.variables, sp.S.Zero)
    target = FormulaTarget(problem.function, point, problem.prior, problem.constraints, radius)
    if not problem.is_global and abs(value := target.energy(np.zeros((len(point), 1)))[0]) > 1e-12:
        raise SymgeoError(f"K is {value:.6g} at the point, not 0. Pass a zero of K as at=, or at='global'.")
    return target


def _doubt(model: ModelAtTruth) -> Doubt | None:
    parts = (cell for region in regions(model) for cell in cells(region.density, region.truth))
    return first_doubt(doubt_about_tails(density, truth) for density, truth in parts if truth.variables)


def _of_model(model: ModelAtTruth, constraints: Any, rng: np.random.Generator, radius: float) -> Target:
    family = model.family
    own = [family.from_user(condition) for condition in read_conditions(constraints, family.user_symbols)]
    conditions = [*own, *(sp.Ge(boundary, 0, evaluate=False) for boundary in model.truth.boundaries)]
    return ModelTarget(model, conditions, radius, rng)


def _radius_within(truth: TruePoint) -> float:
    """Keep the box off those edges of the domain that the point is not on, where K may have worse zeros."""
    gaps = [float(truth.at_point(boundary)) / len(boundary.free_symbols) for boundary in truth.boundaries]
    return min([_RADIUS, *(gap / 2 for gap in gaps if gap > 0)])


def _start(target: Target, count: int, rng: np.random.Generator) -> Floats:
    """Draw uniform points of the box where the prior is positive and K is finite."""
    kept = np.empty((target.dimension, 0))
    for _ in range(_START_ROUNDS):
        w = rng.uniform(-target.radius, target.radius, (target.dimension, count))
        w = w[:, np.isfinite(target.log_prior(w))]
        energy = target.energy(w)
        if len(energy) and np.nan_to_num(energy).min() < -1e-12:
            witness = ", ".join(f"{offset:.4g}" for offset in w[:, np.nan_to_num(energy).argmin()])
            raise SymgeoError(f"K is negative at the offset ({witness}) from the point. Check K, or lower radius=.")
        kept = np.hstack([kept, w[:, np.isfinite(energy)]])
        if kept.shape[1] >= count:
            break
    if kept.shape[1] < 10 * GROUPS:
        raise SymgeoError("Almost no point of the box meets the constraints and has a finite K. Check them, and at=.")
    if not np.quantile(target.energy(kept), 0.95) > 1e-280:
        raise SymgeoError("K is zero, or too small for floats, on the whole box. Check K, or raise radius=.")
    return kept[:, np.arange(count) % kept.shape[1]]


def _check_reach(stages: list[Stage], stop: tuple[str, str]) -> None:
    reached = stages[-1].log_n if stages else 0.0
    cause, cure = stop
    if reached < _LEAST_LOG_N:
        raise SymgeoError(f"{cause} stopped the sampler at log n = {reached:.0f}, too soon for an estimate. {cure}.")
    if stop == _TIME or reached < _SOUND_LOG_N:
        message = f"{cause} stopped the sampler at log n = {reached:.0f}, so the estimate is rough. {cure}."
        warnings.warn(message, SymgeoWarning, stacklevel=3)


def _fit(stages: list[Stage], dimension: int) -> EstimatedCoefficient:
    """Fit lambda - b/(log n + 2) to each group. The spread of the groups and of two windows gives the error."""
    log_n, means = np.array([stage.log_n for stage in stages]), np.array([stage.means for stage in stages])
    design = np.column_stack([np.ones(len(log_n)), -1 / (log_n + 2)])

    def fitted(share: float) -> Floats:
        window = log_n >= share * log_n[-1]
        return np.linalg.lstsq(design[window], means[window], rcond=None)[0]

    (values, slopes), later = fitted(0.3), fitted(0.5)[0]
    value, slope = float(values.mean()), float(slopes.mean())
    if slope > dimension:  # no multiplicity is so high: the curve has stepped up to another level
        last = means[log_n >= 0.85 * log_n[-1]]
        value, slope, later = float(last.mean()), 0.0, values
    elif slope < 0:  # no multiplicity makes the curve fall, so its late level is the better estimate
        value = float(means[log_n >= 0.5 * log_n[-1]].mean())
    unresolved = (_SECOND_POLE + _FALSE_LOGARITHM * max(slope, 0)) / log_n[-1]
    parts = values.std(ddof=1) / math.sqrt(GROUPS), (later.mean() - value) / 2, unresolved
    multiplicity = min(max(1 + round(slope), 1), dimension)
    curve = tuple(means.mean(axis=1).tolist())
    return EstimatedCoefficient(value, math.hypot(*parts), multiplicity, tuple(log_n.tolist()), curve)
