"""Find the highest maximum of a batch's likelihood: climb from many starts on a sample, then on ever more rows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.batch.edges import best_kink
from symgeo.estimation.batch.newton_steps import value_noise
from symgeo.estimation.batch.predictors import has_normal_noise, parameters_with_role, predictor_of, unwound
from symgeo.estimation.batch.ripples import other_maxima
from symgeo.estimation.batch.samples import CONTENDING, sample_of
from symgeo.estimation.batch.spurious import judged_ascent
from symgeo.estimation.batch.starts import Starts
from symgeo.estimation.batch.valleys import end_of_valley, overshot
from symgeo.estimation.likelihood.jets import is_well_conditioned, scaled_spectrum
from symgeo.estimation.likelihood.log_likelihood import Batch

_EXPLORED_ROWS, _EXPLORED_PER_PARAMETER = 1024, 40
_GROWTH = 32  # of the sample, from one stage to the next
_SAME_HEIGHT, _DISTINCT_HEIGHT, _SAME_LIMIT = 1e-6, 1e-3, 0.1
_MOST_CONTENDERS = 4
_FEW_PARAMETERS = 12  # with more, climbs are costly, and one that does not settle is taken to have met redundancy
_STARTS_PER_PARAMETER, _MOST_STARTS, _MOST_COSTLY_STARTS = 5, 40, 16
_MOST_AGREEING, _MOST_SPIKES, _MOST_LOST = 6, 8, 4
_MOST_RESTARTS = 3
_MIRRORED = 1e-13  # the relative difference of heights that only rounding sets apart
_CHECKED_ROWS = 3
_LEAST_WEIGHT, _MOST_WEIGHT = 0.5, 1e9  # on average
_SHELF_CURVATURE, _VALLEY_CURVATURE = 1e-5, 1e-6  # of the information scaled to a unit diagonal


@np.errstate(all="ignore")
def maximise(batch: Batch, initial: Mapping[str, float] | None = None) -> LocalMaximum:
    """Return the highest maximum found. Among equal ones, that reached from ``initial`` wins."""
    likelihood, initial = batch.likelihood, initial or {}
    if batch.weights is not None and (mean := batch.weights.mean()) > 0 and not _LEAST_WEIGHT <= mean <= _MOST_WEIGHT:
        # Heights are told apart in units of one observation, which tiny weights or vast ones would blur.
        unit = mean if mean < 1 else 2 * mean / _MOST_WEIGHT
        best = maximise(replace(batch, weights=batch.weights / unit), initial)
        return best._replace(value=best.value * unit, jet=best.jet._replace(n=batch.n, sums=best.jet.sums * unit))
    size = max(_EXPLORED_ROWS, _EXPLORED_PER_PARAMETER * len(likelihood.params))
    # Which rows keep a wall in place is not known beforehand if it moves with covariates.
    needs_all = likelihood.covariates and any(wall.has(*likelihood.columns) for wall in likelihood.walls)
    is_few = needs_all or batch.data.shape[1] <= 2 * size
    optima = _explore(Starts(batch, batch, initial)) if is_few else _by_samples(batch, size, initial)
    best = _highest(batch, optima)
    if scanned := other_maxima(batch, best, initial):
        best = _highest(batch, [best, *scanned])
    best = _unmirrored(batch, _settled(batch, best_kink(batch, _with_others(best, optima + scanned))), initial)
    centres = np.array([initial.get(name, 0.0) for name in likelihood.names])
    return best._replace(point=unwound(likelihood, best.point, centres))


def _with_others(best: LocalMaximum, optima: list[LocalMaximum]) -> LocalMaximum:
    others = {id(other): other for other in optima if other.outcome == "maximum" and other is not best}.values()
    top = max([best, *(other for other in others if other.is_spurious)], key=lambda other: other.value)
    real = tuple(other.point for other in others if not other.is_spurious)
    return best._replace(others=real, passed_over=None if top is best else top.point)


def _unmirrored(batch: Batch, optimum: LocalMaximum, initial: Mapping[str, float]) -> LocalMaximum:
    """Where the density is even in a parameter, as in a width that is only squared, take the positive one."""
    likelihood = batch.likelihood
    if len(optimum.point) > _FEW_PARAMETERS or not optimum.is_settled:
        return optimum
    for index in np.flatnonzero((optimum.point < 0) & ~likelihood.coordinates.bounded).tolist():
        signs = np.where(np.arange(len(optimum.point)) == index, -1, 1)
        point, is_free = optimum.point * signs, initial.get(likelihood.names[index], 0) >= 0
        if is_free and math.isclose(batch.value(optimum.point), batch.value(point), rel_tol=_MIRRORED):
            heading = tuple((signs * optimum.heading).tolist()) if optimum.heading else ()
            optimum = optimum._replace(point=point, jet=batch.jet(point), heading=heading)
    return optimum


def _by_samples(batch: Batch, size: int, initial: Mapping[str, float]) -> list[LocalMaximum]:
    part = sample_of(batch, size)
    optima = _explore(Starts(part, batch, initial))
    first = _highest(part, optima)
    while part is not batch:
        contenders, size = _contenders(part, optima), size * _GROWTH
        part = batch if batch.data.shape[1] <= 2 * size else sample_of(batch, size)
        optima = _climbs(part, (optimum.point for optimum in contenders), initial)
    # A rare component that the user points at, or a weak period, may show only in all the rows.
    is_pointed_at = initial and batch.likelihood.is_mixture
    if is_pointed_at or parameters_with_role(batch.likelihood, "frequency"):
        starts = Starts(batch, batch, initial)
        optima = _climbs(batch, starts.from_initial(), initial) + optima
        optima += _climbs(batch, islice(starts.from_periodogram(), 1), initial)
    if len(batch.likelihood.params) <= _FEW_PARAMETERS:  # a shelf of the sample need not be a summit of all the rows
        optima += _climbs(batch, _past_inflection(batch, _highest(batch, optima)), initial)
    best = _highest(batch, optima)
    if best.outcome == "maximum" or best.outcome == first.outcome == "edge" or best.cause == first.cause == "ridge":
        return optima
    # The rest of the data may hold what the sample lacked, such as a rare outcome or a gross outlier.
    starts = Starts(batch, batch, initial)
    neutral = [starts.neutral()] if batch.likelihood.covariates else []
    return optima + _climbs(batch, starts.from_initial() + neutral + starts.from_wide_trials()[:2], initial)


def _settled(batch: Batch, optimum: LocalMaximum) -> LocalMaximum:
    """Follow the valley of a smooth likelihood that has no clear maximum."""
    if optimum.cause == "spike" or optimum.value == -math.inf or not optimum.jet.finite or batch.likelihood.kinks:
        return optimum
    if optimum.touches:
        return optimum
    is_clear = optimum.outcome == "maximum" and is_well_conditioned(optimum.jet.information, _VALLEY_CURVATURE)
    if optimum.outcome == "edge" or not (is_clear or len(optimum.point) > _FEW_PARAMETERS):
        optimum = end_of_valley(batch, optimum)
    return overshot(batch, optimum) if optimum.outcome == "maximum" else optimum


def _explore(starts: Starts) -> list[LocalMaximum]:
    batch, initial, is_small = starts.batch, starts.initial, len(starts.axes) <= _FEW_PARAMETERS
    fitted, led = starts.from_least_squares()[: None if is_small else 1], starts.from_initial()
    predictor = predictor_of(batch.likelihood) if fitted else None
    is_location = predictor is not None and predictor.is_location
    # Least squares has already weighed ``initial``, and follows it further than Newton's method can.
    optima = _climbs(batch, fitted + led if is_location else led + fitted, initial)
    enough = is_location and (has_normal_noise(batch.likelihood) or not is_small)
    if not enough or optima[0].value == -math.inf or optima[0].cause == "spike":
        optima += _climbs(batch, starts.from_periodogram(), initial)
        optima += _from_trials(starts, optima)
        if not any(optimum.outcome == "maximum" or optimum.cause == "ridge" for optimum in optima):
            optima += _climbs(batch, starts.from_wide_trials(), initial)
    optima = _without_fakes(batch, optima or _climbs(batch, [starts.neutral()], initial))
    if not is_small:
        return optima
    optima += _climbs(batch, _past_inflection(batch, _highest(batch, optima)), initial)
    return _without_fakes(batch, _resumed(batch, optima, initial))


def _from_trials(starts: Starts, known: list[LocalMaximum]) -> list[LocalMaximum]:
    """Climb from trial values until enough climbs agree."""
    batch, dimension, optima = starts.batch, len(starts.axes), list[LocalMaximum]()
    most = _MOST_STARTS if dimension <= _FEW_PARAMETERS else _MOST_COSTLY_STARTS
    wanted = 3 if dimension < 3 else min(_STARTS_PER_PARAMETER * dimension, most)
    if batch.observed is not batch:
        # Probabilities cost far more than densities, so the search is made as if each row had its typical value.
        typical = Batch(batch.likelihood, batch.data, batch.weights)
        guides = _contenders(typical, _explore(Starts(typical, typical, starts.initial)))
        optima = _climbs(batch, [guide.point for guide in guides if guide.outcome == "maximum"], starts.initial)
        wanted = 2 if any(optimum.outcome == "maximum" for optimum in optima) else wanted
    needed = min(2 + (dimension if batch.likelihood.is_mixture else dimension // 3), _MOST_AGREEING)
    for start in starts.from_trials(wanted):
        optima.append(judged_ascent(batch, start, starts.initial, known + optima))
        # At a threshold every climb may run to the one spike. A mixture has many, and maxima between them.
        only_spikes = len(optima) == _MOST_SPIKES and all(optimum.cause == "spike" for optimum in optima)
        lost_alike = {(o.outcome, o.cause, o.heading) for o in optima} == {("lost", None, optima[0].heading)}
        is_futile = only_spikes or (lost_alike and optima[0].heading and len(optima) == _MOST_LOST)
        if _agree(optima, needed) or (is_futile and not batch.likelihood.is_mixture):
            break
    return optima


def _resumed(batch: Batch, optima: list[LocalMaximum], initial: Mapping[str, float]) -> list[LocalMaximum]:
    """A climb that ran out of steps may be on its way to the highest maximum of all."""
    index = int(np.argmax([-math.inf if o.cause == "spike" or o.is_spurious else o.value for o in optima]))
    here = optima[index]
    for _ in range(_MOST_RESTARTS):
        if here.outcome != "lost" or here.cause is not None or here.value == -math.inf:
            break
        before, here = here, judged_ascent(batch, here.point, initial)
        if here.outcome != "maximum" and not here.heading:
            here = here._replace(heading=before.heading)
        if here.value < before.value + _SAME_HEIGHT:
            break
    return [*optima[:index], here, *optima[index + 1 :]]


def _without_fakes(batch: Batch, optima: list[LocalMaximum]) -> list[LocalMaximum]:
    """Drop the climbs that outdo every regular maximum only through rounding error."""
    regular = max((optimum.value for optimum in optima if optimum.outcome == "maximum"), default=-math.inf)
    if all(optimum.value <= regular for optimum in optima):
        return optima
    rows = batch.observed.data[:, :: 1 + batch.data.shape[1] // _CHECKED_ROWS]
    while len(optima) > 1 and (best := _highest(batch, optima)).value > regular and best.cause != "spike":
        if batch.likelihood.keeps_its_digits(rows, best.point):
            break
        optima = [optimum for optimum in optima if optimum is not best]
    return optima


def _past_inflection(batch: Batch, optimum: LocalMaximum) -> list[np.ndarray]:
    """Where the information is singular, a climb may have come to rest on a shelf. Return starts on either side."""
    # Next to 0, a parameter that crawls over a shelf keeps doubling, as if it ran away.
    coordinates = batch.likelihood.coordinates
    if optimum.runaways[coordinates.bounded].any() or optimum.cause == "spike" or not optimum.jet.finite:
        return []
    if is_well_conditioned(optimum.jet.information, _SHELF_CURVATURE):
        return []
    _, directions, scales = scaled_spectrum(optimum.jet.information / batch.n)
    step = directions[:, 0] / scales
    return [coordinates.shift(optimum.point, side * step) for side in (1, -1)]


def _climbs(batch: Batch, starts: Iterable[np.ndarray], initial: Mapping[str, float]) -> list[LocalMaximum]:
    optima: list[LocalMaximum] = []
    for start in starts:
        optima.append(judged_ascent(batch, start, initial, optima))
    return optima


def _agree(optima: Sequence[LocalMaximum], needed: int) -> bool:
    """Tell whether the greatest height has been reached ``needed`` times for each summit that has been seen."""
    settled = [optimum for optimum in optima if optimum.is_settled and not optimum.is_spurious]
    if len(settled) < needed:
        return False
    best = max(settled, key=lambda optimum: optimum.value)
    # Climbs towards one limit stop at different places on the way.
    lower = [
        o
        for o in settled
        if o.value < best.value - (_SAME_LIMIT if o.heading == best.heading != () else _DISTINCT_HEIGHT)
    ]
    # A lower stationary point with singular information is a shelf on the way up, and no sign of other summits.
    summits = [
        o.value for o in lower if o.outcome != "maximum" or is_well_conditioned(o.jet.information, _SHELF_CURVATURE)
    ]
    heights = sorted([*summits, best.value])
    seen = 1 + sum(higher - below > _DISTINCT_HEIGHT for below, higher in pairwise(heights))
    return len(settled) - len(lower) >= needed * seen


def _highest(batch: Batch, optima: Sequence[LocalMaximum]) -> LocalMaximum:
    """The earliest of equal heights wins. A spike of unbounded height, or a spurious maximum, loses to any real one."""
    # If all the maxima are spurious, the broadest is the least so.
    widest = max((optimum.cluster_width for optimum in optima if optimum.outcome == "maximum"), default=0.0)
    optima = [optimum for optimum in optima if optimum.cluster_width >= widest * (1 - _DISTINCT_HEIGHT)]
    settled = [optimum for optimum in optima if optimum.is_settled]
    unsettled = [optimum for optimum in optima if optimum.cause is None and optimum.value > -math.inf]
    spikes = [optimum for optimum in optima if optimum.cause == "spike"]
    # Beside a spike, a climb that did not settle was most likely on its way up another.
    best, *others = (settled or spikes) if spikes else (settled + unsettled or list(optima))
    for optimum in others:
        if optimum is best or optimum.value <= best.value - _SAME_HEIGHT:
            continue
        margin = _SAME_HEIGHT + value_noise(batch, best.point, best.jet)
        if optimum.outcome != "maximum":
            margin += 100 * _SAME_HEIGHT + 1e-6 * batch.n  # further along the same asymptote is no better
        if optimum.value > best.value + margin or best.value == -math.inf:
            best = optimum
    if spikes and best.outcome != "maximum" and best.value < min(spike.value for spike in spikes):
        # A poor limit, in which the threshold itself has run away, must not pass for an interior maximum.
        likelihood = batch.likelihood
        running = [symbol for symbol, sign in zip(likelihood.params, best.heading, strict=False) if sign]
        if any(best.outcome == "lost" or margin.has(*running) for margin in likelihood.margins):
            return spikes[0]
    return best


def _contenders(batch: Batch, optima: Sequence[LocalMaximum]) -> list[LocalMaximum]:
    """Return the distinct maxima that more data could put first."""
    chosen = [_highest(batch, optima)]
    for optimum in sorted(optima, key=lambda optimum: -optimum.value):
        close = optimum.is_settled and optimum.value > chosen[0].value - CONTENDING
        if close and all(abs(optimum.value - other.value) > _DISTINCT_HEIGHT for other in chosen):
            chosen.append(optimum)
    return chosen[:_MOST_CONTENDERS]
