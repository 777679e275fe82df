"""The machine code of a program: a loop that stores its outputs, a loop that sums them, and a single point."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any, Literal

from symgeo.compiling.ir import Register, Writer
from symgeo.compiling.jit import compile_ir
from symgeo.programs.program import Program

WIDTH = 16
"""The rows in a vector: several registers, to hide latency. On every processor, sums then have the same order."""

Mode = Literal["values", "checked", "sums", "weighted"]
"""What a loop does with the outputs. The last one is a flag if "checked", and the weight if "weighted"."""


def compile_loop(program: Program, columns: int, invariant: int, mode: Mode) -> Callable[..., None]:
    """A function of ``(start, stop, addresses, invariant)``, which needs ``stop >= WIDTH``.

    The program's inputs are the columns, and then the invariant values. ``addresses`` points to the addresses of the
    columns, and then of a place for each output: a line of floats, a line of bytes for a flag, or `WIDTH` partial sums.
    """
    code, is_summed = Writer(WIDTH), mode in ("sums", "weighted")
    count = len(program.outputs) - (mode == "weighted")
    places = [_load(code, "ptr", "%addresses", j) for j in range(columns + count)]
    fixed = [code.broadcast(_load(code, "double", "%invariant", j)) for j in range(invariant)]
    last = code.write(f"sub i64 %stop, {WIDTH}").name
    code.lines += ["br label %loop", "loop:", "%next = phi i64 [%start, %entry], [%after, %loop]"]
    totals = [
        code.write(f"phi {code.vector()} [zeroinitializer, %entry], [%total{j}, %loop]")
        for j in range(count * is_summed)
    ]
    # The last vector reaches back over rows that are done, so that no second loop is needed for the rest.
    code.lines += [f"%over = icmp sgt i64 %next, {last}", f"%row = select i1 %over, i64 {last}, i64 %next"]
    rows = [
        code.write(f"load {code.vector()}, ptr {_at(code, 'double', p, '%row')}, align 8") for p in places[:columns]
    ]
    outputs = program.run(code, [*rows, *fixed])
    if is_summed:
        _accumulate(code, totals, outputs, mode == "weighted")
    else:
        for j, (value, place) in enumerate(zip(outputs, places[columns:], strict=True)):
            is_flag = mode == "checked" and j == count - 1
            stored = (
                code.write(f"zext {code.cast(value, 'i1')} to {code.vector('i8')}", "i8")
                if is_flag
                else code.cast(value)
            )
            code.lines.append(f"store {stored}, ptr {_at(code, stored.kind, place, '%row')}, align 1")
    code.lines += [f"%after = add i64 %next, {WIDTH}", "%more = icmp slt i64 %after, %stop"]
    code.lines += ["br i1 %more, label %loop, label %done", "done:"]
    code.lines += [f"store {code.vector()} %total{j}, ptr {places[columns + j]}, align 8" for j in range(len(totals))]
    code.lines.append("ret void")
    header = "void @run(i64 %start, i64 %stop, ptr %addresses, ptr %invariant)"
    return compile_ir(_module(code, header), "run", None, *[ctypes.c_int64] * 2, *[ctypes.c_void_p] * 2)


def _accumulate(code: Writer, totals: Sequence[Register], outputs: Sequence[Register], is_weighted: bool) -> None:
    lanes = f"{code.vector('i64')} <{', '.join(f'i64 {lane}' for lane in range(WIDTH))}>"
    repeated = code.broadcast(code.write("sub i64 %next, %row").name, "i64")
    counts = code.write(f"icmp sge {lanes}, {repeated.name}", "i1")
    if is_weighted:
        weight = code.cast(outputs[-1])
        counts, outputs = counts & (weight != 0), [weight * value for value in outputs[:-1]]
    for j, (total, value) in enumerate(zip(totals, outputs, strict=True)):
        added = total + value
        code.lines.append(f"%total{j} = select {counts}, {added}, {total}")


def compile_point(program: Program, arity: int) -> Callable[..., int]:
    """A function of the inputs' address and the outputs' address. It returns the last output, which is a flag."""
    code = Writer(1)
    inputs = [code.broadcast(_load(code, "double", "%inputs", j)) for j in range(arity)]
    *values, flag = program.run(code, inputs)
    for j, value in enumerate(map(code.cast, values)):
        code.lines.append(f"store {value}, ptr {_at(code, 'double', '%outputs', j)}, align 8")
    single = code.write(f"extractelement {code.cast(flag, 'i1')}, i64 0").name
    code.lines.append(f"ret i32 {code.write(f'zext i1 {single} to i32').name}")
    compiled: Any = compile_ir(_module(code, "i32 @run(ptr %inputs, ptr %outputs)"), "run", ctypes.c_int)
    # Releasing the GIL, or converting the arguments, would take longer than the arithmetic.
    function: Any = ctypes.cast(compiled, ctypes.PYFUNCTYPE(ctypes.c_int))
    function.argtypes, function.engine = None, compiled.engine
    return function


def _at(code: Writer, kind: str, address: str, index: int | str) -> str:
    return code.write(f"getelementptr {kind}, ptr {address}, i64 {index}").name


def _load(code: Writer, kind: str, address: str, index: int) -> str:
    return code.write(f"load {kind}, ptr {_at(code, kind, address, index)}, align 1").name


def _module(code: Writer, header: str) -> str:
    return "\n".join([code.definition(header), *code.helpers.values()])
