"""The forms that a user's arguments may take, for the signatures of public names."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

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
