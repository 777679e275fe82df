"""The Frenet curvatures of a one-parameter model.

Source: Zhu and Rohwer, "Using Ancillary Statistics in On-Line Learning Algorithms" (ICONIP 1996), section 3.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import sympy as sp

from symgeo.display import Displayed, Row
from symgeo.errors import SymgeoError
from symgeo.geometry.evaluation import MomentsAt, compute
from symgeo.geometry.moments import Geometry
from symgeo.integration.terms import Moment, combined
from symgeo.simplify.domain import Point
from symgeo.simplify.tidy import size, tidy


@dataclass(frozen=True, repr=False)
class Curvatures(Displayed):
    """The speed, curvature and torsion of a one-parameter model, each squared. It unpacks into those three.

    With ``l_k`` the k-th derivative of the log-density, and ``D_k`` the leading minors of the uncentred matrix
    ``E[l_i l_j]``, they are ``D_1``, ``D_2/D_1**3`` and ``D_3/D_2**2``.

    Attributes
    ----------
    kappa1_sq, kappa2_sq, kappa3_sq : Expr
        The last two do not change with the parametrisation. An exponential family has 1 and 0.
    efron_sq : Expr
        Efron's statistical curvature, ``kappa2_sq - 1``.
    score, normal : Expr
        ``l_1`` and ``l_2``, as functions of the observation and the parameter.
    metric : Expr
        The Fisher information ``E[l_1**2]``, which is ``kappa1_sq``.
    closed_form : bool
        False if a value holds an ``Integral`` or a ``Sum``, or is a float.
    method : str
        The rules that gave the expectations.
    parameter : Symbol
    support, domain : dict
        The set of values of each observed variable, and of each parameter and constant.
    at : dict
        The values that were put in.

    Examples
    --------
    >>> import symgeo
    >>> tuple(symgeo.curvatures("1/(pi*(1 + (x - mu)^2))"))
    (1/2, 7/2, 20/7)
    """

    kappa1_sq: sp.Expr
    kappa2_sq: sp.Expr
    kappa3_sq: sp.Expr
    efron_sq: sp.Expr
    score: sp.Expr
    normal: sp.Expr
    closed_form: bool
    method: str
    parameter: sp.Symbol
    support: Mapping[sp.Symbol, sp.Set]
    domain: Mapping[sp.Symbol, sp.Set]
    at: Mapping[sp.Symbol, sp.Expr]

    @property
    def metric(self) -> sp.Expr:
        """The Fisher information: another name for ``kappa1_sq``."""
        return self.kappa1_sq

    def __iter__(self) -> Iterator[sp.Expr]:
        return iter((self.kappa1_sq, self.kappa2_sq, self.kappa3_sq))

    def __hash__(self) -> int:
        return hash((*self, self.score))

    def _numeric_form(self) -> dict[str, sp.Expr]:
        return {"kappa1_sq": self.kappa1_sq, "kappa2_sq": self.kappa2_sq, "kappa3_sq": self.kappa3_sq}

    def _title(self) -> str:
        return f"Curvatures in {self.parameter}"

    def _rows(self) -> list[Row]:
        return [
            *(Row(f"kappa{k}_sq", value, rf"\kappa_{k}^2") for k, value in enumerate(self, 1)),
            Row("efron_sq", self.efron_sq, r"\gamma^2"),
            Row("score", self.score, "l_1"),
            Row("normal", self.normal, "l_2"),
            Row("support", self.support),
            Row("domain", self.domain),
            *([Row("at", self.at)] if self.at else []),
            Row("closed_form", self.closed_form),
            Row("method", self.method),
        ]


def curvatures(geometry: Geometry, point: Point) -> Curvatures:
    family = geometry.family
    if len(family.params) != 1:
        raise SymgeoError(
            f"Curvatures need one parameter, and the model has {', '.join(map(str, family.params)) or 'none'}. Choose "
            "one with params=, which keeps the others as constants, or use fisher() and efron_curvature()."
        )
    (speed, curvature, torsion, efron), summary = compute(_frenet, geometry, point)
    score, normal = (family.to_user(short_derivative(geometry, (0,) * order)) for order in (1, 2))
    return Curvatures(
        speed,
        curvature,
        torsion,
        efron,
        score,
        normal,
        closed_form=not sp.Tuple(speed, curvature, torsion).has(sp.Integral, sp.Sum, sp.Float),
        method=summary.method,
        parameter=family.to_user(family.params[0]),
        support=family.user_supports(),
        domain=family.user_domain(),
        at={family.to_user(symbol): value for symbol, value in point.items()},
    )


def short_derivative(geometry: Geometry, indices: tuple[int, ...]) -> sp.Expr:
    raw = geometry.derivative(indices)
    return min(tidy(raw, geometry.family.region), raw, key=size)


def _frenet(view: MomentsAt) -> list[Moment]:
    exponential = view.geometry.expectations.exponential_family
    is_flat = exponential is not None and exponential.is_flat_curve
    orders = [(1, 1)] if is_flat else [(1, 1), (2, 2), (3, 3), (1, 2), (1, 3), (2, 3)]
    moments = view.moments([((0,) * i, (0,) * j) for i, j in orders])
    view.check_regular(sp.Matrix([moments[0].value]))
    if is_flat:
        # Every derivative is then a multiple of the score plus a constant, which fixes the rest exactly.
        return [moments[0], *(combined(sp.Integer(n), moments) for n in (1, 0, 0))]
    g11, g22, g33, g12, g13, g23 = (moment.value for moment in moments)
    second = g11 * g22 - g12**2
    third = g33 * second - g11 * g23**2 + 2 * g12 * g13 * g23 - g22 * g13**2
    plane = [moments[0], moments[1], moments[3]]
    results = [
        combined(second / g11**3, plane),
        combined(third / second**2, moments),
        combined(second / g11**3 - 1, plane),
    ]
    return [moments[0], *(r._replace(value=tidy(r.value, view.domain)) for r in results)]
