"""Speed of symgeo.fit against SciPy, iminuit and statsmodels, on families that SciPy fits numerically.

At n = 300 the model is built and has been fitted once. At n = 10^6 the time runs from the typed text, with deriving and
compiling. symgeo and SciPy get no start. iminuit and statsmodels need one, and get the true values; all but SciPy also
compute standard errors. Each ratio is the other's time over symgeo's, and "behind" is the most log-likelihood by which
symgeo trails any of them. At n = 10^6 a rival is stopped once it is far behind, and its ratio is then a lower bound.
"of which Model" is the time that goes to reading the density and proving that it is one.
"""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from harness import arguments, best_seconds, print_table, seconds
from iminuit import Minuit
from scipy import optimize, stats
from statsmodels.base.model import GenericLikelihoodModel

import symgeo


class Case(NamedTuple):
    """SciPy's name, the density, and the true shapes. Without ``located`` the location is held at 0."""

    name: str
    density: str
    shapes: tuple[float, ...]
    located: bool


CASES = [
    Case("cauchy", "s/(pi*(s^2 + (x - mu)^2))", (), True),
    Case("hypsecant", "1/(pi*s*cosh((x - mu)/s))", (), True),
    Case("t", "Gamma((n + 1)/2)/(sqrt(n*pi)*Gamma(n/2)*s)*(1 + ((x - mu)/s)^2/n)^(-(n + 1)/2)", (4,), True),
    Case("genlogistic", "c*exp(-(x - mu)/s)/(s*(1 + exp(-(x - mu)/s))^(c + 1))", (2,), True),
    Case("skewnorm", "2*exp(-(x - mu)^2/(2*s^2))/(s*sqrt(2*pi))*Phi(a*(x - mu)/s)", (3,), True),
    Case(
        "genextreme",
        "(1 - c*(x - mu)/s > 0)*exp(-(1 - c*(x - mu)/s)^(1/c))*(1 - c*(x - mu)/s)^(1/c - 1)/s",
        (-0.2,),
        True,
    ),
    Case("weibull_min", "c/s*(x/s)^(c - 1)*exp(-(x/s)^c)", (1.5,), False),
    Case("fisk", "c/s*(x/s)^(c - 1)/(1 + (x/s)^c)^2", (3,), False),
    Case("burr12", "c*d/s*(x/s)^(c - 1)/(1 + (x/s)^c)^(d + 1)", (3, 2), False),
    Case("gengamma", "c/s*(x/s)^(c*a - 1)*exp(-(x/s)^c)/Gamma(a)", (2, 1.5), False),
]
LOCATION, SCALE = 10.0, 2.0
PATIENCE = (35, 5, 5)  # the ratio at which each rival is stopped


def rivals(case: Case, data: np.ndarray, check: Callable[..., None]) -> list[Callable[[], float]]:
    """Return a fit by each rival, which gives its log-likelihood and calls ``check`` at each step."""
    law, truth = getattr(stats, case.name), [*case.shapes, *[LOCATION] * case.located, SCALE]

    def terms(point: Any) -> np.ndarray:
        check()
        return law.logpdf(data, *point[:-1], scale=point[-1])

    def by_scipy() -> float:
        fixed = {} if case.located else {"floc": 0}
        point = law.fit(data, optimizer=partial(optimize.fmin, callback=check), **fixed)
        return law.logpdf(data, *point).sum()

    def by_iminuit() -> float:
        minuit = Minuit(lambda point: -terms(point).sum(), truth)
        minuit.errordef = Minuit.LIKELIHOOD
        return -minuit.migrad().hesse().fval

    def by_statsmodels() -> float:
        model = GenericLikelihoodModel(data, extra_params_names=list(map(str, truth)))
        model.loglikeobs = terms
        return model.fit(truth, maxiter=2000, disp=False).llf

    return [by_scipy, by_iminuit, by_statsmodels]


def row(case: Case, n: int, *, built: bool) -> list[object]:
    data = getattr(stats, case.name).rvs(*case.shapes, LOCATION * case.located, SCALE, size=n, random_state=0)
    start, model = time.perf_counter(), symgeo.Model(case.density)
    building, deadline = 0.0 if built else time.perf_counter() - start, math.inf
    heights: list[float] = []

    def timed(work: Callable[[], float]) -> float:
        return (best_seconds if built else seconds)(lambda: heights.append(work()))

    def check(*_: object) -> None:
        if time.perf_counter() > deadline:
            raise TimeoutError

    ours, ratios = building + timed(lambda: symgeo.fit(model, data).log_likelihood), list[object]()
    for work, patience in zip(rivals(case, data, check), PATIENCE, strict=True):
        deadline = math.inf if built else time.perf_counter() + patience * ours
        try:
            ratios.append(timed(work) / ours)
        except TimeoutError:
            ratios.append(f"over {patience}")
    behind = f"{max(np.nanmax(heights) - heights[0], 0):.0e}"
    return [case.name, f"{n:,}", 1000 * ours, "" if built else 1000 * building, *ratios, behind]


def rows(cases: list[Case], large: int) -> Iterator[list[object]]:
    symgeo.fit("l*exp(-l*x)", np.arange(1.0, 5000))  # the imports belong to no one model
    # The large fits come first, while nothing of their models has been derived.
    yield from (row(case, large, built=False) for case in cases if large)
    yield from (row(case, 300, built=True) for case in cases)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", help="SciPy's names of the families to fit")
    parser.add_argument("--large", type=int, default=10**6, help="the larger n, or 0 for none")
    options = parser.parse_args()
    cases = [case for case in CASES if case.name in (options.only or [case.name])]
    warnings.simplefilter("ignore")
    header = ["family", "n", "symgeo, ms", "of which Model", "SciPy", "iminuit", "statsmodels", "behind"]
    print_table(header, rows(cases[:2], 10_000) if options.quick else rows(cases, options.large))


if __name__ == "__main__":
    main()
