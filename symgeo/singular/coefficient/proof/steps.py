"""What the rules of proof share: the form of a step and of its outcome, and the reading of a step's data."""

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from flint import fmpq_mpoly

from symgeo.algebra.polynomials import ring
from symgeo.errors import SymgeoError
from symgeo.singular.coefficient.proof import poles
from symgeo.singular.coefficient.proof.node import Node

_TERM = r"(?:\d{1,4000}(?:/[1-9]\d{0,4000})?|x\d{1,5}(?:\^\d{1,4})?)(?:\*x\d{1,5}(?:\^\d{1,4})?)*+"
_POLYNOMIAL = re.compile(rf"-?{_TERM}(?: [-+] {_TERM})*+", re.ASCII)
_FRACTION = re.compile(r"-?\d{1,4000}(/[1-9]\d{0,4000})?", re.ASCII)


class InvalidStep(SymgeoError):
    """A step does not apply to its node."""


class Step(NamedTuple):
    """The name of a rule and its data: integers, polynomials as text, and tuples of these."""

    rule: str
    data: tuple[Any, ...] = ()


class Outcome(NamedTuple):
    """The nodes to which a rule reduces a node, not yet in normal form, and how their poles give its pole."""

    children: Sequence[Node]
    combine: Callable[[Sequence[poles.Pole]], poles.Pole] = poles.of_union
    lower_only: bool = False


def require(condition: object, claim: str) -> None:
    if not condition:
        raise InvalidStep(f"it is not shown that {claim}")


def read_polynomial(text: Any, size: int) -> fmpq_mpoly:
    """Read an expanded polynomial as FLINT prints it. Nothing else reaches FLINT's parser."""
    require(isinstance(text, str) and _POLYNOMIAL.fullmatch(text), "the data is an expanded polynomial")
    require(all(int(i) < size for i in re.findall(r"x(\d+)", text)), "the polynomial is in the node's variables")
    return fmpq_mpoly(text, ring(size))


def read_fraction(text: Any) -> Fraction:
    require(isinstance(text, str) and _FRACTION.fullmatch(text), "a number is a fraction")
    return Fraction(text)


def read_integers(data: Any, low: int, high: int) -> list[int]:
    """Read a tuple of integers in ``range(low, high)``."""
    valid = isinstance(data, tuple) and all(type(entry) is int and low <= entry < high for entry in data)
    require(valid, f"the data are integers from {low} to {high - 1}")
    return list(data)


def read_index(data: Any, size: int) -> int:
    return read_integers((data,), 0, size)[0]
