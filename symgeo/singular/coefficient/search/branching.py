"""Branch and bound over the rules, with every node solved once up to renaming."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import chain

from symgeo.algebra.sizes import TooLarge
from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import Deadline
from symgeo.singular.coefficient.proof.node import Node
from symgeo.singular.coefficient.proof.strata import of_product, of_sum
from symgeo.singular.coefficient.proof.theorems import EMPTY, Bounds, InvalidStep, Pole, Reduction, tightest
from symgeo.singular.coefficient.record import NodeText, Proof, text_of
from symgeo.singular.coefficient.search.proposals import Strategy, lemma_leaves, propose
from symgeo.singular.coefficient.search.simplifications import shortening_change
from symgeo.singular.coefficient.witnesses.steps import BOTH, LEAVES, RuleStep, bound_leaf, reduce_node

_NEWTON = RuleStep("newton")
_MAX_PATH = 250
# Work is counted in terms, not in seconds, so that a proof does not depend on the speed of the machine.
_WORK_PER_NODE = 40
_WORK_PER_LEAF = 200
_WORK_PER_SECOND = 10_000
# Beyond this much work the table of nodes would fill the memory.
_MAX_WORK = 6_000_000


class NotIntegrable(SymgeoError):
    def __init__(self) -> None:
        super().__init__("The prior has infinite mass near the point. Its exponents must be above -1.")


class Stop(Exception):
    """The time, or the work allowed to the present strategy, is used up."""


@dataclass(eq=False)
class Branch:
    step: RuleStep
    reduction: Reduction
    children: list["State"]


@dataclass(eq=False)
class State:
    """A node, the best proof about it so far, and what has been tried on it."""

    node: Node
    proof: Proof
    expansions: dict[RuleStep, Branch | None] = field(default_factory=dict)
    choices: dict[tuple[Strategy, int], Branch | None] = field(default_factory=dict)

    @property
    def bounds(self) -> Bounds:
        return self.proof.bounds

    def is_settled(self, cutoff: Pole) -> bool:
        return self.bounds.lower >= min(cutoff, self.bounds.upper)

    def offer(self, proof: Proof) -> None:
        best = tightest([self.bounds, proof.bounds])
        if best == self.bounds:
            return
        if best != proof.bounds:
            other = self.proof
            # Keep only the half of an earlier pair that still counts.
            while other.step == BOTH:
                other = next(p for p, _ in other.children if tightest([p.bounds, proof.bounds]) == best)
            same = tuple(range(self.node.size))
            proof = Proof(proof.node, BOTH, ((other, same), (proof, same)), best)
        self.proof = proof


class Search:
    def __init__(self, deadline: Deadline, on_node: Callable[[], None]) -> None:
        self.deadline, self.on_node = deadline, on_node
        self.states: dict[NodeText, State] = {}
        self.work, self.work_limit = 0, math.inf
        self.order, self.z3_seconds = 4, 0.5
        self.depth, self.reached_depth = 0, False
        self._changes: dict[State, RuleStep | None] = {}
        self._path: set[State] = set()
        self._visited: dict[State, tuple[int, Pole]] = {}

    @property
    def is_exhausted(self) -> bool:
        return self.deadline.expired or self.work >= _MAX_WORK

    def state_of(self, node: Node) -> State:
        if (text := text_of(node)) not in self.states:
            if not node.constraints and not node.equations and any(v.prior <= -1 for v in node.variables):
                raise NotIntegrable
            state = State(node, Proof(text, _NEWTON, (), Bounds()))
            # On a large node a lemma is far quicker than the Newton polyhedron.
            for step in chain(lemma_leaves(node), [_NEWTON]):
                with suppress(TooLarge, InvalidStep):
                    state.offer(self._leaf(state, step))
                if state.bounds.exact:
                    break
            self.states[text] = state
            self.on_node()
        return self.states[text]

    def deepen(self, state: State, is_needed: Callable[[], bool], strategy: Strategy, work: float) -> bool:
        """Allow ever more blow-ups in a row. Return whether more work could help."""
        self.work_limit, self.depth = self.work + work, 0
        try:
            while is_needed() and not state.bounds.exact:
                self._visited, self._path, self.reached_depth = {}, set(), False
                self._refine(state, EMPTY, strategy, self.depth)
                if not self.reached_depth:
                    return False
                self.depth += 1 + self.depth // 4
                self._spend(len(self._visited))
        except Stop:
            return True
        return False

    def _leaf(self, state: State, step: RuleStep) -> Proof:
        allowed = Deadline(self.z3_seconds)
        bounds = bound_leaf(state.node, step, min(self.z3_seconds, self.deadline.left)).bounds
        if allowed.expired:
            self.work += int(_WORK_PER_SECOND * self.z3_seconds)
        return Proof(state.proof.node, step, (), bounds)

    def _spend(self, work: int) -> None:
        self.work += work
        if self.work > self.work_limit or self.is_exhausted:
            raise Stop

    def _refine(self, state: State, cutoff: Pole, strategy: Strategy, depth: int) -> None:
        """Work on a node until its value is known, or is known to be no less than `cutoff`."""
        if state.is_settled(cutoff) or state in self._path or len(self._path) > _MAX_PATH:
            return
        if state in self._visited and self._visited[state][0] >= depth and self._visited[state][1] >= cutoff:
            return
        self._spend(0)
        self._visited[state] = depth, cutoff
        self._path.add(state)
        try:
            expansion = self._choose(state, cutoff, strategy, depth)
            if expansion is not None:
                self._descend(state, expansion, cutoff, strategy, depth - (expansion.step.rule == "blow-up"))
        finally:
            self._path.discard(state)

    def _descend(self, state: State, expansion: Branch, cutoff: Pole, strategy: Strategy, depth: int) -> None:
        self._update(state, expansion)
        for child in sorted(
            dict.fromkeys(expansion.children), key=lambda child: (child.bounds.upper, child.bounds.lower)
        ):
            if state.is_settled(cutoff):
                return
            try:
                self._refine(child, _cutoff_for(child, expansion, min(cutoff, state.bounds.upper)), strategy, depth)
            finally:
                self._update(state, expansion)

    def _update(self, state: State, expansion: Branch) -> None:
        bounds = expansion.reduction.bounds([child.bounds for child in expansion.children])
        if bounds.lower > state.bounds.lower or bounds.upper < state.bounds.upper:
            origins = (origin for _, origin in expansion.reduction.children)
            children = tuple(zip((child.proof for child in expansion.children), origins, strict=True))
            state.offer(Proof(state.proof.node, expansion.step, children, bounds))

    def _choose(self, state: State, cutoff: Pole, strategy: Strategy, depth: int) -> Branch | None:
        key = strategy, self.order if strategy.series else 0
        if key not in state.choices:
            for step in self._proposals(state, strategy, depth == self.depth):
                if step.rule in LEAVES:
                    self._try_leaf(state, step)
                    if state.is_settled(cutoff):
                        return None
                elif (expansion := self._expand(state, step)) and self._path.isdisjoint(expansion.children):
                    state.choices[key] = expansion
                    break
            else:
                state.choices[key] = None
        expansion = state.choices[key]
        if expansion is not None and expansion.step.rule == "blow-up" and depth == 0:
            self._update(state, expansion)
            self.reached_depth |= not state.is_settled(cutoff)
            return None
        return expansion

    def _proposals(self, state: State, strategy: Strategy, before_blow_ups: bool) -> Iterator[RuleStep]:
        node = state.node
        self.work += _WORK_PER_NODE + sum(map(len, node.polynomials()))
        if not before_blow_ups:
            return propose(node, strategy, self.order, lambda: None, EMPTY)
        return propose(node, strategy, self.order, partial(self._change, state), state.bounds.upper)

    def _change(self, state: State) -> RuleStep | None:
        if state not in self._changes:
            self._changes[state] = shortening_change(state.node, self.deadline)
        return self._changes[state]

    def _try_leaf(self, state: State, step: RuleStep) -> None:
        if step not in state.expansions:
            self._spend(_WORK_PER_LEAF)
            with suppress(TooLarge, InvalidStep):
                state.offer(self._leaf(state, step))
            state.expansions[step] = None

    def _expand(self, state: State, step: RuleStep) -> Branch | None:
        if step not in state.expansions:
            try:
                reduction = reduce_node(state.node, step)
                # A step once begun is finished while there is time: one larger than any allowance must still happen.
                self.work += sum(_WORK_PER_NODE + sum(map(len, case.polynomials())) for case in reduction.cases.nodes)
                if self.is_exhausted:
                    raise Stop
                cases = reduction.children
            except (TooLarge, InvalidStep):
                state.expansions[step] = None
            else:
                children = [self.state_of(child) for child, _ in cases]
                state.expansions[step] = Branch(step, reduction, children)
        return state.expansions[step]


def _cutoff_for(child: State, expansion: Branch, cutoff: Pole) -> Pole:
    """Return the pole beyond which the exact value of a child cannot matter to its parent."""
    if not cutoff.is_finite:
        return cutoff if expansion.reduction.cases.combine not in (of_product, of_sum) else EMPTY
    if expansion.reduction.cases.combine is of_product:
        return Pole(cutoff.value, 0)
    if expansion.reduction.cases.combine is of_sum:
        others: Sequence[State] = [other for other in expansion.children if other is not child]
        share = (cutoff.value - sum((other.bounds.lower.value for other in others), Fraction(0))) / (
            len(expansion.children) - len(others)
        )
        # Only a positive lower bound shows that the mass is finite.
        return Pole(max(share, Fraction(0)) if child.node.has_doubtful_mass() else share, 0)
    return cutoff
