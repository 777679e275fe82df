"""A family of densities, in the form that the rest of the library computes with."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import sympy as sp

from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.families.boundaries import is_real, requirements
from symgeo.families.layout import Layout
from symgeo.families.links import Links
from symgeo.families.rechecking import check_defined, check_density, check_real, check_somewhere
from symgeo.integration.support import Support
from symgeo.reading.expressions import read_point
from symgeo.simplify.calculus import expanded_log
from symgeo.simplify.domain import Domain, Point
from symgeo.verdict import Verdict

_COMPLETIONS = 2


@dataclass(frozen=True)
class Family:
    """A density with everything about it settled.

    Its symbols have the user's names, and assumptions that follow from the supports and the domain. ``user_symbols``
    holds the user's own, in the order of ``symbols``.

    Attributes
    ----------
    covariates
        Those of the constants that vary from row to row. A constraint of the domain that uses them holds in each row.
    is_proved
        Whether the formula is proved to be a density on the whole domain. If not, each point used is checked.
    is_loose
        Whether the domain is known to hold points at which the formula is no density, beyond a boundary not found.
    conditional
        For a joint law of inputs and responses, the law of the responses given the inputs. Fits use that one.
    core
        The small family that this one was inferred from, if any, and the formulas for its links. Copies drop it.
    """

    density: sp.Expr
    variables: tuple[sp.Symbol, ...]
    params: tuple[sp.Symbol, ...]
    constants: tuple[sp.Symbol, ...]
    supports: tuple[Support, ...]
    domain: Domain
    user_symbols: tuple[sp.Symbol, ...]
    covariates: tuple[sp.Symbol, ...] = ()
    layout: Layout = field(default_factory=Layout)
    is_proved: bool = field(default=False, compare=False)
    is_loose: bool = field(default=False, compare=False)
    conditional: "Family | None" = field(default=None, compare=False)
    core: "tuple[Family, Links] | None" = field(default=None, compare=False, init=False)

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return self.variables + self.params + self.constants

    @property
    def space(self) -> dict[sp.Symbol, Support]:
        return dict(zip(self.variables, self.supports, strict=True))

    @property
    def key(self) -> tuple[object, ...]:
        """What two families share if they are the same model, in whatever order its domain was stated."""
        limits = frozenset(self.domain.ranges), frozenset(self.domain.positive)
        return self.density, self.variables, self.params, self.supports, self.covariates, limits

    @cached_property
    def region(self) -> Domain:
        """The domain, with the observed variables ranging over their supports."""
        return self.domain.extended({x: s.range for x, s in self.space.items()})

    @cached_property
    def log_density(self) -> sp.Expr:
        return expanded_log(self.density, self.region)

    @cached_property
    def written_margins(self) -> tuple[sp.Expr, ...]:
        """What the conditions written into the density need to be positive, such as ``1 + c*x``."""
        return tuple(relation.gts - relation.lts for relation in self._written[1])

    @cached_property
    def margins(self) -> tuple[sp.Expr, ...]:
        """What is positive at each possible observation, besides its distance from ends that are numbers."""
        factors = sp.Mul.make_args(self._written[0]) if self.is_loose else ()
        unsigned = [factor for factor in factors if self.region.sign(factor) != 1]
        return (*self._edges, *[sp.Mul(*unsigned)] * bool(unsigned))

    @cached_property
    def _edges(self) -> tuple[sp.Expr, ...]:
        gaps = ((x - s.lo, s.hi - x) for x, s in self.space.items())
        ends = zip(gaps, self.supports, strict=True)
        moving = [gap for pair, s in ends for gap, end in zip(pair, s.ends, strict=True) if end.free_symbols]
        return (*moving, *self.written_margins)

    @cached_property
    def interior_log_density(self) -> sp.Expr:
        """The log-density where the margins are positive."""
        if not self.written_margins:
            return self.log_density
        return expanded_log(self._written[0], self.region.constrained(self.written_margins))

    @cached_property
    def _written(self) -> tuple[sp.Expr, list[sp.Basic]]:
        if self.density.is_Piecewise and len(self.density.args) == 2 and self.density.args[1].expr == 0:
            formula, condition = self.density.args[0]
            relations = list(sp.ordered(sp.And.make_args(condition)))
            if all(hasattr(relation, "gts") for relation in relations):
                return formula, relations
        return self.density, []

    @cached_property
    def is_nonnegative(self) -> bool:
        """Whether the formula is proved never to be negative."""
        region = self.region.constrained(self.written_margins)
        factors = sp.Mul.make_args(self._written[0])
        branches = [value for factor in factors if factor.is_Piecewise for value, _ in factor.args]
        smooth = sp.Mul(*(factor for factor in factors if not factor.is_Piecewise))
        return all(region.sign(part) in (0, 1) for part in (smooth, *branches))

    @property
    def is_real(self) -> bool:
        """Whether the formula is proved to be real."""
        return is_real(self._written[0], self.region.constrained(self.written_margins))

    @cached_property
    def moving_support(self) -> bool:
        return any(edge.has(*self.params) for edge in self._edges)

    def period(self, x: sp.Symbol) -> sp.Expr | None:
        """Return the length of the support if x is an angle, whose values beyond the ends are the same directions."""
        support, waves = self.space[x], [wave for wave in self.density.atoms(sp.sin, sp.cos, sp.tan) if wave.has(x)]
        length = support.hi - support.lo
        if support.discrete or not waves or not length.is_number or length.is_infinite:
            return None
        turns = [sp.expand(wave.args[0].xreplace({x: x + length}) - wave.args[0]) / (2 * sp.pi) for wave in waves]
        is_periodic = all(t.is_Integer for t in turns) and not self.density.xreplace(
            dict.fromkeys(waves, sp.Dummy())
        ).has(x)
        return length if is_periodic else None

    def to_user(self, expr: Any) -> Any:
        """Rewrite an expression, matrix or array in the user's symbols."""
        names = dict(zip(self.symbols, self.user_symbols, strict=True))
        return expr.xreplace(names) if isinstance(expr, sp.Basic) else expr.applyfunc(lambda e: e.xreplace(names))

    def shown(self, expressions: Iterable[sp.Expr]) -> tuple[sp.Expr, ...]:
        """Rewrite in the user's symbols and arrays."""
        return tuple(self.layout.restore(self.to_user(sp.Tuple(*expressions))))

    def user_supports(self) -> dict[sp.Symbol, sp.Set]:
        return {self.to_user(x): self.to_user(support.as_set()) for x, support in self.space.items()}

    def user_domain(self) -> dict[sp.Symbol, sp.Set]:
        return {self.to_user(s): self.to_user(self.domain[s].as_set()) for s in self.params + self.constants}

    def from_user(self, expr: Any) -> Any:
        """Rewrite in the family's symbols, which are matched by name."""
        own = {symbol.name: symbol for symbol in self.symbols}
        return expr.xreplace({s: own[s.name] for s in expr.free_symbols if s.name in own})

    def rebuilt(self, **changes: Any) -> "Family":
        """Return a family with some fields replaced, and with its symbols' assumptions brought up to date."""
        new = replace(self, **changes)
        users = {symbol.name: symbol for symbol in new.user_symbols}
        covariates = tuple(symbol for symbol in new.covariates if symbol in new.domain.symbols)
        others = {name: getattr(new, name) for name in ("layout", "is_proved", "is_loose", "conditional")}
        return assemble(
            new.density, new.variables, new.params, new.supports, new.domain, users, covariates=covariates, **others
        )

    def with_core(self, small: "Family", links: Links) -> "Family":
        family = replace(self, is_proved=small.is_proved, is_loose=small.is_loose)
        object.__setattr__(family, "core", (small, links))
        return family

    def fixed(self, point: Point) -> "Family":
        """Return the family in which some parameters or constants have the given values."""
        given = self.conditional
        return self.rebuilt(
            density=self.density.xreplace(point),
            params=tuple(symbol for symbol in self.params if symbol not in point),
            supports=tuple(support.replaced(point) for support in self.supports),
            domain=self.domain.fixed(point),
            is_loose=self.is_loose and len(point) < len(self.domain.ranges),
            layout=self.layout.without({symbol.name for symbol in point}),
            conditional=given and given.fixed({given.from_user(s): value for s, value in point.items()}),
        )

    def read_point(self, at: Any, *, partial: bool = False, closed: bool = False) -> Point:
        """Read values for the parameters and constants, and check that they lie in the domain and give a density."""
        users = self.user_symbols[len(self.variables) :]
        if isinstance(at, list | tuple) and len(at) == len(self.params):
            at = dict(zip(users, at, strict=False))
        at = self.layout.unpack(at) if isinstance(at, Mapping) else at
        own = dict(zip(users, self.params + self.constants, strict=True))
        point = {own[symbol]: value for symbol, value in read_point(at, users, partial=partial).items()}
        violated = self.domain.violation(point, closed=closed)
        if violated is not None:
            raise SymgeoError(
                f"The point {describe_point(point)} is outside the model's domain, which needs {violated}. "
                "Choose another point, or if the formula is a density there too, declare a wider range with domain=."
            )
        is_whole = len(point) == len(users) and not closed
        if (
            self.check_point(point) is Verdict.UNKNOWN
            and is_whole
            and not self.density.xreplace(point).has(sp.nan, sp.zoo)
        ):
            raise SymgeoError(
                f"The density's mass could not be checked to be 1 at {describe_point(point)}. Choose another point."
            )
        return point

    def check_point(self, point: Point) -> Verdict:
        """Raise an error if the formula is no density at a point of the domain, and otherwise say if it is one.

        The symbols that the point leaves out get a few values from their domain.
        """
        check_real(self._radicands, point)
        row = {symbol: value for symbol, value in point.items() if symbol in self.covariates}
        check_defined(self._singular_parts, row)
        if self.is_proved or not point:
            return Verdict.HOLDS
        rest = self.domain.fixed(point)
        if self.is_loose and rest.ranges:
            check_somewhere(self.density, self.space, point, rest)
            return Verdict.UNKNOWN
        points = [point | others for others in rest.samples(_COMPLETIONS if rest.ranges else 1)]
        verdicts = [check_density(self.density, tuple(self.space.items()), tuple(p.items())) for p in points]
        return Verdict.all(verdicts or [Verdict.UNKNOWN])

    @cached_property
    def _radicands(self) -> list[sp.Expr]:
        """What must not be negative in any row for the formula to be real. The domain leaves this to the data."""
        return requirements(self._unguarded, self.variables) if self.covariates or self.layout.blocks else []

    @cached_property
    def _singular_parts(self) -> list[sp.Expr]:
        """The logarithms and reciprocals of covariates, which a row could leave with no value."""
        parts = self._unguarded.atoms(sp.log, sp.Pow) if self.covariates else ()
        return [e for e in sp.ordered(parts) if e.has(*self.covariates) and (not e.is_Pow or e.exp.is_negative)]

    @cached_property
    def _unguarded(self) -> sp.Expr:
        """The density with a symbol for each choice that covariates make, since its cases need not hold in all rows."""
        choices = (
            node
            for node in self.density.atoms(sp.Piecewise)
            if any(c.has(*self.covariates) and not c.has(*self.variables) for _, c in node.args)
        )
        return self.density.xreplace({node: sp.Dummy(real=True) for node in choices})


def assemble(
    density: sp.Expr,
    variables: tuple[sp.Symbol, ...],
    params: tuple[sp.Symbol, ...],
    supports: tuple[Support, ...],
    domain: Domain,
    users: dict[str, sp.Symbol],
    *,
    covariates: tuple[sp.Symbol, ...] = (),
    **others: Any,
) -> Family:
    """Build a family, giving each symbol the assumptions that its range implies. ``others`` are further fields."""
    varying = set(params)
    constants = tuple(symbol for symbol in domain.symbols if symbol not in varying)
    region = domain.extended({x: support.range for x, support in zip(variables, supports, strict=True)})
    renamed = {symbol: sp.Symbol(symbol.name, **region.assumptions(symbol)) for symbol in region.symbols}
    for x, support in zip(variables, supports, strict=True):
        if support.points is not None:
            renamed[x] = sp.Symbol(x.name, real=True)
    return Family(
        density=density.xreplace({old: new for old, new in renamed.items() if old != new}),
        variables=tuple(renamed[x] for x in variables),
        params=tuple(renamed[p] for p in params),
        constants=tuple(renamed[c] for c in constants),
        supports=tuple(support.replaced(renamed) for support in supports),
        domain=domain.renamed(renamed),
        user_symbols=tuple(users[symbol.name] for symbol in variables + params + constants),
        covariates=tuple(renamed[t] for t in covariates),
        **others,
    )
