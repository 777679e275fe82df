"""Read the fields of a saved estimator, trusting none of them."""

import math
from itertools import pairwise
from typing import Any, get_args

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.estimation.batch.ascent import Outcome
from symgeo.estimation.likelihood.jets import Jet
from symgeo.estimation.likelihood.log_likelihood import Likelihood
from symgeo.estimation.likelihood.observations import admission_of
from symgeo.estimation.online.jet_method.sketch import Sketch
from symgeo.estimation.online.jet_method.state import MOST_OUTLIERS, JetState
from symgeo.estimation.online.path import next_mark
from symgeo.estimation.online.runs import MOST_SAVED, Record, Runner, State
from symgeo.estimation.online.start import Start
from symgeo.estimation.online.zhu_rohwer.state import AncillaryState

PHASE_OF = {Start: "start", JetState: "jet", AncillaryState: "ancillary"}
_LARGEST_COUNT = 2**62


def damage(fault: str) -> SymgeoError:
    return SymgeoError(f"The file is damaged: {fault}. Use an earlier copy, or fit the data again.")


def _require(sound: Any, key: str) -> None:
    if not sound:
        raise damage(f"{key[:40]!r} is missing or has an impossible value")


def table(source: dict[str, Any], key: str) -> dict[str, Any]:
    _require(isinstance(source.get(key), dict), key)
    return source[key]


def whole(source: dict[str, Any], key: str, least: float = 0, most: float = _LARGEST_COUNT) -> int:
    _require(type(source.get(key)) is int and least <= source[key] <= most, key)
    return source[key]


def number(source: dict[str, Any], key: str, least: float = -1e308, most: float = 1e308) -> float:
    _require(type(source.get(key)) in (int, float) and least <= source[key] <= most, key)
    return float(source[key])


def _flag(source: dict[str, Any], key: str) -> bool:
    _require(isinstance(source.get(key), bool), key)
    return source[key]


def numbers(source: dict[str, Any], key: str, shape: tuple[int | None, ...], *, finite: bool = True) -> np.ndarray:
    """Read nested lists. A length of None may be anything."""
    level: list[Any] = [source.get(key)]
    lengths = []
    for wanted in shape:
        _require(all(isinstance(item, list) for item in level), key)
        lengths.append(wanted if wanted is not None else len(level[0]))
        _require(all(len(item) == lengths[-1] for item in level), key)
        level = [entry for item in level for entry in item]
    words = () if finite else ("inf", "-inf", "nan")
    _require(all(type(x) is float or (type(x) is int and abs(x) < 1e308) or x in words for x in level), key)
    return np.array(level, dtype=float).reshape(lengths)


def read_state(source: dict[str, Any], runner: Runner) -> State:
    phase, likelihood = source.get("phase"), runner.likelihood
    _require(phase in ("start", runner.settings.method), "phase")
    if phase == "start":
        data = _observations(source, "data", likelihood)
        return Start(data, whole(source, "due", data.shape[1] + 1))
    n = whole(source, "n", 1)
    due = whole(source, "due", n + 1, 2 * n)
    return _read_jet_state(source, likelihood, n, due) if phase == "jet" else _read_ancillary_state(source, n, due)


def read_records(document: dict[str, Any], runner: Runner, n: int) -> tuple[Record, ...]:
    records = numbers(document, "path", (None, 2 + 2 * len(runner.likelihood.names)), finite=False)
    sizes = [0.0, *records[:, 0].tolist()]
    _require(all(a < b <= n and b.is_integer() for a, b in pairwise(sizes)), "path")
    _require(n < next_mark(int(sizes[-1])) if runner.settings.record else not len(records), "path")
    return tuple(map(tuple, records.tolist()))


def read_pending(document: dict[str, Any], likelihood: Likelihood, room: int) -> np.ndarray:
    data = _observations(document, "pending", likelihood)
    _require(data.shape[1] <= min(room, MOST_SAVED), "pending")
    return data


def _observations(source: dict[str, Any], key: str, likelihood: Likelihood) -> np.ndarray:
    rows = source.get(key)
    length = len(rows[0]) if isinstance(rows, list) and rows and isinstance(rows[0], list) else 0
    data = numbers(source, key, (len(likelihood.family.variables), length))
    _require(admission_of(likelihood).valid(data).all(), key)
    return data


def _read_jet_state(source: dict[str, Any], likelihood: Likelihood, n: int, due: int) -> JetState:
    layout = likelihood.layout
    past, block = (
        Jet(whole(jet, "n", 0, n), numbers(jet, "sums", (layout.size,), finite=False), layout)
        for jet in (table(source, "past"), table(source, "block"))
    )
    point = numbers(source, "point", (layout.dimension,))
    _require(likelihood.allows(point), "point")
    outliers = _observations(source, "outliers", likelihood)
    _require(outliers.shape[1] <= min(MOST_OUTLIERS, n - past.n - block.n), "outliers")
    kept = _observations(table(source, "sketch"), "data", likelihood)
    shares = numbers(source["sketch"], "shares", (kept.shape[1],))
    _require(len(shares) and (shares > 0).all() and (shares < 1e30).all(), "shares")
    _require(source.get("outcome") in get_args(Outcome), "outcome")
    return JetState(
        n=n,
        due=due,
        point=point,
        covariance=numbers(source, "covariance", (layout.dimension, layout.dimension), finite=False),
        past=past,
        block=block,
        outliers=outliers,
        sketch=Sketch(kept, shares),
        outcome=source["outcome"],
        drifted=_flag(source, "drifted"),
        doubt=number(source, "doubt", 0),
    )


def _read_ancillary_state(source: dict[str, Any], n: int, due: int) -> AncillaryState:
    spacing = number(source, "spacing", math.ulp(0))
    return AncillaryState(
        n=n,
        due=due,
        spacing=spacing,
        cell=whole(source, "cell", -1e301, 1e301),
        offset=number(source, "offset", 0, spacing),
        normal=number(source, "normal", -2, 1),
        effective_n=number(source, "effective_n", 1, n),
        squares=number(source, "squares", 0),
        block_sum=number(source, "block_sum"),
        block_squares=number(source, "block_squares", 0),
        drifted=_flag(source, "drifted"),
        unused_score=number(source, "spill", 0),
    )
