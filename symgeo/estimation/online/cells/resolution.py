"""Suit the cells to a model, and check at each reading that they are fine enough for it."""

from functools import lru_cache

import numpy as np

from symgeo.compiling.sums import SumKernel
from symgeo.estimation.likelihood.log_likelihood import ModelLikelihood
from symgeo.estimation.online.cells.gauss import clumps, compressed
from symgeo.estimation.online.diagnostics import UNRESOLVED, Reading
from symgeo.estimation.online.fitting import Fitting
from symgeo.estimation.online.rows import Rows, joined
from symgeo.simplify.calculus import break_expressions

_CELLS, _FINE_CELLS = 512, 2048  # the second for laws with parameters enough to have narrow peaks
_KINK_CELLS = 8192  # a kink follows the chance spacing of its rows, so its error falls only as the root of this
_COARSE_CELLS = 128  # each is wider than a bin of the histogram, and so puts that to the test too
_CELLS_PER_GUIDED = 8
# Standard errors between the fit of the summary and that of a coarser one, to refuse and to ask for another pass.
_MOST_DOUBT, _SOME_DOUBT = 0.1, 0.02
_FAINT = 0.2  # the relative error of a weight or a scale, beyond which its component may be due to chance
_SPREAD_NODES, _SPREAD_REACH, _SPREAD_POINTS = 24, 9, 128
_CHANCE_SHIFT = 1.25  # 2.5 standard deviations of a blurred kink's place, in its radius over the root of its rows


class Cells:
    """The cells for one model. A table has distinct values in order, with their weights."""

    def __init__(self, fitting: Fitting) -> None:
        self._fitting, likelihood = fitting, fitting.likelihood
        self._breaks, self._kinks = _breaks_of(likelihood)
        may_peak = likelihood.is_mixture or len(likelihood.names) > 2
        self.count = _KINK_CELLS if self._kinks else _FINE_CELLS if may_peak else _CELLS
        # A bin may bridge a jump, or hide a narrow component.
        is_discrete = likelihood.family.supports[0].discrete
        self.allow_bins = not (is_discrete or self._breaks or self._kinks or likelihood.is_mixture)
        has_scale = any((axis.lo, axis.hi) == (0, np.inf) for axis in likelihood.coordinates.axes)
        self._may_be_narrow = likelihood.is_mixture and has_scale

    def compressed(self, table: Rows) -> Rows:
        breaks = self._required_breaks(table, self.count)
        return compressed(
            table, self.count, np.append(breaks, clumps(table, self.count)) if self._may_be_narrow else breaks
        )

    def _required_breaks(self, table: Rows, cells: int) -> np.ndarray:
        """Cut at the density's fixed jumps, and where a mixture's score at ``initial`` changes most.

        A component there may have fewer rows than a cell.
        """
        fitting = self._fitting
        jumps = _sign_changes(self._breaks, table, fitting.any_point)
        if not (fitting.initial and fitting.likelihood.is_mixture):
            return jumps
        scores = np.nan_to_num(fitting.batch(table).scores(fitting.initial_point), posinf=0, neginf=0)
        sizes = np.sqrt(table.counts @ scores**2 / table.total) + 1e-300
        lengths = np.cumsum(np.abs(np.diff(np.arcsinh(scores / sizes), axis=0)).max(axis=1))
        return np.append(
            jumps, 1 + np.searchsorted(lengths, np.linspace(0, lengths[-1], cells // _CELLS_PER_GUIDED, False))
        )

    def read(self, fine: Rows, n: int) -> Reading:
        """The coarser summary spares no clump, since the earlier rows of one may have been blurred."""
        fitting, cells = self._fitting, _COARSE_CELLS if self.count == _CELLS else self.count // 2
        coarse, optimum = compressed(fine, cells, self._required_breaks(fine, cells)), fitting.maximum(fine)
        if self._kinks is None:
            reading = fitting.read(fine, optimum)
            doubt = self._smooth_doubt(reading, optimum.point, joined(coarse, Rows(fine.data, -fine.counts)))
            noise = 0.0
        else:  # the curvature at a kink is that of the model, which data with a gap there do not have
            blurred, shifted, coarse = (
                _spread(table, _sign_changes(self._kinks, table, optimum.point), shift / np.sqrt(n))
                for table, shift in ((fine, 0), (fine, _CHANCE_SHIFT), (coarse, 0))
            )
            reading = fitting.read(blurred, top := fitting.climb(blurred, optimum.point))
            # The two summaries may agree by luck, so the chance error of the blur is tried as well.
            doubt, noise = (fitting.distance(reading, fitting.climb(t, top.point).point) for t in (coarse, shifted))
        # If a component gains no more than chance might, a narrow one within some cell could gain as much.
        refused = max(doubt, noise) > _MOST_DOUBT or (self._may_be_narrow and fitting.is_contested(fine, optimum))
        rough = refused or (self._may_be_narrow and self._is_faint(reading))
        return reading._replace(refusal=UNRESOLVED * refused, improvable=rough or doubt > _SOME_DOUBT, rough=rough)

    def _smooth_doubt(self, reading: Reading, point: np.ndarray, difference: Rows) -> float:
        batch = self._fitting.batch(difference)

        def error_at(point: np.ndarray) -> np.ndarray:
            gradient = batch.jet(point).gradient
            return np.outer(gradient, gradient)

        return np.inf if self._fitting.is_rippled(reading, error_at) else self._fitting.doubt(reading, error_at(point))

    def _is_faint(self, reading: Reading) -> bool:
        covariance, bounded = reading.estimate.covariance, self._fitting.likelihood.coordinates.bounded
        return covariance is not None and bool((covariance.diagonal()[bounded] > _FAINT**2).any())


@lru_cache(maxsize=32)
def _breaks_of(likelihood: ModelLikelihood) -> list[SumKernel | None]:
    """Return the expressions that vanish where the density jumps or bends: the fixed ones, and those that move."""
    fixed = [u for u in break_expressions(likelihood.term) if u.free_symbols == set(likelihood.columns)]
    return [likelihood.kernel(breaks) if breaks else None for breaks in (fixed, likelihood.kinks)]


def _sign_changes(kernel: SumKernel | None, table: Rows, point: np.ndarray) -> np.ndarray:
    """Return the indices at which one of the kernel's expressions has changed its sign."""
    if kernel is None:
        return np.empty(0, int)
    signs = np.sign(np.nan_to_num(kernel.terms(list(table.data), point.tolist())))
    return 1 + np.flatnonzero((signs[1:] != signs[:-1]).any(axis=1))


def _spread(table: Rows, kinks: np.ndarray, shift: float) -> Rows:
    """Blur the nodes around each kink, whose estimate would otherwise stick to one of them.

    The blur covers a few cells, over which the nodes describe the data well. Ties and gaps in the data stay sharp.
    It moves them by ``shift`` times its radius, over the root of their share of the data.
    """
    values, weights, radii, moves = table.data[0], table.counts, np.zeros(table.n), np.zeros(table.n)
    reach = _SPREAD_NODES + _SPREAD_REACH
    for kink in kinks[(kinks >= reach) & (kinks < table.n - reach)]:
        near, inner = slice(kink - reach, kink + reach), slice(kink - _SPREAD_NODES, kink + _SPREAD_NODES)
        if all(sizes.max() < 4 * sizes.mean() for sizes in (np.diff(values[near]), weights[near])):
            # The Gauss rules hold for a smooth function, so all the nodes must have one radius.
            lo, hi = kink - _SPREAD_REACH, kink + _SPREAD_REACH
            radii[inner] = radius = (values[hi] - values[lo]) / 2
            moves[inner] = shift * radius / np.sqrt(weights[lo:hi].sum() / table.total)
    blurred, offsets = radii > 0, np.linspace(-1, 1, _SPREAD_POINTS + 2)[1:-1]
    shares = (1 - offsets**2) ** 2
    cloud = (values + moves)[blurred, None] + np.outer(radii[blurred], offsets)
    masses = np.outer(weights[blurred], shares / shares.sum())
    return joined(table.at(~blurred), Rows(cloud.reshape(1, -1), masses.ravel()))
