"""Turn what a user passes into float columns, and check them against the support."""

import math
import numbers
import reprlib
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.column_names import in_named_order, labels_of, named_columns
from symgeo.estimation.likelihood.log_likelihood import ModelLikelihood
from symgeo.estimation.likelihood.terms import inequalities
from symgeo.families.family import Family
from symgeo.integration.support import Support

_ITEMS_AT_ONCE = 1 << 16
_NUMBERS_AT_ONCE = 1 << 24


class InvalidObservation(SymgeoError):
    """An observation that the model cannot have produced. ``position`` counts from 0 within the call."""

    consequence = "Nothing was taken in."

    def __init__(self, position: int, value: Any, reason: str) -> None:
        super().__init__(position, value, reason)
        self.position, self.value, self.reason = position, value, reason

    def __str__(self) -> str:
        advice = (
            "If it is a mistake, correct it. If not, the model must allow it: to leave it out would bias the fit."
            if "missing" not in self.reason
            else "Correct it. If it is missing because it was too small or too large to measure, give its range with "
            'upper=. Otherwise leave it out, as an OnlineEstimator does with on_invalid="skip".'
        )
        return f"The observation at position {self.position}, {self.value}, {self.reason}. {self.consequence} {advice}"


def chunks_of(source: Any, names: tuple[str, ...], family: Family | None = None) -> Iterator[np.ndarray]:
    """Yield arrays of shape (columns, rows), of bounded size. They may share the source's memory.

    The ``family`` tells which of the names are covariates, and which are entries of arrays.
    """
    if hasattr(source, "__dask_graph__"):
        raise SymgeoError("This would load the Dask collection whole. Use symgeo.fit_dask, which streams it.")
    rows = _NUMBERS_AT_ONCE // len(names)
    if (columns := named_columns(source, names, family)) is not None:
        for first in range(0, len(columns[0]), rows):
            parts = zip(columns, names, strict=True)
            yield np.vstack([columns_of(column[first : first + rows], (name,), first) for column, name in parts])
    elif hasattr(source, "__array__") and np.ndim(source) > 0:
        array = source if isinstance(source, np.ndarray) else np.asarray(source)
        for first in range(0, len(array), rows):
            yield columns_of(array[first : first + rows], names, first)
    else:
        items, first = _items_of(source), 0
        while batch := list(islice(items, _ITEMS_AT_ONCE)):
            yield columns_of(batch, names, first)
            first += len(batch)


def _items_of(source: Any) -> Iterator[Any]:
    try:
        if not isinstance(source, str | bytes | Mapping):
            return iter(source)
    except TypeError:
        pass
    raise SymgeoError(
        "The data must be an array, a list, a generator, a frame or a dictionary of columns, "
        f"not {reprlib.repr(source)}. For one observation, call update."
    )


def columns_of(rows: Any, names: tuple[str, ...], first: int = 0) -> np.ndarray:
    """Convert observations, of which the first has position ``first``. Missing values become NaN."""
    if isinstance(rows, np.ma.MaskedArray):
        missing = np.array(np.nan if rows.dtype.kind in "fiub" else None)
        rows = rows.data if rows.dtype.kind in "mM" else np.where(rows.mask, missing, rows.data)
    elif isinstance(rows, list) and rows and labels_of(rows[0]) is not None:
        rows = [in_named_order(row, names) for row in rows]
    try:
        array = np.asarray(rows)
    except ValueError:  # ragged
        array = np.empty(0, object)
    shapes = [(len(names),), ()] if len(names) == 1 else [(len(names),)]
    if array.dtype.kind in "fiub" and array.shape[1:] in shapes:
        return np.ascontiguousarray(array.reshape(len(array), len(names)).T, dtype=float)
    if array.dtype.kind in "mM":
        rows = array
    return np.array([_row_of(row, names, position) for position, row in enumerate(rows, first)]).T.copy()


def _row_of(row: Any, names: tuple[str, ...], position: int) -> list[float]:
    row = in_named_order(row, names)
    is_row = isinstance(row, list | tuple) or getattr(row, "ndim", 0) > 0
    values = [_number_of(item) for item in islice(row, len(names) + 1)] if is_row else [_number_of(row)]
    if len(values) != len(names) or None in values:
        wanted = "one real number" if len(names) == 1 else f"a row of {len(names)} real numbers"
        raise SymgeoError(
            f"The observation at position {position} is {reprlib.repr(row)}, but each must be {wanted}, "
            f"for {', '.join(names)}. " + _advice_for(row[values.index(None)] if is_row and None in values else row)
        )
    return [value for value in values if value is not None]


def _advice_for(item: Any) -> str:
    if isinstance(item, date | timedelta | np.datetime64 | np.timedelta64):
        return "Convert dates or durations to numbers, such as the days since a day of your choice."
    if isinstance(item, str | bytes):
        return (
            "Convert text to numbers first. A covariate that names groups needs a column of 0 and 1 for each group but "
            "one, as from pandas.get_dummies(drop_first=True), since numbering the groups would put them on a scale."
        )
    return "Give a row of plain numbers for each observation, and join arrays of observations into one."


def _number_of(item: Any) -> float | None:
    if item is None or item is np.ma.masked or type(item).__name__ == "NAType":  # pandas' NA
        return math.nan
    if isinstance(item, np.timedelta64) or not isinstance(item, numbers.Real | Decimal | np.bool_ | sp.Expr):
        return None
    try:
        return float(item)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        return None


class Admission:
    """Decides which observations the model can have produced, for some value of its parameters."""

    def __init__(self, likelihood: ModelLikelihood) -> None:
        family, self.names = likelihood.family, likelihood.column_names
        ranges = [family.domain[symbol] for symbol in family.covariates]
        self._supports = [_with_all_angles(family, x) for x in family.variables] + [Support(*span) for span in ranges]
        self._ends = [_included_ends(likelihood, index, support) for index, support in enumerate(self._supports)]
        self._family, condition = family, _further_condition(likelihood)
        self._further = None if condition is sp.true else likelihood.kernel([sp.Piecewise((1, condition), (0, True))])
        self._is_box = self._further is None and not any(s.discrete or s.points is not None for s in self._supports)
        support = self._supports[0]
        plain = len(self.names) == 1 and self._further is None and support.points is None
        self.any_finite_number = plain and support == Support(-sp.oo, sp.oo)
        # A lone number is valid if it lies strictly between the first two, and is whole where the third says so.
        lo, hi = self._ends[0] if plain else (math.nan, math.nan)
        self.lone_values = math.nextafter(lo, -math.inf), math.nextafter(hi, math.inf), support.discrete

    def valid(self, data: np.ndarray) -> np.ndarray:
        """Return a flag for each observation."""
        flags = [self._within(data[index], index) for index in range(len(data))]
        if self._further is not None:
            flags.append(self._further.terms(list(data), [0.0] * len(self._family.params))[:, 0] > 0)
        return flags[0] if len(flags) == 1 else np.logical_and.reduce(flags)

    def admits_all(self, least: np.ndarray, greatest: np.ndarray) -> bool:
        """Tell whether the range of each column is enough to show that every row is valid."""
        ranges = zip(self._ends, least.tolist(), greatest.tolist(), strict=True)
        return self._is_box and all(lo <= low and high <= hi for (lo, hi), low, high in ranges)

    def _within(self, column: np.ndarray, index: int) -> np.ndarray:
        support, (lo, hi) = self._supports[index], self._ends[index]
        if support.points is not None:
            return np.isin(column, [float(point) for point in support.points])
        within = (lo <= column) & (column <= hi)
        return within & (column == np.floor(column)) if support.discrete else within

    def refusal(self, row: np.ndarray, position: int) -> InvalidObservation:
        values = row.tolist()
        return InvalidObservation(position, values[0] if len(values) == 1 else tuple(values), self._reason(row))

    def _reason(self, row: np.ndarray) -> str:
        verb = "is" if len(row) == 1 else "holds a value that is"
        if np.isnan(row).any():
            return f"{verb} NaN or missing"
        if np.isinf(row).any():
            return f"{verb} infinite"
        declared = self._family.supports
        for index, (name, support) in enumerate(zip(self.names, self._supports, strict=True)):
            if self._within(row[index : index + 1], index)[0]:
                continue
            if index < len(declared) and support != declared[index]:
                return f"is over a period outside the support of {name}, which is {declared[index]}: is it in degrees?"
            kind = "support" if index < len(declared) else "domain"
            return f"is outside the {kind} of {name}, which is {_described(support, self._ends[index])}"
        return "is outside the support: the density is zero or undefined there"


admission_of = lru_cache(maxsize=32)(Admission)


def _with_all_angles(family: Family, x: sp.Symbol) -> Support:
    """Angles come from 0 to 2 pi as often as from -pi to pi. Those far beyond are in another unit."""
    support, period = family.space[x], family.period(x)
    return support if period is None else support._replace(lo=support.lo - period, hi=support.hi + period)


def _described(support: Support, ends: tuple[float, float]) -> str:
    if support.discrete or support.points is not None or not (support.lo.is_number and support.hi.is_number):
        return str(support)
    left, right = (float(end) == included for end, included in zip(support.ends, ends, strict=True))
    return f"{'[' if left else '('}{support.lo}, {support.hi}{']' if right else ')'}"


def _included_ends(likelihood: ModelLikelihood, index: int, support: Support) -> tuple[float, float]:
    """Return the least and greatest valid floats. An end counts if the term and its score are finite there."""
    ends = []
    for end, outward in zip(support.ends, (-math.inf, math.inf), strict=True):
        value = float(end) if end.is_number else outward
        is_covariate = index >= len(likelihood.family.variables)
        included = math.isfinite(value) and (
            support.discrete or is_covariate or _is_finite_at(likelihood, index, value)
        )
        ends.append(value if included else math.nextafter(value, -outward))
    return ends[0], ends[1]


def _is_finite_at(likelihood: ModelLikelihood, index: int, value: float) -> bool:
    sample = likelihood.family.region.samples(1)[0]
    point = np.array([float(sample[symbol]) for symbol in likelihood.params])
    row = np.array([[float(sample[symbol])] for symbol in likelihood.columns])
    row[index] = value
    if likelihood.fixed_constant is None and not np.isfinite(likelihood.constant_kernel(list(row), list(point))).all():
        return False
    if likelihood.order == 1:
        return bool(np.isfinite(likelihood.log_densities(row, point)).all())
    return bool(np.isfinite(likelihood.terms(row, point)).all())


def _further_condition(likelihood: ModelLikelihood) -> sp.Basic:
    """Return what the rows must meet beside their ranges, as far as that does not depend on the parameters."""
    family = likelihood.family
    conditions = [sp.Ge(gap, 0, evaluate=False) for gap in inequalities(likelihood.domain)]
    for symbol, support in family.space.items():
        relation = sp.Ge if support.discrete else sp.Gt
        gaps = ((support.lo, symbol - support.lo), (support.hi, support.hi - symbol))
        conditions += [relation(gap, 0, evaluate=False) for end, gap in gaps if not end.is_number]
    conditions += sp.And.make_args(_where_not_zero(family.density))
    return sp.And(*(condition for condition in conditions if not condition.has(*family.params)))


def _where_not_zero(expr: sp.Expr) -> sp.Basic:
    """Return a condition outside which a case that is written as 0 makes the whole expression 0."""
    if expr.is_Mul or expr.is_Add:
        return (sp.And if expr.is_Mul else sp.Or)(*map(_where_not_zero, expr.args))
    if expr.is_Pow and expr.exp.is_positive:
        return _where_not_zero(expr.base)
    if not isinstance(expr, sp.Piecewise):
        return sp.false if expr == 0 else sp.true
    earlier, conditions = sp.false, []
    for value, condition in expr.args:
        conditions.append(earlier | ~condition | _where_not_zero(value))
        earlier |= condition
    return sp.And(*conditions)
