"""The law of a model with its moments, and classes of a model that pickle."""

import copyreg
from abc import ABCMeta
from collections.abc import Callable

import numpy as np
import sympy as sp

from symgeo.compiling.lambdify import Compiled
from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.law import Law, Values
from symgeo.model import Model, family_of
from symgeo.runtime.deadline import suppress_refusal


class OfModel(ABCMeta):
    """The type of a class that is made from a model at run time. It pickles as the call that makes it."""

    _recipe: tuple[Callable[..., "OfModel"], tuple[Model]]


copyreg.pickle(OfModel, lambda cls: cls._recipe)


class ModelLaw(Law):
    """The law of a model of one variable, continuous or on the integers."""

    def __init__(self, model: Model) -> None:
        family = family_of(model)
        if len(family.variables) != 1:
            raise SymgeoError("The model has several observed variables. Give a model of one.")
        if not all(point.is_Integer for point in family.supports[0].points or ()):
            raise SymgeoError("The outcomes are not whole numbers. Number them 0, 1, ... in a list of probabilities.")
        super().__init__(family)
        self.model, self._expectations = model, dict[object, Compiled]()

    def exact_expectation(self, expression: sp.Expr) -> sp.Expr:
        """Return the expectation in the family's symbols, or nan if it does not exist."""
        with suppress_refusal():
            return self.family.from_user(self.model.expect(self.family.to_user(expression)))
        return sp.nan

    def expectation(self, expression: sp.Expr, values: Values) -> np.ndarray:
        return self._evaluate(expression, lambda: self.exact_expectation(expression), values)

    def central_moment(self, order: int, values: Values) -> np.ndarray:
        """Derive it whole, since a difference of raw moments in floats would cancel far from 0."""

        def derive() -> sp.Expr:
            raw = [sp.S.One, *(self.exact_expectation(self.x**k) for k in range(1, order + 1))]
            if raw[-1].is_infinite and order % 2 == 0 and not raw[1].has(sp.nan, sp.oo, -sp.oo):
                return sp.oo
            return sp.Add(*[sp.binomial(order, k) * raw[k] * (-raw[1]) ** (order - k) for k in range(order + 1)])

        return self._evaluate(("central", order), derive, values) if order else self.expectation(sp.S.One, values)

    def _evaluate(self, key: object, derive: Callable[[], sp.Expr], values: Values) -> np.ndarray:
        if key not in self._expectations:
            self._expectations[key] = self.compiled(derive())
        return self.where(True, self._expectations[key], [0.0], values, np.nan)
