"""The outer loop: pose the problem, give each strategy a growing share of work, and raise the order of series."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import count, product

from symgeo.algebra.heuristics.coordinates import simpler_coordinates
from symgeo.algebra.sizes import TooLarge
from symgeo.runtime.deadline import Deadline, OutOfTime, call_with_limit, suppress_refusal
from symgeo.singular.coefficient.proof.posing import SIGN_ROLES, UPPER, Conclusion, Posing, conclusion
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.theorems import EMPTY, Bounds, InvalidStep
from symgeo.singular.coefficient.record import ProofRecord, RootEntry, SquaresText, flatten
from symgeo.singular.coefficient.search.branching import Search, State
from symgeo.singular.coefficient.search.hints import SquareFinder, vanishing_factors
from symgeo.singular.coefficient.search.nesting import inner_coordinates
from symgeo.singular.coefficient.search.proposals import JETS, MANY_VARIABLES, STRATEGIES, Strategy
from symgeo.singular.coefficient.search.simplifications import density
from symgeo.singular.coefficient.witnesses.estimating import SumOfSquares
from symgeo.singular.coefficient.witnesses.forms import has_rational_point
from symgeo.singular.coefficient.witnesses.posing import LocalExpansion, names_of, pose

# These constants steer the search only: they change how soon a proof is found, and never what is proved.
_ORDERS = (4, 8, 12, 20, 32, 50)  # of Taylor series, turn by turn
_FIRST_WORK = 6000  # terms that each strategy may handle in the first turn
_GROWTH = 2.5  # of that allowance from turn to turn, so that the earlier turns cost less than the last one
_GLANCE, _SHORT_TRY = _FIRST_WORK / 6, _FIRST_WORK / 3  # for formulations that may prove to be poor ones
_TYPICAL_VARIABLES = 12  # a larger node gets more work in proportion
_DENSE = 1.5  # terms per variable, above which the coordinates are suspect
_SHORT, _FAR_LONGER = 30, 4  # terms that are always affordable; the ratio of lengths at which a formulation is dropped
_Z3_SECONDS = (0.5, 1.0, 2.0, 4.0, 8.0)  # for each question, turn by turn
_COORDINATE_SECONDS = 8
_SQUARE_SECONDS = {0: 3.0, 2: 12.0}  # the turns at which sums of squares are sought again, and for how long
_GRACE_SECONDS = 1.0  # for posing the problem even under a shorter limit, so that there are bounds to return
_OVERRUN_SECONDS = 0.3


@dataclass
class Formulation:
    """One way of posing the statement, and the state of each of its roots."""

    expansion: LocalExpansion
    squares: tuple[SquaresText, ...]
    posing: Posing
    states: list[State]

    def conclusion(self) -> Conclusion:
        return conclusion([root.role for root in self.posing.roots], [state.bounds for state in self.states])

    def negative(self) -> str | None:
        """Return the role of a region that should be empty and is not."""
        pairs = zip(self.posing.roots, self.states, strict=True)
        return next((r.role for r, state in pairs if r.role in SIGN_ROLES and state.bounds.upper != EMPTY), None)

    def is_finished(self) -> bool:
        return self.conclusion().exact or self.negative() is not None

    def is_truncated(self) -> bool:
        return any(root.lift.truncated for root in self.posing.roots)

    def size(self) -> int:
        return sum(len(poly) for state in self.states for poly in state.node.polynomials())

    def density(self) -> float:
        return max(density(state.node) for state in self.states)

    def strategies(self) -> list[Strategy]:
        """Long polynomials suggest poor coordinates, so the search for better ones then comes first."""
        return sorted(self._by_size(), key=lambda s: self.density() > _DENSE and not s.tries_new_coordinates)

    def quickest(self) -> list[Strategy]:
        return self._by_size()[:1]

    def _by_size(self) -> list[Strategy]:
        return sorted(STRATEGIES, key=lambda s: self.states[0].node.size > MANY_VARIABLES and not s.series)

    def needs(self, role: str) -> bool:
        """A root with a tail is needed only until its upper bound meets the lower bound without the tail."""
        return role != UPPER or not self.conclusion().bounds.exact

    def merit(self) -> tuple[bool, bool, bool, Fraction | float]:
        (lower, upper), doubts = self.conclusion()
        return self.is_finished(), not doubts, upper.is_finite, lower.value - (upper.value if upper.is_finite else 0)


class Driver:
    def __init__(self, statement: Statement, deadline: Deadline, on_progress: Callable[[Bounds], None]) -> None:
        self.statement, self.deadline, self.on_progress = statement, deadline, on_progress
        self.search = Search(deadline, self._report)
        self.attempts: list[Formulation] = []
        self._squares = SquareFinder(len(statement.variables), deadline)

    def best(self) -> Formulation | None:
        return max(reversed(self.attempts), key=Formulation.merit, default=None)

    def record(self, attempt: Formulation) -> ProofRecord:
        positions, entries = flatten([state.proof for state in attempt.states])
        roots = (RootEntry(r.role, at, names_of(r)) for r, at in zip(attempt.posing.roots, positions, strict=True))
        return ProofRecord(self.statement, attempt.expansion, attempt.squares, tuple(roots), entries)

    def run(self) -> None:
        with suppress(OutOfTime):
            active = self._first_attempts()
            # The search watches the clock between steps; the limit ends a step that is itself too long.
            call_with_limit(self.deadline.left + _OVERRUN_SECONDS, self._take_turns, active)

    def _take_turns(self, active: list[Formulation]) -> None:
        if len(self.statement.variables) <= 2:
            active = self._follow_curve(active)
        for attempt in active:
            if not self._squares.failed or attempt.size() <= _SHORT:
                self._work_on(attempt, _GLANCE if self._squares.failed else _FIRST_WORK, attempt.quickest())
        if self._squares.failed and not self._is_over():
            active = [*self._in_simpler_coordinates(), *active]
        for turn in count():
            self.search.order = _ORDERS[min(turn, len(_ORDERS) - 1)]
            self.search.z3_seconds = _Z3_SECONDS[min(turn, len(_Z3_SECONDS) - 1)]
            renewed = self._pose_again(active, _SQUARE_SECONDS.get(turn))
            hopeful = [self._work_on(attempt, _FIRST_WORK * _GROWTH**turn, attempt.strategies()) for attempt in renewed]
            if self._is_over() or (not any(hopeful) and turn >= len(_ORDERS)):
                return
            active = renewed

    def _follow_curve(self, active: list[Formulation]) -> list[Formulation]:
        """Blow-ups and ever longer jets decide a curve, and sooner than a search for squares or coordinates would."""
        for turn, order in enumerate(_ORDERS, 1):
            self.search.order = order
            active = self._pose_again(active, None)
            for attempt in active:
                self._work_on(attempt, _FIRST_WORK * turn**2, [JETS])
                self._work_on(attempt, _SHORT_TRY, STRATEGIES[:1])
        return active

    def _is_over(self) -> bool:
        return self.search.is_exhausted or any(attempt.is_finished() for attempt in self.attempts)

    def _report(self) -> None:
        if self.attempts:
            self.on_progress(self.attempts[-1].conclusion().bounds)

    def _seconds(self) -> float:
        return max(self.deadline.left, 0 if self.attempts else _GRACE_SECONDS)

    def _first_attempts(self) -> list[Formulation]:
        """Pose the statement in the coordinates that its form suggests, and as it is unless that is far longer."""
        plain = LocalExpansion(_ORDERS[0])
        proposals = inner_coordinates(self.statement) if has_rational_point(self.statement) else iter(())
        while not self.attempts and (inner := call_with_limit(self._seconds(), next, proposals, None)):
            # Any fault in the statement shows again below, in the user's own coordinates.
            with suppress_refusal():
                attempt = self._pose(plain._replace(inner=inner))
                if attempt.density() <= 1:
                    call_with_limit(self.deadline.left, self._work_on, attempt, _GLANCE, attempt.quickest())
        if not self.attempts:
            return [self._pose(plain)]
        if not self._is_over():
            with suppress(TooLarge):
                if self._pose(plain).size() <= self.attempts[0].size():
                    return self.attempts[1:]
        return list(self.attempts)

    def _pose(self, expansion: LocalExpansion) -> Formulation:
        used: dict[str, SumOfSquares] = {}
        posing = call_with_limit(self._seconds(), pose, self.statement, expansion, partial(self._squares.find, used))
        squares = tuple((text, tuple((str(c), str(f)) for c, f in found)) for text, found in used.items())
        states = call_with_limit(self._seconds(), lambda: [self.search.state_of(root.node) for root in posing.roots])
        self.attempts.append(Formulation(expansion, squares, posing, states))
        return self.attempts[-1]

    def _pose_again(self, active: list[Formulation], square_seconds: float | None) -> list[Formulation]:
        """Return the attempts for a turn, with longer series and more time for squares where those could help."""
        retry = square_seconds is not None and self._squares.retry(square_seconds)
        renewed = []
        for attempt in active:
            wants_order = attempt.is_truncated() and self.search.order > attempt.expansion.order
            if not self._is_over() and (wants_order or (retry and attempt.conclusion().doubts)):
                with suppress(TooLarge, InvalidStep):
                    attempt = self._pose(
                        attempt.expansion._replace(order=max(self.search.order, attempt.expansion.order))
                    )
                    if attempt.density() <= 1:
                        self._work_on(attempt, _GLANCE, attempt.quickest())
            renewed.append(attempt)
        # An attempt that is far longer than another only takes time from it.
        longest = _FAR_LONGER * min(map(Formulation.size, renewed)) + _SHORT
        return sorted((attempt for attempt in renewed if attempt.size() <= longest), key=Formulation.size)

    def _in_simpler_coordinates(self) -> list[Formulation]:
        """Pose the statement in coordinates that shorten K, in which its squares or its sign may be easier to see."""
        with suppress(TooLarge, InvalidStep):
            polys = vanishing_factors(self.statement) if has_rational_point(self.statement) else []
            if images := simpler_coordinates(polys, self.deadline.within(_COORDINATE_SECONDS)):
                self._squares.seconds = _SQUARE_SECONDS[0]
                attempt = self._pose(LocalExpansion(_ORDERS[0], (), tuple(map(str, images))))
                self._work_on(attempt, _SHORT_TRY, attempt.quickest())
                return [attempt]
        return []

    def _work_on(self, attempt: Formulation, work: float, strategies: Sequence[Strategy]) -> bool:
        """Give each strategy its share on each root, signs first. Return whether more work could help."""
        hopeful = False
        states = zip(attempt.posing.roots, attempt.states, strict=True)
        ordered = sorted(states, key=lambda pair: pair[0].role not in SIGN_ROLES)
        for strategy, (root, state) in product(strategies, ordered):
            if self._is_over():
                return False
            allowance = work * strategy.share * max(1, state.node.size / _TYPICAL_VARIABLES)
            hopeful |= self.search.deepen(state, partial(attempt.needs, root.role), strategy, allowance)
        return hopeful
