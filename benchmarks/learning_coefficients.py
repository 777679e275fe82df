"""How the time to prove a learning coefficient grows along three families, and a sweep of reduced-rank regression.

Each problem runs in a process of its own, so that its peak memory can be read. A family ends at the first size that
does not finish in a minute.
"""

import math
import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import NamedTuple

import psutil
import sympy as sp
from harness import arguments, print_table

import symgeo
from symgeo.singular.coefficient.learning_coefficient import resolve

Pair = tuple[sp.Rational, int]


class Run(NamedTuple):
    variables: int
    answer: Pair | None
    bounds: tuple[sp.Expr, sp.Expr]
    seconds: float
    check_seconds: float
    megabytes: int


def peak_megabytes() -> int:
    memory = psutil.Process().memory_info()
    if hasattr(memory, "peak_wset"):
        return memory.peak_wset // 2**20
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (2**20 if psutil.MACOS else 2**10)


def measure(functions: list[sp.Expr], limit: float) -> list[Run]:
    runs = []
    for function in functions:
        start = time.perf_counter()
        result = resolve(function, timeout=limit)
        solved, megabytes = time.perf_counter(), peak_megabytes()
        if result.exact and symgeo.verify_certificate(result.certificate()) != result:
            raise AssertionError("The certificate proves another result.")
        answer = (result.value, result.multiplicity) if result.exact else None
        times = solved - start, time.perf_counter() - solved
        runs.append(Run(len(function.free_symbols), answer, result.bounds, *times, megabytes))
    return runs


def in_fresh_process(functions: list[sp.Expr], limit: float) -> list[Run]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, functions, limit).result()


def aoyagi_watanabe(inputs: int, outputs: int, hidden: int, rank: int) -> Pair:
    if min(inputs, outputs) + hidden < max(inputs, outputs) + rank:
        return sp.Rational(hidden * (min(inputs, outputs) - rank) + max(inputs, outputs) * rank, 2), 1
    if inputs + outputs < hidden + rank:
        return sp.Rational(inputs * outputs, 2), 1
    odd = (inputs + outputs + hidden + rank) % 2
    eighths = 2 * (hidden + rank) * (inputs + outputs) - (inputs - outputs) ** 2 - (hidden + rank) ** 2 + odd
    return sp.Rational(eighths, 8), 1 + odd


def reduced_rank(n: int) -> tuple[str, sp.Expr, Pair | None]:
    return f"reduced rank {n}x{n}x{n}", symgeo.builders.reduced_rank(n, n, n), aoyagi_watanabe(n, n, n, 0)


def tanh_network(units: int) -> tuple[str, sp.Expr, Pair | None]:
    weights = list(zip(sp.symbols(f"a:{units}"), sp.symbols(f"b:{units}"), strict=True))
    function = sum(sum(a * b ** (2 * k + 1) for a, b in weights) ** 2 for k in range(units))
    i = math.isqrt(units)
    return f"tanh, {units} units", function, (sp.Rational(units + i**2 + i, 4 * i + 2), 1 + (units == i**2))


def deep_linear(layers: int) -> tuple[str, sp.Expr, Pair | None]:
    return f"deep linear, {layers} layers of width 2", symgeo.builders.deep_linear([2] * (layers + 1)), None


SIZES = {reduced_rank: (4, 6, 10), tanh_network: (4, 8, 16), deep_linear: (3, 5, 7)}


def growth(limit: float, steps: int | None) -> Iterator[list[object]]:
    for family in (reduced_rank, tanh_network, deep_linear):
        for size in SIZES[family][:steps]:
            name, function, expected = family(size)
            (run,) = in_fresh_process([function], limit)
            if run.answer is None:
                yield [name, run.variables, "from {} to {}".format(*run.bounds), "", run.seconds, "", run.megabytes]
                break
            agrees = "" if expected is None else "yes" if run.answer == expected else "NO"
            yield [name, run.variables, run.answer, agrees, run.seconds, run.check_seconds, run.megabytes]


def sweep(largest: int) -> Iterator[list[object]]:
    cases = [(*sizes, rank) for sizes in product(range(1, largest + 1), repeat=3) for rank in range(min(sizes) + 1)]
    runs = in_fresh_process([symgeo.builders.reduced_rank(*case[:3], true_rank=case[3]) for case in cases], 60)
    agreeing = sum(run.answer == aoyagi_watanabe(*case) for case, run in zip(cases, runs, strict=True))
    yield [f"up to {largest}", len(cases), agreeing, max(run.seconds for run in runs), runs[-1].megabytes]


def main() -> None:
    quick = arguments(__doc__).parse_args().quick
    header = ["M, N, H, with every true rank", "cases", "agree with the formula", "slowest, s", "peak MB"]
    print_table(header, sweep(2 if quick else 3))
    header = ["model", "variables", "(lambda, m)", "agrees with the formula", "search, s", "check, s", "peak MB"]
    print_table(header, growth(60, 1 if quick else None))


if __name__ == "__main__":
    main()
