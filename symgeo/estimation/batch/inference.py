"""The covariance of a maximum, as far as theory supports one, and what else a reader should know of it."""

import math
from typing import NamedTuple, cast

import numpy as np

from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.batch.edges import relaxed, snapped
from symgeo.estimation.batch.interval_ends import end_contacts
from symgeo.estimation.batch.residuals import scales_of
from symgeo.estimation.batch.surfaces import (
    REGULAR_EXPONENT,
    REGULAR_ROUGHNESS,
    UNBOUNDED_EXPONENT,
    Contact,
    contacts,
    independent,
    kinks_of,
    near_rows,
    walls_of,
)
from symgeo.estimation.batch.valleys import DRIFT, approach_to_limit
from symgeo.estimation.likelihood.censoring import CensoredBatch
from symgeo.estimation.likelihood.distribution import Intervals, distribution_of, spread_of
from symgeo.estimation.likelihood.jets import inverse_root, is_well_conditioned
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood

# Curvatures of the information scaled to a unit diagonal. A direction is flat below the first, or below the second
# if no observation has a score along it either.
_SINGULAR, NEARLY_SINGULAR = 1e-13, 1e-6
_INVOLVED = 1e-4  # the share of a gradient that lies along a direction
_DISCORD = 2.0  # the ratio of observed information to the scatter of scores at which a kink has spoilt the former
_DOMINANT_EDGE = 0.25  # the weight of an edge from which the likelihood ratio has the tail of an exponential error
_MOST_DESIGN_ROWS = 5000
_PROBES = (-3.0, 3.0)
_COLLAPSE = (1e-40, 1e-80)  # shares of a scale


class Errors(NamedTuple):
    """Covariances in unconstrained coordinates, and the directions that they do not describe.

    The rows of ``fixed`` are the normals of edges, which the data locate faster than a normal law can tell; the first
    ``edges`` are edges of the support, and the next ``jumps`` are jumps. The rows of ``free`` are directions that the
    data leave open. Both are in coordinates divided by ``units``. On the way to a limit the parameters move along
    ``valley``, and the axes of those that move are the last rows of ``free``. Each row of ``slips`` is a typical
    error of the parameters that comes from the place of one edge.
    """

    model: np.ndarray
    sandwich: np.ndarray
    units: np.ndarray
    fixed: np.ndarray
    edges: int
    jumps: int
    free: np.ndarray
    valley: np.ndarray | None = None
    slips: np.ndarray | None = None

    def are_open(self, gradients: np.ndarray) -> np.ndarray:
        """Flag the quantities, one gradient in each row, that the data do not determine."""
        involved = np.abs(self._directions(gradients) @ self.free.T) > _INVOLVED
        if self.valley is not None:  # what is constant along the valley has a limit, whatever it is made of
            drifts = (gradients @ self.valley) ** 2 > DRIFT**2 * ((gradients @ self.model) * gradients).sum(axis=1)
            involved[:, len(self.free) - np.count_nonzero(self.valley) :] &= drifts[:, None]
        return involved.any(axis=1)

    def edge_shares(self, gradients: np.ndarray) -> np.ndarray:
        """Write each gradient in terms of the fixed normals, or give zeros if it is no combination of them."""
        if not len(self.fixed):
            return np.zeros((len(gradients), 0))
        directions = self._directions(gradients)
        shares = directions @ np.linalg.pinv(self.fixed)
        return shares * (np.abs(shares @ self.fixed - directions) < _INVOLVED).all(axis=1, keepdims=True)

    def covariance(self, gradients: np.ndarray, kind: str) -> np.ndarray:
        """Return the covariance of some quantities, with nan for those that have no Wald error."""
        matrix = gradients @ (self.model if kind == "model" else self.sandwich) @ gradients.T
        missing = self.are_open(gradients) | self.edge_shares(gradients).any(axis=1)
        return np.where(missing | missing[:, None], np.nan, (matrix + matrix.T) / 2)

    def stderrs(self, gradients: np.ndarray, kind: str) -> np.ndarray:
        """Return the standard errors of some quantities, even if their squares are beyond the range of floats."""
        sizes = np.abs(gradients * self.units).max(axis=1)
        sizes[sizes == 0] = 1.0
        return sizes * np.sqrt(np.abs(self.covariance(gradients / sizes[:, None], kind).diagonal()))

    def edge_weight(self, gradient: np.ndarray) -> float:
        """Return the squared error that the edges give a quantity, over the variance that takes them as known."""
        if self.slips is None:
            return 0.0
        return float(np.nan_to_num(((self.slips @ gradient) ** 2).sum() / (gradient @ self.model @ gradient)))

    def freedom(self, gradient: np.ndarray) -> float:
        """Return the degrees of freedom of a quantity's likelihood ratio, or 0 if a jump leaves its law unknown.

        The distance to an edge is exponential, and so counts two. A quantity that only leans on an edge, such as a low
        quantile, has a normal error plus an exponential one, and its degrees of freedom lie between.
        """
        involved = np.abs(self.edge_shares(gradient[None])[0]) > _INVOLVED
        if involved[self.edges : self.edges + self.jumps].any():
            return 0
        leaning = min(self.edge_weight(gradient) / _DOMINANT_EDGE, 1.0) * (2 * self.edges - 1)
        return 2 * int(involved[: self.edges].sum()) or 1 + leaning

    def _directions(self, gradients: np.ndarray) -> np.ndarray:
        return _unit_rows(gradients * self.units)


class Inference(NamedTuple):
    """``boundary`` names the parameters at an end of the domain, and ``flat`` those that the data do not determine."""

    point: np.ndarray
    errors: Errors
    boundary: tuple[str, ...]
    flat: tuple[str, ...]
    notes: tuple[str, ...]


@np.errstate(all="ignore")
def infer(batch: Batch, optimum: LocalMaximum) -> Inference:
    likelihood, jet = batch.likelihood, optimum.jet
    is_plain = optimum.outcome == "maximum" and not (likelihood.walls or likelihood.kinks or likelihood.is_mixture)
    if not (is_plain and is_well_conditioned(jet.information, NEARLY_SINGULAR)):
        return _irregular(batch, optimum)
    root, none = cast(np.ndarray, inverse_root(jet.information)), np.empty((0, len(optimum.point)))
    inverse = root.T @ root
    errors = Errors(inverse, inverse @ jet.scatter @ inverse, jet.information.diagonal() ** -0.5, none, 0, 0, none)
    return Inference(optimum.point, errors, (), (), ())


def _irregular(batch: Batch, optimum: LocalMaximum) -> Inference:
    likelihood, point, axes = batch.likelihood, optimum.point, np.eye(len(optimum.point))
    touched = contacts(batch, point, walls_of(likelihood)) + end_contacts(batch, point)
    # Walls hold nothing in place if no row pushes against any, as with a uniform law of known width.
    if not any(optimum.jet.scatter.diagonal()[contact.normal != 0].any() for contact in touched):
        touched = []
    edges, jumps = _sharp_edges(batch, point, touched), _jumps(batch, point)
    bounds = [contact for contact in touched if not contact.surface.is_margin]
    model, robust = _informations(batch, optimum, touched)
    scatter, fixed = optimum.jet.scatter, independent(edges + jumps + bounds)
    normals = np.array([contact.normal / contact.usual_gap for contact in fixed]).reshape(-1, len(point))
    sizes = np.maximum(np.abs(model.diagonal()), np.abs(scatter.diagonal()))
    sizes = np.where(sizes > 0, sizes, batch.total * (normals**2).sum(axis=0))
    units = np.where(sizes > 0, sizes, 1.0) ** -0.5
    runaways = axes[optimum.runaways != 0]
    # A quantity that tends to a limit keeps its error, however little is known of the logarithm that runs away.
    units = np.where(runaways.any(axis=0) & likelihood.coordinates.bounded, np.minimum(units, 1.0), units)
    normals = _unit_rows(normals * units)
    # Holding one of the parameters that run away leaves the errors of the limiting model.
    held = np.vstack([normals, runaways[:1]])
    tangent = units[:, None] * (np.linalg.svd(held).Vh[np.linalg.matrix_rank(held) :].T if len(held) else axes)
    tangent /= np.sqrt(np.where((scales := sizes @ tangent**2) > 0, scales, 1.0))
    inverse, flat = _inverse_on(tangent, model, scatter, surely_flat=optimum.cause == "ridge" and not fixed)
    bread = inverse if robust is model else _inverse_on(tangent, robust, scatter)[0]
    edge_count = sum(contact.surface.is_margin for contact in fixed)
    jump_count = sum(contact.surface.is_kink for contact in fixed)
    errors = Errors(inverse, bread @ scatter @ bread, units, normals, edge_count, jump_count, _unit_rows(flat / units))
    if edge_count:
        errors = errors._replace(slips=_slips(fixed[:edge_count], touched, optimum.jet.gradient, units))

    def named(flags: np.ndarray) -> tuple[str, ...]:
        return tuple(name for name, flag in zip(likelihood.names, flags, strict=True) if flag)

    undetermined, notes = named(errors.are_open(axes) & ~runaways.any(axis=0)), []
    on_bounds = np.any([np.zeros(len(point)), *(contact.normal for contact in bounds)], axis=0)
    boundary = named(runaways.any(axis=0) | on_bounds)
    if len(runaways):
        valley, is_unsteady = approach_to_limit(batch, optimum, inverse.diagonal())
        unsettled = runaways.any(axis=0) | is_unsteady | (valley != 0)
        runaways = np.vstack([axes[unsettled & (valley == 0)], axes[valley != 0]])
        errors = errors._replace(valley=valley)
        notes.append(
            f"The likelihood has no maximum, but levels off as {describe_heading(batch, optimum)}. The estimate is a "
            f"point near that limit, where {', '.join(named(unsettled))} can have no standard error. The limiting "
            "model fits as well."
        )
    notes += [
        f"The maximum lies on the edge of the domain, where {contact.surface.expr} = 0. Errors take that as known."
        for contact in bounds
    ]
    if sharp := named((np.abs(errors.edge_shares(axes)[:, : edge_count + jump_count]) > _INVOLVED).any(axis=1)):
        notes.append(
            f"An edge or a jump of the density fixes {', '.join(sharp)}. Such an estimate is not asymptotically "
            f"normal, so it has no standard error{' or interval' if jump_count else ', but it has a profile interval'}."
        )
    elif edge_count:
        notes.append("An edge of the support meets an observation. Errors take the place of that edge as known.")
    if undetermined:
        notes.append(f"The maximum is not unique: the data do not determine {', '.join(undetermined)}.")
    if (spike := _spike_elsewhere(batch, point)) is not None:
        notes.append(f"The likelihood is unbounded {spike}. The estimate is the best maximum away from there.")
    # Where one row's covariates set the edge, there is no limiting model whose errors could stand in.
    by_rows = [axes[contact.normal != 0] for contact in bounds if contact.surface.moves_with_rows]
    errors = errors._replace(free=np.vstack([errors.free, *by_rows, runaways]))
    return Inference(snapped(batch, point), errors, boundary, undetermined, tuple(notes))


def _slips(edges: list[Contact], touched: list[Contact], gradient: np.ndarray, units: np.ndarray) -> np.ndarray:
    """An edge errs by about its gap, or if it touches a row, by as much as lowers the log-likelihood by 1."""
    moves = np.linalg.pinv(np.array([edge.normal for edge in edges]) * units).T * units
    forces = np.abs(moves @ gradient)
    gaps = [1 / f if f and any(e is c for c in touched) else e.gap for e, f in zip(edges, forces, strict=True)]
    # One row of a frontier may bear hardly any load, but then the next row soon stops the edge.
    return moves * np.minimum(gaps, [edge.usual_gap for edge in edges])[:, None]


def describe_heading(batch: Batch, optimum: LocalMaximum) -> str:
    """Return ``a -> oo and s -> 0``, for a message."""
    pairs = zip(batch.likelihood.names, batch.likelihood.coordinates.axes, optimum.heading, strict=False)
    ends = [
        f"{name} -> {axis.hi if sign > 0 else axis.lo:g}".replace("> inf", "> oo").replace("> -inf", "> -oo")
        for name, axis, sign in pairs
        if sign
    ]
    return " and ".join(ends)


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1.0)


def _inverse_on(
    tangent: np.ndarray, information: np.ndarray, scatter: np.ndarray, *, surely_flat: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Invert the information within the span of some columns. Return that, and its flat directions as rows."""
    curvatures, directions = np.linalg.eigh(np.nan_to_num(tangent.T @ information @ tangent))
    directions = tangent @ directions
    spreads = ((scatter @ directions) * directions).sum(axis=0)
    flat = (curvatures < _SINGULAR) | ((curvatures < NEARLY_SINGULAR) & (spreads < _SINGULAR))
    if surely_flat and not flat.any():
        flat = curvatures < NEARLY_SINGULAR
    return (directions[:, ~flat] / curvatures[~flat]) @ directions[:, ~flat].T, directions[:, flat].T


def _sharp_edges(batch: Batch, point: np.ndarray, touched: list[Contact]) -> list[Contact]:
    """Return the edges of the support that the estimate touches, or at which the density does not fade smoothly."""
    edges = [contact for contact in touched if contact.surface.is_margin]
    for wall in walls_of(batch.likelihood) if batch.observed.data.size else ():
        if wall.is_margin and not any(edge.surface is wall for edge in edges):
            nearest = wall.nearest(batch, point)
            # An edge where the density does not vanish holds the estimate only if it is touched.
            if 2 - UNBOUNDED_EXPONENT < nearest.exponent() < REGULAR_EXPONENT:
                edges += near_rows(batch, nearest, nearest.usual_gap + nearest.gap)
    return edges


def _jumps(batch: Batch, point: np.ndarray) -> list[Contact]:
    nearest = [kink.nearest(batch, point) for kink in kinks_of(batch.likelihood) if batch.observed.data.size]
    rough = [contact for contact in nearest if contact.roughness() < REGULAR_ROUGHNESS]
    return [contact for first in rough for contact in near_rows(batch, first, math.inf)]


def _informations(batch: Batch, optimum: LocalMaximum, touched: list[Contact]) -> tuple[np.ndarray, np.ndarray]:
    """Return the information if the model is right, and the curvature for a sandwich, which holds if it is not."""
    likelihood, point, jet = batch.likelihood, optimum.point, optimum.jet
    observed = jet.information
    if touched:  # on a curved wall it is the Lagrangian's curvature that counts
        normals = np.array([contact.normal for contact in touched])
        for contact, force in zip(touched, np.linalg.lstsq(normals.T, -jet.gradient)[0], strict=True):
            observed = observed + force * Batch(contact.surface.function, contact.row[:, None]).jet(point).information
    responses = set(likelihood.columns) - set(likelihood.covariates)
    kinks = [kink for kink in kinks_of(likelihood) if kink.expr.has(*responses)]
    if not kinks or not batch.observed.data.size:
        return observed, observed
    if not contacts(batch, point, kinks) and (root := inverse_root(observed)) is not None:
        ratios = np.linalg.eigvalsh(root @ jet.scatter @ root.T)
        if ratios[0] > 1 / _DISCORD and ratios[-1] < _DISCORD:
            return observed, observed
    # A second derivative misses the kink itself. Rounding it off over n^(-1/3) estimates it, as in Powell's sandwich.
    smoothed = relaxed(batch, point, batch.total ** (-1 / 3) / 2, barriers=False).jet(point).information
    return _expected_information(batch, optimum), smoothed


def _expected_information(batch: Batch, optimum: LocalMaximum) -> np.ndarray:
    """Return Fisher's matrix by quadrature, or the scatter of the scores where that cannot serve or is not needed."""
    likelihood, data = batch.likelihood, batch.data
    if not isinstance(likelihood, ModelLikelihood) or len(likelihood.family.variables) > 1:
        return optimum.jet.scatter
    if likelihood.margins or isinstance(batch, CensoredBatch):
        return optimum.jet.scatter
    rows, which = np.zeros(1, int), np.zeros(data.shape[1], int)
    if likelihood.covariates:
        _, rows, which = np.unique(data[1:], axis=1, return_index=True, return_inverse=True)
    if len(rows) > _MOST_DESIGN_ROWS:
        return optimum.jet.scatter
    everywhere = Intervals(data[:, rows], np.full(len(rows), -np.inf), np.full(len(rows), np.inf), spread_of(data[0]))
    expected = distribution_of(likelihood).expected_information(
        everywhere, np.bincount(which, batch.weights), optimum.point
    )
    return expected if np.isfinite(expected).all() else optimum.jet.scatter


def _spike_elsewhere(batch: Batch, point: np.ndarray) -> str | None:
    """Look for the two common places where a likelihood has no bound, and describe one."""
    likelihood, coordinates, data = batch.likelihood, batch.likelihood.coordinates, batch.observed.data
    if not data.size:
        return None
    for wall in walls_of(likelihood):
        nearest = wall.nearest(batch, point)
        nearby = (coordinates.shift(point, size * axis) for axis in np.eye(len(point)) for size in _PROBES)
        if wall.is_margin and any(nearest._replace(point=probe).exponent() < UNBOUNDED_EXPONENT for probe in nearby):
            return f"where the edge of the support, {wall.expr} = 0, meets an observation"
    scales, places = scales_of(likelihood), np.flatnonzero(~coordinates.bounded)
    if len(likelihood.columns) > 1 or not likelihood.is_mixture or not scales or not len(places):
        return None
    rows = data[:, :: 1 + data.shape[1] // 16]
    pairs = [(place, scale) for place in places for scale in scales]
    probes = np.tile(point, (len(_COLLAPSE), len(pairs), 1))
    for position, (place, scale) in enumerate(pairs):
        probes[:, position, place], probes[:, position, scale] = rows[0, 0], point[scale] * np.array(_COLLAPSE)
    narrow, narrower = likelihood.log_densities(rows, probes.T[..., None]).sum(axis=-1).T
    for (place, scale), before, after in zip(pairs, narrow, narrower, strict=True):
        if np.isfinite(before) and after > before + 1:
            return f"as {likelihood.names[scale]} -> 0 with {likelihood.names[place]} at an observation"
    return None
