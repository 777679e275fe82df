"""The geodesic equation of the Fisher metric, solved numerically from its compiled Christoffel symbols."""

import contextlib
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from scipy.integrate import DOP853, OdeSolution, solve_bvp, solve_ivp
from scipy.special import expit, logit

from symgeo.compiling.backends import FloatBackend
from symgeo.compiling.lambdify import lambdify
from symgeo.display import Displayed, Row
from symgeo.errors import SymgeoError
from symgeo.families.expectations import is_closed
from symgeo.functions.table import BY_CLASS
from symgeo.geometry import tensors
from symgeo.geometry.chords import Chords
from symgeo.geometry.evaluation import MomentsAt
from symgeo.geometry.moments import Geometry
from symgeo.simplify.domain import Point

_MAX_ATTEMPTS, _RIVAL_ATTEMPTS = 40, 4
_MAX_STEPS = 200
_MAX_CALLS = 8_000
_MAX_NODES = 20_000
_TOLERANCE = 1e-7
_DETOUR = 2  # a further alias is tried unless the straight line to it is this many times longer
_STEEP = [kind for kind, entry in BY_CLASS.items() if entry.direction and any(end.is_finite for end in entry.bounds)]
_CHORDS, _GAUSS_NODES = 40, 16


@dataclass(frozen=True, repr=False, eq=False)
class Geodesic(Displayed):
    """A geodesic at even ``times`` from 0 to 1. ``points`` has a row for each, with a column for each of ``names``."""

    times: np.ndarray
    points: np.ndarray
    names: tuple[str, ...]
    length: float

    def _title(self) -> str:
        return "Geodesic of the Fisher metric"

    def _rows(self) -> list[Row]:
        start, end = (dict(zip(self.names, self.points[k].tolist(), strict=True)) for k in (0, -1))
        return [Row("start", start), Row("end", end), Row("length", self.length)]


class Surface:
    """The model as a Riemannian manifold, in coordinates that stretch each bounded range to the whole line."""

    def __init__(self, geometry: Geometry, start: Point) -> None:
        family = geometry.family
        constants = {symbol: start[symbol] for symbol in family.constants}
        view, self._origin = MomentsAt(geometry, constants), np.array([float(start[p]) for p in family.params])
        self._names, d = [symbol.name for symbol in family.params], len(family.params)
        moments = tensors.fisher(view)
        metric = sp.Matrix(d, d, [moment.value for moment in moments])
        if is_closed(metric):
            symbols = tensors.levi_civita(metric, family.params)
        else:
            symbols = [moment.value for moment in tensors.connection(view, sp.S.Zero)]
        self._metric = lambdify(family.params, sp.Array(list(metric)), backend="numpy")
        self._is_even = np.array(
            [not metric.has(p) and metric[i, :].values() == [metric[i, i]] for i, p in enumerate(family.params)]
        )
        # A solver tries wild points, so lost digits are mended only if the metric may be 0/0 inside the domain.
        careful = not all(view.domain.is_nonzero(p.base) for p in metric.atoms(sp.Pow) if p.exp.is_negative)
        self._coefficients = FloatBackend([*metric, *symbols], family.params, "numpy", careful=careful)
        ends = [
            [
                float(end) if end.is_number else side * np.inf
                for side, end in zip((-1, 1), view.domain[p][:2], strict=True)
            ]
            for p in family.params
        ]
        self._lo, self._hi = np.array(ends).T
        limits = [*view.domain.positive, *(c for moment in moments for c in moment.conditions)]
        limits += [
            gap
            for p in family.params
            for gap in (p - view.domain[p].lo, view.domain[p].hi - p)
            if len(gap.free_symbols) > 1
        ]
        self._limits = lambdify(family.params, sp.Array([sp.S.One, *limits]), backend="numpy")
        if family.density.has(sp.Piecewise, sp.sign, sp.Heaviside):
            limits += [s.locus.xreplace(constants) for s in geometry.rough_places if not s.locus.has(*family.variables)]
        # Quadrature is too slow on a metric that is an integral or 0/0 somewhere. Then it watches the steep functions.
        self._is_measured = is_closed(metric) and not careful
        steep = (f for f in sp.ordered(metric.atoms(*_STEEP)) if f.free_symbols <= set(family.params))
        watched = [sp.sqrt(entry) for entry in metric.diagonal()] if self._is_measured else [sp.S.One, *steep]
        self._watched = lambdify(family.params, sp.Array(watched), backend="numpy")
        self._chords = Chords(family.params, watched, limits)

    def _stretched(self, theta: np.ndarray) -> np.ndarray:
        lo, hi = self._lo, self._hi
        choices = [logit((theta - lo) / (hi - lo)), np.log(theta - lo), np.log(hi - theta)]
        return np.select(self._kinds(), choices, theta - self._origin)

    def _kinds(self) -> list[np.ndarray]:
        below, above = np.isfinite(self._lo), np.isfinite(self._hi)
        return [below & above, below, above]

    def _parameters(self, y: np.ndarray) -> list[np.ndarray]:
        """Return the parameters at stretched coordinates of shape (..., d), and their first two derivatives."""
        lo, hi, share, growth = self._lo, self._hi, expit(y), np.exp(y)
        slope = (hi - lo) * share * expit(-y)
        rows = [
            ([lo + (hi - lo) * share, lo + growth, hi - growth], self._origin + y),
            ([slope, growth, -growth], np.ones_like(y)),
            ([slope * (1 - 2 * share), growth, -growth], np.zeros_like(y)),
        ]
        return [np.select(self._kinds(), choices, default) for choices, default in rows]

    def _motion(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rate of change of states of shape (2d, n), and their speeds."""
        d = len(self._names)
        y, rate = state[:d].T, state[d:].T
        theta, slope, bend = self._parameters(y)
        values = self._coefficients(list(theta.T), theta.shape[:1]).T
        metric, symbols = values[:, : d * d].reshape(-1, d, d), values[:, d * d :].reshape(-1, d, d, d)
        velocity = slope * rate
        force = np.einsum("nijk,ni,nj->nk", symbols, velocity, velocity)
        acceleration = -np.linalg.solve(metric, force[..., None])[..., 0]
        speed = np.sqrt(np.einsum("nij,ni,nj->n", metric, velocity, velocity))
        return np.vstack([rate.T, ((acceleration - bend * rate**2) / slope).T]), speed

    def _geodesic(self, path: Any, count: int) -> Geodesic | None:
        """Sample a solution, if it stays in the domain and keeps its speed as a geodesic must."""
        states = path(np.linspace(0, 1, 201))
        d, speeds = len(self._names), self._motion(states)[1]
        is_inside = np.all(self._limits(*self._parameters(states[:d].T)[0].T) > 0)
        if not (is_inside and np.ptp(speeds) <= 1e-5 * np.mean(speeds)):
            return None
        self._check_resolved(self._parameters(states[:d, :: 200 // _CHORDS].T)[0])
        times = np.linspace(0, 1, count)
        theta = self._parameters(path(times)[:d].T)[0]
        return Geodesic(times, theta, tuple(self._names), float(np.trapezoid(speeds, dx=1 / 200)))

    def _check_resolved(self, corners: np.ndarray) -> None:
        """Where the solver has seen all of the metric, a plain Gauss rule gives its mean on each short chord."""
        steps = np.diff(corners, axis=0)
        if not steps.any(axis=1).all():
            return
        means = self._chords.means(corners[:-1], corners[1:]).T
        nodes, weights = np.polynomial.legendre.leggauss(_GAUSS_NODES)
        theta = corners[:-1, None] + (nodes[:, None] + 1) / 2 * steps[:, None]
        values = self._watched(*np.moveaxis(theta, -1, 0))
        if np.any(abs(weights / 2 @ values - means) > 10 * _TOLERANCE * abs(values).max(axis=1)):
            raise SymgeoError(
                "The metric changes abruptly between these points, so no geodesic could be resolved. Choose "
                "parameters in which the model changes more evenly."
            )

    def shoot(self, start: np.ndarray, velocity: np.ndarray, count: int) -> Geodesic:
        with np.errstate(all="ignore"):
            y = self._stretched(start)
            path = self._followed(np.concatenate([y, velocity / self._parameters(y)[1]]))
            result = None if path is None else self._geodesic(path, count)
        if result is None:
            raise SymgeoError(
                "The geodesic leaves the domain, or meets a singular metric, before time 1. Use a smaller velocity."
            )
        result.points[0] = start
        return result

    def _followed(self, state: np.ndarray) -> OdeSolution | None:
        """Follow a state to time 1. The steps shrink without end near an edge, so they are counted."""
        solver = DOP853(lambda _, s: self._motion(s)[0], 0, state, 1, vectorized=True, rtol=1e-11, atol=1e-12)
        times, stretches = [0.0], []
        with contextlib.suppress(np.linalg.LinAlgError):
            while solver.status == "running" and len(times) < _MAX_STEPS and solver.step() is None:
                times.append(solver.t)
                stretches.append(solver.dense_output())
        return OdeSolution(times, stretches) if solver.status == "finished" else None

    def shortest(self, start: np.ndarray, ends: list[np.ndarray], count: int) -> Geodesic:
        """Return the shortest geodesic to any of the aliases of one end, which no straight line may beat."""
        with np.errstate(all="ignore"):
            straight = np.array([self._straight_length(start, end) for end in ends])
            nearest, *others = np.argsort(straight, kind="stable")
            best, target = self._joined(start, ends[nearest], count, _MAX_ATTEMPTS), ends[nearest]
            for k in others if best is not None else ():
                if straight[k] < _DETOUR * straight[nearest] and not self._is_further(start, ends[k], ends[nearest]):
                    rival = self._joined(start, ends[k], count, _RIVAL_ATTEMPTS)
                    if rival and best and rival.length < best.length:
                        best, target = rival, ends[k]
        if best is None or (len(start) > 1 and best.length > (1 + 1e-3) * straight[nearest]):
            raise SymgeoError(
                "No geodesic between these points was found inside the domain. The shortest path may run along "
                "its edge, or through a singular metric. Try points that are nearer to each other."
            )
        best.points[[0, -1]] = start, target  # the solver leaves rounding in them
        return best

    def _straight_length(self, start: np.ndarray, end: np.ndarray) -> float:
        """Return the rough length of the straight line in stretched coordinates, or inf if it leaves the domain."""
        nodes, weights = np.polynomial.legendre.leggauss(4 * _GAUSS_NODES)
        first, last = self._stretched(start), self._stretched(end)
        theta, slope, _ = self._parameters(first + np.outer((nodes + 1) / 2, last - first))
        metric, velocity = self._metric(*theta.T).reshape(len(nodes), len(start), -1), slope * (last - first)
        length = weights / 2 @ np.sqrt(np.einsum("nij,ni,nj->n", metric, velocity, velocity))
        return length if length >= 0 and np.all(self._limits(*theta.T) > 0) else np.inf

    def _is_further(self, start: np.ndarray, end: np.ndarray, other: np.ndarray) -> bool:
        """Along coordinates that neither change the metric nor mix with others, the shorter way round is shorter."""
        return bool(np.all((end == other) | (self._is_even & (abs(end - start) >= abs(other - start)))))

    def _joined(self, start: np.ndarray, end: np.ndarray, count: int, attempts: int) -> Geodesic | None:
        """Solve for nearer ends first when the straight line is too poor a guess."""
        first, last = self._stretched(start), self._stretched(end)
        if len(first) == 1:
            return self._along_the_line(first, last, count)
        path, reached, step = None, 0.0, 1.0
        for _ in range(attempts):
            share = min(1.0, reached + step)
            target = last if share == 1 else self._stretched(start + share * (end - start))
            if (attempt := self._solved(first, target, path, 1e-3)) is None:
                step = (share - reached) / 5
            elif share < 1:
                path, reached, step = attempt, share, 2.5 * step
            else:
                path = self._solved(first, last, attempt, _TOLERANCE)
                return None if path is None else self._geodesic(path, count)
        return None

    def _along_the_line(self, first: np.ndarray, last: np.ndarray, count: int) -> Geodesic:
        """With one parameter there is only one path, which may pass a point where the metric vanishes."""
        undefined = SymgeoError("The Fisher information is infinite or undefined between these points. Choose others.")
        calls = itertools.count()

        def place(share: Any) -> list[np.ndarray]:
            return self._parameters(first + np.outer(share, last - first))

        def speed(share: float, _: np.ndarray) -> np.ndarray:
            if next(calls) > _MAX_CALLS:  # the steps shrink without end towards a pole
                raise undefined
            theta, slope, _ = place(share)
            return np.sqrt(self._metric(*theta.T)[:, 0]) * abs(slope * (last - first))[:, 0]

        def length_up_to(share: np.ndarray) -> np.ndarray:
            starts, ends = place(0 * share)[0], place(share)[0]
            return self._chords.means(starts, ends)[0] * abs(ends - starts)[:, 0]

        measured = length_up_to(np.ones(1))[0] if self._is_measured and first != last else None
        if measured is None:
            self._check_resolved(place(np.linspace(0, 1, _CHORDS + 1))[0])
        arc = solve_ivp(speed, (0, 1), [0.0], "DOP853", dense_output=True, rtol=1e-10, atol=1e-14, max_step=1 / _CHORDS)
        if not (arc.success and np.isfinite(length := arc.y[0, -1])):
            raise undefined
        times, low = np.linspace(0, 1, count), np.zeros(count)
        if measured is None or abs(length - measured) <= _TOLERANCE / 10 * measured:
            for step in 0.5 ** np.arange(1, 53):
                low += step * (arc.sol(low + step)[0] <= times * length)
        else:  # the solver stepped over a narrow peak of the metric
            length = measured
            for step in 0.5 ** np.arange(1, 37) if count > 2 else ():
                low += step * (length_up_to(low + step) <= times * length)
        return Geodesic(times, place(low)[0], tuple(self._names), float(length))

    def _solved(self, first: np.ndarray, last: np.ndarray, guess: Any, tolerance: float) -> Any:
        d, times = len(first), np.linspace(0, 1, 81)
        states = (
            np.zeros((2 * d, len(times))) + np.concatenate([first, 0 * first])[:, None]
            if guess is None
            else guess(times)
        )
        miss = (last - states[:d, -1])[:, None]
        states += np.vstack([miss * times, miss * np.ones_like(times)])
        try:
            solution = solve_bvp(
                lambda _, s: self._motion(s)[0],
                lambda a, b: np.concatenate([a[:d] - first, b[:d] - last]),
                times,
                states,
                tol=tolerance,
                max_nodes=_MAX_NODES if tolerance == _TOLERANCE else 1_000,
            )
        except np.linalg.LinAlgError:
            return None
        return solution.sol if solution.success and np.isfinite(solution.y).all() else None
