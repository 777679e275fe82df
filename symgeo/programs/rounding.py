"""A running estimate of rounding error, which tells where a program's floats have lost their digits.

Each node gets a scale, such that its error is about ``2**-53`` times that scale. Most nodes are their own scale and
need no steps for it. Rational functions of the inputs are taken to be such: they cancel exactly on round numbers so
often that checking them would cost far more than it finds.
"""

from fractions import Fraction
from functools import partial, reduce

from symgeo.programs.program import Builder, Node, Program

_TOLERATED_LOSS = 2**24
_ROUNDING = Fraction(1, 2**53)
_UNDERFLOW = Fraction(1, 2**1000)

_RATIONAL = {"add", "sub", "mul", "div", "neg", "abs", "maximum", "minimum", "where"}
_EXACT = {"lt", "le", "gt", "ge", "eq", "ne", "logical_and", "logical_or", "logical_not"}
_EXACT |= {"sign", "floor", "ceil", "power_sign", "gamma_sign"}
_GENTLE = {"sin", "cos", "tanh", "atan", "asinh", "erf"}


def with_alarm(program: Program, exact_inputs: int) -> Program:
    """The program with a further output, 1 where another may have under eight good digits and 0 elsewhere.

    A program that cannot cancel comes back as it is. Inputs from position ``exact_inputs`` on are rounded already.
    """
    scales = _Scales()
    build, nodes = scales.build, list[Node]()
    for op, args, literal, level in program.steps:
        if args:
            nodes.append(scales.call(op, [nodes[arg] for arg in args]))
        else:
            nodes.append(build.input(literal, level) if op == "input" else build.number(literal))
            if op == "number" or literal < exact_inputs:
                scales.rational.add(nodes[-1])
                scales.given.add(nodes[-1])
    outputs = [nodes[node] for node in program.outputs]
    watched = [node for node in dict.fromkeys(outputs) if node in scales.larger]
    if not watched:
        return program
    tests = list(map(scales.is_lost, watched))
    either = partial(reduce, partial(build.call, "logical_or"))
    if scales.fragile:
        # One of these that rounds to 0 or below makes a scale infinite or nan, which the tests above let pass.
        unknown = either(map(scales.is_unknown, watched))
        tests.append(build.call("logical_and", unknown, either(map(scales.is_lost, scales.fragile))))
    alarm = build.call("where", either(tests), build.one, build.zero)
    return build.finish([*outputs, alarm])


class _Scales:
    def __init__(self) -> None:
        self.build = Builder()
        self.given: set[Node] = set()
        self.rational: set[Node] = set()
        self.larger: dict[Node, Node] = {}
        """The scale of each node that is not its own."""
        self.fragile: list[Node] = []
        """Those of them that stand under a root, a logarithm or a fraction bar."""

    def call(self, op: str, args: list[Node]) -> Node:
        node = self.build.call(op, *args)
        if op in _EXACT or (op in _RATIONAL and self.rational.issuperset(args)):
            self.rational.add(node)
        elif op in ("add", "sub") or (op == "log" and args[0] not in self.given) or self.larger.keys() & set(args):
            self.larger[node] = self._scale(op, args, node)
            if op in ("sqrt", "power", "log", "div") and (under := args[op == "div"]) in self.larger:
                self.fragile.append(under)
        return node

    def is_lost(self, node: Node) -> Node:
        build = self.build
        allowed = build.combination({self._size(node): Fraction(_TOLERATED_LOSS), build.one: _UNDERFLOW})
        return build.call("gt", self.larger[node], allowed)

    def is_unknown(self, node: Node) -> Node:
        return self.build.call("logical_not", self.build.call("lt", self.larger[node], self.build.number("inf")))

    def _size(self, node: Node) -> Node:
        return self.build.call("abs", node)

    def _of(self, node: Node) -> Node:
        return self.larger[node] if node in self.larger else self._size(node)

    def _scale(self, op: str, args: list[Node], node: Node) -> Node:
        call, size, scale = self.build.call, self._size, self._of
        a, b = args[0], args[-1]
        if op in ("neg", "abs"):
            return scale(a)
        if op in ("add", "sub"):
            return call("add", scale(a), scale(b))
        if op == "mul":
            if a not in self.larger or b not in self.larger:
                return call("mul", scale(a), scale(b))
            # The term of second order is all that remains when both factors have cancelled to 0.
            most = self.build.combination({size(b): Fraction(1), scale(b): _ROUNDING})
            return call("add", call("mul", scale(a), most), call("mul", size(a), scale(b)))
        if op == "div":
            above = call("add", scale(a), call("mul", size(node), scale(b))) if b in self.larger else scale(a)
            return call("div", above, size(b))
        if op == "where":
            return call("where", a, scale(args[1]), scale(b))
        if op in ("maximum", "minimum"):
            return call("where", call("eq", node, a), scale(a), scale(b))
        carried = [self._carried(op, arg, node) for arg in args if arg in self.larger or op == "log"]
        return reduce(partial(call, "add"), carried, size(node))

    def _carried(self, op: str, arg: Node, node: Node) -> Node:
        """What the error of an argument adds to the scale of a function's value."""
        call, size, one, scale = self.build.call, self._size, self.build.one, self._of(arg)
        if op in _GENTLE:
            return scale
        if op == "log":
            return call("div", scale, size(arg)) if arg in self.larger else one
        if op == "log1p":
            return call("div", scale, call("add", one, arg))
        if op in ("exp", "expm1"):
            return call("mul", scale, node if op == "exp" else call("add", one, node))
        # Any other function is taken to pass on the relative error of its argument.
        relative = call("mul", size(node), call("div", scale, size(arg)))
        return call("where", call("eq", arg, self.build.zero), scale, relative)
