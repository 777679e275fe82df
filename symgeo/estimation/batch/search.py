"""Find the highest maximum of a batch's likelihood: climb from many starts on a sample, then on ever more rows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from symgeo.estimation.batch.ascent import LocalMaximum, scaled_spectrum, value_noise
from symgeo.estimation.batch.edges import ascend, best_kink
from symgeo.estimation.batch.predictors import predictor_of, unwound
from symgeo.estimation.batch.starts import Starts, sample_of
from symgeo.estimation.batch.surfaces import contacts, walls_of
from symgeo.estimation.batch.valleys import end_of_valley
from symgeo.estimation.likelihood.log_likelihood import Batch

_EXPLORED_ROWS, _EXPLORED_PER_PARAMETER = 1024, 40
_GROWTH = 32  # of the sample, from one stage to the next
_SAME_HEIGHT, _DISTINCT_HEIGHT = 1e-6, 1e-3
_CONTENDING = 20.0  # how far below the best a maximum may lie, and yet come first with more data
_MOST_CONTENDERS = 4
_MOST_STARTS = 40
_MOST_RESTARTS = 3
_FEW_PARAMETERS = 12  # with more, a climb that does not settle is taken to have met redundant parameters
_CHECKED_ROWS = 3
_SHELF_CURVATURE, _VALLEY_CURVATURE = 1e-5, 1e-6  # of the information scaled to a unit diagonal


def maximise(batch: Batch, initial: Mapping[str, float] | None = None) -> LocalMaximum:
    """Return the highest maximum found. Among equal ones, that reached from ``initial`` wins."""
    likelihood, initial, count = batch.likelihood, initial or {}, batch.data.shape[1]
    size = max(_EXPLORED_ROWS, _EXPLORED_PER_PARAMETER * len(likelihood.params))
    # Which rows keep a wall in place is not known beforehand if it moves with covariates.
    whole = count <= 2 * size or (
        likelihood.covariates and any(wall.has(*likelihood.columns) for wall in likelihood.walls)
    )
    with np.errstate(all="ignore"):
        part = batch if whole else sample_of(batch, size)
        optima = _explore(Starts(part, batch, initial))
        first = _highest(part, optima)
        while part is not batch:
            contenders, size = _contenders(part, optima), size * _GROWTH
            part = batch if count <= 2 * size else sample_of(batch, size)
            optima = _climbs(part, (optimum.point for optimum in contenders))
        best = _highest(batch, optima)
        if not whole and best.outcome != "maximum" and not (best.outcome == first.outcome == "edge"):
            # The rest of the data may hold what the sample lacked, such as a rare outcome or a gross outlier.
            starts = Starts(batch, batch, initial)
            others = [
                *starts.from_initial(),
                *[starts.neutral()] * bool(likelihood.covariates),
                *starts.from_wide_trials()[:2],
            ]
            best = _highest(
                batch, [best, *_climbs(batch, others)] if best.cause != "ridge" or first.cause != "ridge" else [best]
            )
        return _unwound(batch, _settled(batch, best_kink(batch, best)), initial)


def _settled(batch: Batch, optimum: LocalMaximum) -> LocalMaximum:
    likelihood = batch.likelihood
    if optimum.cause == "spike" or optimum.value == -math.inf or not optimum.jet.finite:
        return optimum
    if optimum.outcome == "maximum" and scaled_spectrum(optimum.jet.information)[0][0] > _VALLEY_CURVATURE:
        return optimum
    if likelihood.kinks or contacts(batch, optimum.point, walls_of(likelihood)):
        return optimum
    return (
        end_of_valley(batch, optimum) if optimum.outcome == "edge" or len(optimum.point) <= _FEW_PARAMETERS else optimum
    )


def _unwound(batch: Batch, optimum: LocalMaximum, initial: Mapping[str, float]) -> LocalMaximum:
    centres = np.array([initial.get(name, 0.0) for name in batch.likelihood.names])
    return optimum._replace(point=unwound(batch.likelihood, optimum.point, centres))


def _explore(starts: Starts) -> list[LocalMaximum]:
    batch, dimension = starts.batch, len(starts.axes)
    fitted, led = starts.from_least_squares(), starts.from_initial()
    predictor = predictor_of(batch.likelihood) if fitted else None
    is_location = predictor is not None and predictor.is_location
    # Least squares has already weighed ``initial``, and follows it further than Newton's method can.
    fitted = fitted if dimension <= _FEW_PARAMETERS else fitted[:1]
    optima = _climbs(batch, fitted + led if is_location else led + fitted)
    wanted = 3 if dimension < 3 else min(5 * dimension, _MOST_STARTS)
    if batch.observed is not batch and not is_location:
        # Probabilities cost far more than densities, so the search is made as if each row had its typical value.
        typical = Batch(batch.likelihood, batch.data, batch.weights)
        guides = _contenders(typical, _explore(Starts(typical, typical, starts.initial)))
        optima += _climbs(batch, [guide.point for guide in guides if guide.outcome == "maximum"])
        wanted = 2 if any(optimum.outcome == "maximum" for optimum in optima) else wanted
    trusted = is_location and optima[0].value > -math.inf and optima[0].cause != "spike"
    if not trusted:
        for start in starts.from_trials(wanted):
            optima.append(ascend(batch, start, known=optima))
            if _agree(optima[len(led) :], 2 + (dimension if batch.likelihood.is_mixture else dimension // 3)):
                break
    if not (trusted or any(optimum.outcome == "maximum" or optimum.cause == "ridge" for optimum in optima)):
        optima += _climbs(batch, starts.from_wide_trials())
    optima = optima or _climbs(batch, [starts.neutral()])
    optima = _without_fakes(batch, optima)
    if dimension > _FEW_PARAMETERS:
        return optima
    optima += _climbs(batch, _past_inflection(batch, _highest(batch, optima)))
    for _ in range(_MOST_RESTARTS):
        # A climb that ran out of steps may be on its way to the highest maximum of all.
        index = max(range(len(optima)), key=lambda i: -math.inf if optima[i].cause == "spike" else optima[i].value)
        before = optima[index]
        if before.outcome != "lost" or before.cause is not None or before.value == -math.inf:
            break
        after = ascend(batch, before.point)
        optima[index] = after._replace(heading=after.heading or before.heading * (after.outcome != "maximum"))
        if after.value < before.value + _SAME_HEIGHT:
            break
    return _without_fakes(batch, optima)


def _without_fakes(batch: Batch, optima: list[LocalMaximum]) -> list[LocalMaximum]:
    """Drop the climbs that outdo every regular maximum only through rounding error."""
    regular = max((optimum.value for optimum in optima if optimum.outcome == "maximum"), default=-math.inf)
    rows = batch.observed.data[:, :: 1 + batch.data.shape[1] // _CHECKED_ROWS]
    while len(optima) > 1 and (best := _highest(batch, optima)).value > regular and best.cause != "spike":
        if batch.likelihood.keeps_its_digits(rows, best.point):
            break
        optima = [optimum for optimum in optima if optimum is not best]
    return optima


def _past_inflection(batch: Batch, optimum: LocalMaximum) -> list[np.ndarray]:
    """Where the information is singular, a climb may have come to rest on a shelf. Return starts on either side."""
    if optimum.outcome == "edge" or optimum.cause == "spike" or not optimum.jet.finite:
        return []
    curvatures, directions, scales = scaled_spectrum(optimum.jet.information / batch.n)
    coordinates = batch.likelihood.coordinates
    step = directions[:, 0] / scales
    return [coordinates.shift(optimum.point, side * step) for side in (1, -1) if curvatures[0] < _SHELF_CURVATURE]


def _climbs(batch: Batch, starts: Iterable[np.ndarray]) -> list[LocalMaximum]:
    optima: list[LocalMaximum] = []
    for start in starts:
        optima.append(ascend(batch, start, known=optima))
    return optima


def _agree(optima: Sequence[LocalMaximum], needed: int) -> bool:
    """Tell whether the greatest height has been reached ``needed`` times for each height that has been seen."""
    heights = sorted(optimum.value for optimum in optima if optimum.outcome != "lost" or optimum.cause == "ridge")
    seen = 1 + sum(higher - lower > _DISTINCT_HEIGHT for lower, higher in pairwise(heights))
    return sum(height >= heights[-1] - _DISTINCT_HEIGHT for height in heights) >= needed * seen


def _highest(batch: Batch, optima: Sequence[LocalMaximum]) -> LocalMaximum:
    """The earliest of equal heights wins. A spike of unbounded height, as in a mixture, loses to any real maximum."""
    settled = [optimum for optimum in optima if optimum.outcome != "lost" or optimum.cause == "ridge"]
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
    if spikes and best.outcome != "maximum" and best.cause != "spike" and batch.likelihood.margins:
        # A poor limit of the model is no interior maximum, and must not pass for the fit of a threshold.
        return best if best.value >= min(spike.value for spike in spikes) else spikes[0]
    return best


def _contenders(batch: Batch, optima: Sequence[LocalMaximum]) -> list[LocalMaximum]:
    """Return the distinct maxima that more data could put first."""
    chosen = [_highest(batch, optima)]
    for optimum in sorted(optima, key=lambda optimum: -optimum.value):
        close = (optimum.outcome != "lost" or optimum.cause == "ridge") and optimum.value > chosen[
            0
        ].value - _CONTENDING
        if close and all(abs(optimum.value - other.value) > _DISTINCT_HEIGHT for other in chosen):
            chosen.append(optimum)
    return chosen[:_MOST_CONTENDERS]
