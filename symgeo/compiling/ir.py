"""Write arithmetic on vectors of floats as the text of LLVM's intermediate representation.

The vectors are explicit, so LLVM needs no optimising pass, and only has to choose instructions and registers.
"""

import math
import struct
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from symgeo.functions.floats import MAX_POLYGAMMA_ORDER
from symgeo.functions.table import FUNCTIONS
from symgeo.programs.floats import DOUBLE
from symgeo.programs.program import Program, Step

_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "ceil": "ceil"}
_ARITHMETIC = ("add", "sub", "mul", "div")
_COMPARISONS = {"lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge", "eq": "oeq", "ne": "une"}
_LOGIC = {"logical_and": "and", "logical_or": "or"}
_INSTRUCTIONS = {*_INTRINSICS, *_ARITHMETIC, *_COMPARISONS, *_LOGIC, "logical_not", "neg", "where", "input", "number"}
# These take a few instructions, so that a call would cost more than they do.
_INLINE = ("sign", "maximum", "minimum", "power_sign")


def can_write(program: Program) -> bool:
    return all(is_plain(step, program) for step in program.steps)


def is_plain(step: Step, program: Program) -> bool:
    """Whether the step needs no more than arithmetic and the C library."""
    if step.op == "polygamma":
        order = program.steps[step.args[0]]
        return order.op == "number" and order.literal in range(MAX_POLYGAMMA_ORDER + 1)
    entry = FUNCTIONS.get(step.op)
    return step.op in _INSTRUCTIONS or bool(entry and (entry.vector or entry.c))


def _operator(op: str, *, reflected: bool = False) -> Callable[["Register", Any], "Register"]:
    return lambda self, other: self.writer.apply(op, *((other, self) if reflected else (self, other)))


class Register:
    """A vector of floats (``double``), of truth values (``i1``) or of their bits (``i64``)."""

    def __init__(self, writer: "Writer", kind: str, name: str) -> None:
        self.writer, self.kind, self.name = writer, kind, name

    def __str__(self) -> str:
        return f"{self.writer.vector(self.kind)} {self.name}"

    def __neg__(self) -> "Register":
        return self.writer.apply("neg", self)

    def __abs__(self) -> "Register":
        return self.writer.apply("abs", self)

    __add__, __sub__, __mul__, __truediv__ = map(_operator, _ARITHMETIC)
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operator(op, reflected=True) for op in _ARITHMETIC)
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_operator, _COMPARISONS)  # type: ignore[assignment]
    __and__, __or__, __lshift__, __rshift__ = map(_operator, ("logical_and", "logical_or", "shl", "lshr"))


class Writer:
    """The body of one function, on vectors of ``width`` lanes. ``helpers`` gathers the functions that it calls."""

    def __init__(self, width: int, helpers: dict[str, str] | None = None) -> None:
        self.width, self.helpers = width, {} if helpers is None else helpers
        self.lines = ["entry:"]
        self._signed: dict[str, Register] = {}
        self._log_sizes: dict[str, Register] = {}

    def vector(self, kind: str = "double") -> str:
        return f"<{self.width} x {kind}>"

    def write(self, instruction: str, kind: str = "double") -> Register:
        self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return Register(self, kind, f"%v{len(self.lines) - 1}")

    def definition(self, header: str) -> str:
        return "\n".join([f"define {header} nounwind {{", *self.lines, "}"])

    def cast(self, value: Any, kind: str = "double") -> Register:
        """A number or a register as a register of this kind. Truth values from before a loop reach it as floats."""
        if not isinstance(value, Register):
            text = f"0x{struct.pack('>d', value).hex()}" if kind == "double" else str(int(value))
            return Register(self, kind, f"splat ({kind} {text})")
        if value.kind == kind:
            return value
        return value != 0 if kind == "i1" else self.where(value, 1, 0)

    def broadcast(self, scalar: str, kind: str = "double") -> Register:
        first = self.write(f"insertelement {self.vector(kind)} poison, {kind} {scalar}, i64 0", kind)
        return self.write(f"shufflevector {first}, {first}, {self.vector('i32')} zeroinitializer", kind)

    def bits(self, value: Register) -> Register:
        return self.write(f"bitcast {value} to {self.vector('i64')}", "i64")

    def from_bits(self, value: Register) -> Register:
        return self.write(f"bitcast {value} to {self.vector()}")

    def where(self, test: Any, yes: Any, no: Any) -> Register:
        return self.write(f"select {self.cast(test, 'i1')}, {self.cast(yes)}, {self.cast(no)}")

    def where_needed(self, test: Register, rare: Callable[[], Register], usual: Register) -> Register:
        """Like `where`, but skips the instructions of ``rare`` if no lane takes them."""
        label, mask = f"b{len(self.lines)}", f"i{self.width}"
        lanes = self.write(f"bitcast {test} to {mask}").name
        needed = self.write(f"icmp ne {mask} {lanes}, 0").name
        self.lines += [f"br i1 {needed}, label %{label}.rare, label %{label}.usual", f"{label}.rare:"]
        mixed = self.where(test, rare(), usual)
        self.lines += [f"br label %{label}", f"{label}.usual:", f"br label %{label}", f"{label}:"]
        return self.write(f"phi {self.vector()} [{mixed.name}, %{label}.rare], [{usual.name}, %{label}.usual]")

    def number(self, literal: Fraction | str) -> float:
        return float(DOUBLE.number(literal))

    def function(self, op: str) -> Callable[..., Register]:
        return {"abs": self._abs, "log": self._log}.get(op) or (lambda *args: self.apply(op, *args))

    def _abs(self, z: Any) -> Register:
        size = self.apply("abs", z)
        self._signed[size.name] = self.cast(z)
        return size

    def _log(self, z: Any) -> Register:
        """A density with ``x**a`` and ``log(x)`` needs both ``log|x|`` and ``log(x)``. One call serves them."""
        z = self.cast(z)
        name = self._signed.get(z.name, z).name
        if name not in self._log_sizes:
            self._log_sizes[name] = self.apply("log", abs(z))
        return self.where(z < 0, math.nan, self._log_sizes[name])

    def apply(self, op: str, *args: Any) -> Register:
        if op == "where":
            return self.where(*args)
        if getattr(args[0], "kind", None) == "i64":
            return self.write(f"{_LOGIC.get(op, op)} {args[0]}, {self.cast(args[1], 'i64').name}", "i64")
        if op in _LOGIC:
            return self.write(f"{_LOGIC[op]} {self.cast(args[0], 'i1')}, {self.cast(args[1], 'i1').name}", "i1")
        if op == "logical_not":
            return self.write(f"xor {self.cast(args[0], 'i1')}, splat (i1 1)", "i1")
        if op == "polygamma":
            return self._call(op, [self.cast(args[1])], int(args[0]))
        a, *rest = registers = [self.cast(arg) for arg in args]
        if op in _ARITHMETIC:
            return self.write(f"f{op} contract {a}, {rest[0].name}")
        if op in _COMPARISONS:
            return self.write(f"fcmp {_COMPARISONS[op]} {a}, {rest[0].name}", "i1")
        if op == "neg":
            return self.write(f"fneg {a}")
        if op in _INTRINSICS:
            name = f"{self.vector()} @llvm.{_INTRINSICS[op]}.v{self.width}f64"
            self.helpers[name] = f"declare {name}({self.vector()})"
            return self.write(f"call {name}({a})")
        return self._body(op, registers) if op in _INLINE else self._call(op, registers)

    def _call(self, op: str, args: Sequence[Register], *constants: int) -> Register:
        """Each function is written once, which keeps compiling short."""
        name = f"{self.vector()} @vector.{op}{''.join(map(str, constants))}"
        if name not in self.helpers:
            inner = Writer(self.width, self.helpers)
            parameters = [Register(inner, "double", f"%a{j}") for j in range(len(args))]
            result = inner._body(op, [*constants, *parameters])
            inner.lines.append(f"ret {result}")
            self.helpers[name] = inner.definition(f"internal {name}({', '.join(map(str, parameters))})")
        return self.write(f"call {name}({', '.join(map(str, args))})")

    def _body(self, op: str, args: Sequence[Any]) -> Register:
        entry = FUNCTIONS[op]
        # A single float is quicker in the C library.
        if (routine := entry.routine("vector")) and not (entry.c and self.width == 1):
            return routine(self, *args)
        return self.from_library(str(entry.c), *args)

    def from_library(self, function: str, *args: Register) -> Register:
        """Call the C library, lane by lane."""
        name, result = f"double @{function}", self.cast(0)
        self.helpers[name] = f"declare {name}({', '.join(['double'] * len(args))})"
        for lane in range(self.width):
            items = [f"double {self.write(f'extractelement {arg}, i64 {lane}').name}" for arg in args]
            value = self.write(f"call {name}({', '.join(items)}) nobuiltin")
            result = self.write(f"insertelement {result}, double {value.name}, i64 {lane}")
        return result
