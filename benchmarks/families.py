"""The Fisher matrix of everyday families: symgeo beside sympy.integrate on the same scores.

SymPy gets symbols with their assumptions, and --limit seconds for a whole matrix; a time-out counts as the limit.
symgeo's time includes building the model and checking its closed forms. Times are CPU seconds with cold caches.
"""

import json
import math
import multiprocessing
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations_with_replacement
from pathlib import Path

import sympy as sp
from harness import arguments, print_table

import symgeo

CASES = Path(__file__).parents[1] / "tests" / "geometry" / "families.json"
CAUCHY = "1/(pi*(1 + (x - mu)^2))"


def model_of(case):
    options = {key: case[key] for key in ("support", "discrete", "domain")}
    return symgeo.Model(case["density"], case["x"], case["params"], **options)


def with_sympy(family):
    """Return the CPU time and the upper triangle of E[l_i l_j], or None for it if SymPy raises an error."""
    sp.core.cache.clear_cache()
    start, entries = time.process_time(), []
    scores = [family.log_density.diff(theta) for theta in family.params]
    try:
        for a, b in combinations_with_replacement(scores, 2):
            entry = a * b * family.density
            for x, support in reversed(family.space.items()):
                entry = (sp.summation if support.discrete else sp.integrate)(entry, (x, support.lo, support.hi))
            entries.append(entry)
    except Exception:
        entries = None
    return time.process_time() - start, entries


def theirs(family, limit):
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # a process, since SymPy may have to be killed
        t = sp.Dummy()
        pool.apply(sp.integrate, [sp.exp(-(t**2)), (t, 0, sp.oo)])  # loads what SymPy imports on first use
        try:
            seconds, entries = pool.apply_async(with_sympy, [family]).get(limit)
        except multiprocessing.TimeoutError:
            return limit, "time-out"
    return seconds, "error" if entries is None else outcome(sp.Tuple(*entries))


def outcome(result):
    return "unevaluated" if result.has(sp.Integral, sp.Sum) else "closed"


def ours(case):
    sp.core.cache.clear_cache()
    start = time.process_time()
    model = model_of(case)
    matrix = model.fisher()
    return model._family, time.process_time() - start, outcome(matrix)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--only", default="", help="a regular expression on the names of the families")
    parser.add_argument("--all", action="store_true", help="add the one-parameter slices of each family")
    parser.add_argument("--limit", type=float, default=20, help="seconds for SymPy on one family (default: 20)")
    args = parser.parse_args()
    cases = [c for c in json.loads(CASES.read_text()) if "fisher" in c and re.search(args.only, c["id"])]
    cases = [case for case in cases if args.all or "__" not in case["id"]][: 2 if args.quick else None]
    if not cases:
        parser.error("no family matches")
    limit = min(args.limit, 3) if args.quick else args.limit

    curvatures, start = symgeo.curvatures, time.process_time()
    curvatures(CAUCHY)
    cauchy = time.process_time() - start
    symgeo.Model("x^(k/2 - 1)*exp(-x/2)/(2^(k/2)*gamma(k/2))").fisher()  # loads SciPy, which is no part of a derivation
    mine = [ours(case) for case in cases]
    with ThreadPoolExecutor(2) as pool:
        others = list(pool.map(lambda result: theirs(result[0], limit), mine))

    rows = [(case["id"], *a[1:], *b, b[0] / a[1]) for case, a, b in zip(cases, mine, others, strict=True)]
    print_table(["family", "symgeo (s)", "result", "SymPy (s)", "result", "ratio"], rows)
    ratio = math.exp(statistics.fmean(math.log(row[-1]) for row in rows))
    median = statistics.median(row[1] for row in rows)
    closed = [sum(row[column] == "closed" for row in rows) for column in (2, 4)]
    print(f"\nGeometric mean of the ratios: {ratio:.1f}. Median for symgeo: {median:.2f} s.")
    print(f"Closed forms in {len(rows)} families: symgeo {closed[0]}, SymPy {closed[1]} (not checked to be right).")
    print(f"Cauchy curvatures, first call after import: {cauchy:.2f} s.")


if __name__ == "__main__":
    main()
