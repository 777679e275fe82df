"""Sums of exponentials with the largest taken out, as in log-sum-exp. A term over the largest is its *share*."""

from collections.abc import Sequence
from fractions import Fraction

from symgeo.programs.program import Builder, Node

Weights = dict[Node, Fraction]
"""A sum of rational multiples of nodes."""


def combined(*parts: tuple[Fraction | int, Weights]) -> Weights:
    total: Weights = {}
    for multiple, weights in parts:
        for node, weight in weights.items():
            total[node] = total.get(node, Fraction(0)) + multiple * weight
    return {node: weight for node, weight in total.items() if weight}


def only(node: Node, weight: int = 1) -> Weights:
    return {node: Fraction(weight)}


class Shares:
    """The shares of the sums met so far, which later exponentials reuse."""

    def __init__(self, builder: Builder) -> None:
        self._build, self._call = builder, builder.call
        self.of: dict[Node, list[tuple[Weights, Node]]] = {}
        """By the largest scale of a sum: each term's scale, and its share."""

    def largest(self, scales: list[Weights], are_absent: Sequence[Node | None] = (None, None)) -> Node:
        """Exactly one scale wins, also in a tie. Its share is 1 with no rounding error, and gradients are right.

        A term may have a condition under which it is absent, and so does not compete.
        """
        call, build = self._call, self._build
        sizes = [build.combination(scale) for scale in scales]
        rivals = [
            size if is_absent is None else call("where", is_absent, build.number("ninf"), size)
            for size, is_absent in zip(sizes, are_absent, strict=True)
        ]
        largest, leads = rivals[0], []
        for size in rivals[1:]:
            leads.append(call("gt", size, largest))
            largest = call("where", leads[-1], size, largest)
        # Zeros have the size -inf, and two of them must not make a nan.
        shift = (
            largest
            if build.zero in rivals
            else call("where", call("eq", largest, build.number("ninf")), build.zero, largest)
        )
        if len(sizes) == 2:
            lesser = call("exp", call("sub", call("where", leads[0], *sizes), shift))
            shares = [call("where", leads[0], lesser, build.one), call("where", leads[0], build.one, lesser)]
        else:
            shares, overtaken = [], call("ne", build.one, build.one)
            for size, lead in reversed(list(zip(sizes, [call("eq", build.one, build.one), *leads], strict=True))):
                wins = call("logical_and", lead, call("logical_not", overtaken))
                shares.insert(0, call("exp", call("where", wins, build.zero, call("sub", size, shift))))
                overtaken = call("logical_or", overtaken, lead)
        self.of[largest] = list(zip(scales, shares, strict=True))
        return largest

    def exp(self, scale: Weights) -> Node:
        if not scale:
            return self._build.one
        products = (self._from_shares(scale, node) for node in scale if node in self.of)
        return next(filter(None, products), None) or self._call("exp", self._build.combination(scale))

    def _from_shares(self, scale: Weights, largest: Node) -> Node | None:
        """The exponential as a product of the shares of a sum's terms, as in the derivatives of its logarithm."""
        count, rest, factors = -scale[largest], combined((1, scale), (-scale[largest], only(largest))), []
        for own, share in reversed(self.of[largest]):
            power = min((rest.get(node, 0) / weight for node, weight in own.items()), default=count)
            if power > 0 and power == int(power):
                count, rest = count - power, combined((1, rest), (-power, own))
                factors.append(self._build.power(share, int(power)))
        if count or rest:
            return None
        call, product = self._call, self._build.product(factors)
        if not all(own for own, _ in self.of[largest]):
            return product
        return call(
            "where", call("eq", largest, self._build.number("ninf")), call("sub", largest, largest), product
        )  # 0/0

    def log_one_plus(self, sign: Node, exponent: Weights) -> Weights:
        """``log(1 + sign*exp(exponent))``, with the one exponential that the sum itself needs."""
        call, build, largest = self._call, self._build, self.largest([{}, exponent])
        (_, first), (_, second) = self.of[largest]
        is_large = call("gt", build.combination(exponent), build.zero)
        large = first if sign == build.one else call("add", first, call("sub", sign, build.one))
        return only(largest) | only(call("log1p", call("where", is_large, large, build.product([sign, second]))))
