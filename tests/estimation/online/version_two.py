"""The runs whose states version 0.2.0 wrote to fixtures/*-v2.json.gz, after the first ``cut`` rows."""

from functools import cache
from typing import NamedTuple

import numpy as np


class Run(NamedTuple):
    density: str
    cut: int
    options: dict = {}  # noqa: RUF012


_CAUCHY, _LOCATION = "s/(pi*(s^2 + (x - mu)^2))", "1/(pi*(1 + (x - mu)^2))"
_LINE = "s/(pi*(s^2 + (x - 2*tanh(a*t) - b)^2))"
_NETWORK = "exp(-(x - a*tanh(b*t) - c*tanh(d*t - 3))^2/(2*s^2))/(s*sqrt(2*pi))"
_WEIGHTS = {"initial": {"a": 2, "b": 1, "c": -1, "d": 2}}
RUNS = {
    "exact": Run(_CAUCHY, 600),
    "cells": Run(_CAUCHY, 20_000),
    "expansions": Run(_LINE, 33_000),
    "start": Run(_NETWORK, 300, _WEIGHTS),
    "gauss-newton": Run(_NETWORK, 20_000, _WEIGHTS),
    "ancillary": Run(_LOCATION, 700, {"method": "ancillary", "record": True}),
}


@cache
def rows_of(density):
    g, n = np.random.default_rng(0), 40_000
    t, noise = (2 * g.normal(size=n)).round(2), g.standard_cauchy(n)
    if density == _NETWORK:
        return np.c_[(2 * np.tanh(t) - np.tanh(2 * t - 3) + 0.1 * g.normal(size=n)).round(3), t]
    return np.c_[(2 * np.tanh(t) + noise).round(3), t] if density == _LINE else (3 + noise).round(5)
