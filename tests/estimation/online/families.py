"""Models that the estimator's tests share, each built once."""

from functools import cache

import numpy as np

import symgeo

LINE, POSITIVE, UNIT = ("-oo", "oo"), (0, "oo"), (0, 1)
_DEFINITIONS = {
    "cauchy location": ("1/(pi*(1 + (x - mu)^2))", LINE, {"mu": LINE}),
    "cauchy": ("s/(pi*(s^2 + (x - mu)^2))", LINE, {"mu": LINE, "s": POSITIVE}),
    "normal": ("exp(-(x - mu)^2/(2*s^2))/(s*sqrt(2*pi))", LINE, {"mu": LINE, "s": POSITIVE}),
    "gumbel": ("exp(-(x - mu)/s - exp(-(x - mu)/s))/s", LINE, {"mu": LINE, "s": POSITIVE}),
    "weibull": ("k/s*(x/s)^(k - 1)*exp(-(x/s)^k)", POSITIVE, {"k": POSITIVE, "s": POSITIVE}),
    "weibull shape": ("k*x^(k - 1)*exp(-x^k)", POSITIVE, {"k": POSITIVE}),
    "gamma": ("b^a*x^(a - 1)*exp(-b*x)/gamma(a)", POSITIVE, {"a": POSITIVE, "b": POSITIVE}),
    "gamma shape": ("x^(a - 1)*exp(-x)/gamma(a)", POSITIVE, {"a": POSITIVE}),
    "exponential": ("lam*exp(-lam*x)", POSITIVE, {"lam": POSITIVE}),
    "student": (
        "gamma((nu + 1)/2)/(gamma(nu/2)*sqrt(nu*pi)*s)*(1 + (x - mu)^2/(nu*s^2))^(-(nu + 1)/2)",
        LINE,
        {"mu": LINE, "s": POSITIVE, "nu": POSITIVE},
    ),
    "mixture": (
        "(w*exp(-(x - a)^2/2) + (1 - w)*exp(-(x - b)^2/2))/sqrt(2*pi)",
        LINE,
        {"a": LINE, "b": LINE, "w": UNIT},
    ),
    "symmetric mixture": ("(exp(-(x - m)^2/2) + exp(-(x + m)^2/2))/(2*sqrt(2*pi))", LINE, {"m": POSITIVE}),
    "narrow peak": (
        "(w*exp(-(x - m)^2/(2*s^2))/s + (1 - w)*exp(-x^2/2))/sqrt(2*pi)",
        LINE,
        {"m": LINE, "s": POSITIVE, "w": UNIT},
    ),
    "laplace": ("exp(-abs(x - mu)/s)/(2*s)", LINE, {"mu": LINE, "s": POSITIVE}),
    "pareto": ("a*m^a/x^(a + 1)", ("m", "oo"), {"a": POSITIVE, "m": POSITIVE}),
    "cauchy line": ("s/(pi*(s^2 + (x - a - b*t)^2))", LINE, {"a": LINE, "b": LINE, "s": POSITIVE}),
    "normal line": ("exp(-(x - a - b*t)^2/(2*s^2))/(s*sqrt(2*pi))", LINE, {"a": LINE, "b": LINE, "s": POSITIVE}),
    "laplace line": ("exp(-abs(x - a - b*t)/s)/(2*s)", LINE, {"a": LINE, "b": LINE, "s": POSITIVE}),
    "poisson": ("exp(-lam)*lam^x/factorial(x)", POSITIVE, {"lam": POSITIVE}),
    "bernoulli": ("p^x*(1 - p)^(1 - x)", UNIT, {"p": UNIT}),
    "negative binomial": ("gamma(x + r)/(gamma(r)*factorial(x))*p^r*(1 - p)^x", POSITIVE, {"p": UNIT, "r": POSITIVE}),
    "correlation": ("exp(-(x^2 - 2*r*x*y + y^2)/(2*(1 - r^2)))/(2*pi*sqrt(1 - r^2))", [LINE, LINE], {"r": (-1, 1)}),
}
_DISCRETE = {"poisson", "bernoulli", "negative binomial"}


@cache
def model(name):
    density, support, domain = _DEFINITIONS[name]
    x = ["x", "y"] if name == "correlation" else "x"
    options = {"covariates": ["t"]} if name.endswith(" line") else {"discrete": name in _DISCRETE}
    return symgeo.Model(density, x, list(domain), support=support, domain=domain, **options)


def fitted(name, data, **options):
    estimator = symgeo.OnlineEstimator(model(name), **options)
    estimator.update_many(data)
    return estimator


def rng(seed=0):
    return np.random.default_rng(seed)


def correlated(r, n):
    return rng().multivariate_normal([0, 0], [[1, r], [r, 1]], n)


def vector(named):
    return np.array(list(named.values()))


def errors_from_batch(estimator, log_density, data):
    """Return the estimate's distance, in standard errors, from the maximum of an independent log-density."""
    estimate, root = vector(estimator.estimate), np.linalg.cholesky(estimator.covariance())
    base = log_density(data, *estimate)

    def cost(z):
        return (base - log_density(data, *(estimate + root @ z))).sum()

    # In these coordinates the Hessian is near the identity, so unit steps down the gradient converge.
    steps, z = 1e-2 * np.eye(len(estimate)), np.zeros(len(estimate))
    for _ in range(2):
        z -= [(cost(z + step) - cost(z - step)) / 2e-2 for step in steps]
    return np.linalg.norm(z)
