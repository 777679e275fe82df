"""How fast a quadratic is put into standard form, and for which singular K a complete atlas is found."""

import statistics
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sympy as sp
from harness import arguments, print_table, seconds

import symgeo

sys.path.append(str(Path(__file__).parents[1]))

from tests.singular.charts.cases import CASES
from tests.singular.charts.samples import KINDS, sample


def quadratic_rows(dimensions: list[int]) -> Iterator[list[object]]:
    symgeo.standard_form("x^2 + y^2")  # loads the modules
    for size in dimensions:
        root = sp.randMatrix(size, size, -5, 5, seed=size)
        shifted = root * sp.Matrix(sp.symbols(f"w:{size}")) - sp.ones(size, 1)
        yield [size, *(seconds_for_all_charts(K) for K in (root.T * root, sp.expand(shifted.dot(shifted))))]


def seconds_for_all_charts(K: Any) -> float:
    sp.core.cache.clear_cache()
    return seconds(lambda: list(symgeo.standard_form(K).charts))


def attempt(problem: dict[str, Any], limit: float) -> tuple[Any, float]:
    start = time.perf_counter()
    try:
        form = symgeo.standard_form(**problem, timeout=limit)
    except symgeo.SymgeoError:
        form = None
    return form, time.perf_counter() - start


def agreement(form: Any, problem: dict[str, Any], limit: float) -> bool | None:
    """Compare with the search that makes no charts. None means that it refused, or gave bounds that hold the value."""
    with warnings.catch_warnings(action="ignore", category=symgeo.SymgeoWarning):
        try:
            other = symgeo.learning_coefficient(**problem, timeout=limit)
        except symgeo.SymgeoError:
            return None
    if other.exact:
        return (form.learning_coefficient, form.multiplicity) == tuple(other)
    return None if other.bounds[0] <= form.learning_coefficient <= other.bounds[1] else False


def coverage_row(name: str, problems: list[dict[str, Any]], limit: float) -> list[object]:
    forms, times = zip(*(attempt(problem, limit) for problem in problems), strict=True)
    found = [(form, problem) for form, problem in zip(forms, problems, strict=True) if form]
    verdicts = [agreement(form, problem, limit) for form, problem in found]
    most = max((len(form.charts) for form, _ in found), default=0)
    return [name, f"{len(found)}/{len(problems)}", *map(verdicts.count, (True, False)), statistics.median(times), most]


def coverage_rows(count: int, limit: float) -> Iterator[list[object]]:
    yield coverage_row("named cases", [{"K": K, **options} for K, options, _, _ in CASES.values()], limit)
    for kind in KINDS:
        yield coverage_row(kind.__name__.replace("_", " "), [sample(kind, 1000 + seed) for seed in range(count)], limit)


def linear_network(*widths: int) -> list[sp.Expr]:
    layers = zip("abc", widths, widths[1:], strict=False)
    return list(sp.prod(sp.Matrix(m, n, sp.symbols(f"{name}:{m * n}")) for name, m, n in layers))


def tanh_network(units: int) -> list[sp.Expr]:
    pairs = list(zip(sp.symbols(f"a:{units}"), sp.symbols(f"b:{units}"), strict=True))
    return [sum(a * b ** (2 * power + 1) for a, b in pairs) for power in range(units)]


def network_rows(quick: bool) -> Iterator[list[object]]:
    networks = [(f"linear {widths}", linear_network(*widths)) for widths in [(2, 2, 2), (3, 2, 3), (3, 3, 3), (2,) * 4]]
    networks += [(f"tanh, {units} units", tanh_network(units)) for units in (2, 3, 4)]
    for name, generators in networks[::4] if quick else networks:
        form, elapsed = attempt({"K": generators}, 60)
        yield [name, *([form.learning_coefficient, form.multiplicity, len(form.charts)] if form else "---"), elapsed]


def main() -> None:
    quick = arguments(__doc__).parse_args().quick
    header = ["dense quadratic, d", "as a matrix (s)", "expanded and shifted (s)"]
    print_table(header, quadratic_rows([5, 20] if quick else [2, 5, 10, 20, 40]))
    header = ["K", "atlas in 5 s", "equal to learning_coefficient", "different", "median (s)", "most charts"]
    print_table(header, coverage_rows(2 if quick else 30, 5))
    print_table(["network at zero", "lambda", "m", "charts", "time (s), of 60"], network_rows(quick))


if __name__ == "__main__":
    main()
