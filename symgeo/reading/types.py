"""The forms that a user's arguments may take, for the signatures of public names."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, Protocol, TypeAlias, TypedDict

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

ExprLike: TypeAlias = str | int | float | Fraction | sp.Basic
"""A formula: text, a number, or a SymPy expression."""

MatrixLike: TypeAlias = str | sp.MatrixBase | Sequence[Sequence[ExprLike]]

SymbolsLike: TypeAlias = str | sp.Symbol | Sequence[str | sp.Symbol]
"""Names or symbols. Text may hold several, as in ``"a, b"``."""

# A mapping's key type is invariant, so a union of names and symbols would refuse a plain dict[str, ...].
PointLike: TypeAlias = str | Mapping[Any, ExprLike] | Sequence[ExprLike]
"""Values by name or symbol, or in the order of the variables."""

SubstitutionLike: TypeAlias = Mapping[Any, ExprLike]
"""A formula for each of some names or symbols."""

DensityLike: TypeAlias = ExprLike | Sequence[ExprLike] | Mapping[Any, ExprLike]
"""A formula, a ``sympy.stats`` variable, the probabilities of 0, 1, ..., or ``{outcome: probability}``."""

SupportLike: TypeAlias = str | sp.Set | set[Any] | Sequence[Any]
"""``(lo, hi)``, a set, or a list with one of those for each variable."""

DomainLike: TypeAlias = Mapping[Any, str | sp.Set | Sequence[ExprLike]]
"""``(lo, hi)`` or a set, by name or symbol."""

DesignLike: TypeAlias = Mapping[Any, ArrayLike] | ArrayLike
"""Values of the covariates: a frame, a dictionary of columns, or rows."""

ConstraintsLike: TypeAlias = ExprLike | Sequence[ExprLike]
"""One inequality, or several."""

DataLike: TypeAlias = Mapping[Any, ArrayLike] | ArrayLike
"""Observations: a frame, a dictionary of columns, or rows."""

ParameterValue: TypeAlias = float | np.ndarray
"""A float, or an array for a parameter that is a vector or a matrix."""


class ModelOptions(TypedDict, total=False):
    """The arguments of `Model` that go by keyword only."""

    support: SupportLike | None
    discrete: bool | Sequence[bool]
    domain: DomainLike | None
    constraints: ConstraintsLike
    covariates: SymbolsLike | None
    normalise: bool


class CompilableResult(Protocol):
    """A result with named parts to compute, such as `Curvatures` or a `Chart`."""

    def _numeric_form(self) -> Mapping[str, object]: ...


Compilable: TypeAlias = (
    ExprLike
    | MatrixLike
    | sp.NDimArray
    | np.ndarray
    | CompilableResult
    | Sequence["Compilable"]
    | Mapping[Any, "Compilable"]
)
"""A formula, an array of them or a result, or lists and dictionaries of those."""
