"""Rebuild each method's state from the fields of a file, of the present version or of version 1."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from symgeo.estimation.likelihood.jets import layout_of
from symgeo.estimation.likelihood.observations import admission_of
from symgeo.estimation.online.cells.method import CellMethod, CellState
from symgeo.estimation.online.diagnostics import Tally
from symgeo.estimation.online.expansions.expansion import Expansion
from symgeo.estimation.online.expansions.method import MOST_EXPANSIONS, ExpansionMethod, ExpansionState
from symgeo.estimation.online.fields import flag, number, numbers, require, table, whole
from symgeo.estimation.online.fitting import Fitting
from symgeo.estimation.online.gauss_newton.method import GaussNewtonMethod, GaussNewtonState
from symgeo.estimation.online.gauss_newton.predictors import Sums
from symgeo.estimation.online.gauss_newton.reservoir import Reservoir
from symgeo.estimation.online.gauss_newton.transport import Carried
from symgeo.estimation.online.path import next_mark
from symgeo.estimation.online.rows import Rows, Start
from symgeo.estimation.online.runs import Record, Runner, State
from symgeo.estimation.online.zhu_rohwer.state import AncillaryMethod, AncillaryState

Fields = dict[str, Any]

PHASE_OF = {
    Start: "start",
    CellState: "cells",
    ExpansionState: "expansions",
    GaussNewtonState: "gauss-newton",
    AncillaryState: "ancillary",
}
_PHASES = {
    CellMethod: ("cells", "expansions"),
    ExpansionMethod: ("expansions",),
    GaussNewtonMethod: ("start", "gauss-newton"),
    AncillaryMethod: ("start", "ancillary"),
}
_HEAVIEST = 1e200
_ADDED = {"fitted": 0, "contested": False}  # fields that a file may lack


def read_state(source: Fields, runner: Runner) -> State:
    phase, fitting = source.get("phase"), runner.fitting
    require(phase in _PHASES[type(runner.method)], "phase")
    if phase == "start":
        rows, point = _rows(source, "rows", fitting), None if source.get("point") is None else _point(source, fitting)
        return Start(rows, whole(source, "due", rows.n + 1), point)
    if phase == "cells":
        exact = flag(source, "exact")
        nodes = _rows(source, "nodes", fitting, observed=exact)
        n = whole(source, "n", nodes.n)
        require(nodes.n or not n, "nodes")
        refit = None if source.get("refit") is None else _expansion_state(table(source, "refit"), fitting)
        require(refit is None or refit.n == n, "refit")
        return CellState(n, nodes, exact, _tally(source, fitting), refit=refit)
    if phase == "expansions":
        return _expansion_state(source, fitting)
    return _ancillary_state(source) if phase == "ancillary" else _gauss_newton_state(source, fitting)


def read_version_1(source: Fields, runner: Runner) -> State:
    """A start is taken in afresh. The sums and the sketch of the jet method become one expansion."""
    phase, fitting, is_ancillary = source.get("phase"), runner.fitting, runner.settings.method == "ancillary"
    require(phase in ("start", runner.settings.method) and fitting.likelihood.order == 2, "phase")
    if phase == "start":
        rows = Rows(observations(source, "data", fitting))
        due = whole(source, "due", rows.n + 1)
        return Start(rows, due) if is_ancillary else runner.method.absorb(runner.method.empty(), rows)
    if is_ancillary:
        return _ancillary_state(source)
    n, layout = whole(source, "n", 1), layout_of(len(fitting.likelihood.names), 3)
    jets = [table(source, "past"), table(source, "block")]
    count = sum(whole(jet, "n", 0, n) for jet in jets)
    sums = sum(numbers(jet, "sums", (layout.size,), finite=False) for jet in jets)
    without_third = np.delete(sums, slice(layout.dimension + len(layout.pairs), len(layout.derivatives)))
    outliers, kept = observations(source, "outliers", fitting), observations(table(source, "sketch"), "data", fitting)
    shares = numbers(source["sketch"], "shares", (kept.shape[1],))
    require(len(shares) and (shares > 0).all() and (shares < 1e30).all(), "shares")
    require(outliers.shape[1] + count <= n, "outliers")
    # The rows of the sketch are in the sums, so their chances must be below 1 even if all were kept.
    sample, chances = Rows(kept), np.minimum(shares.sum() / max(count, 1) / shares, 1 - 1e-9)
    expansion = Expansion(fitting, _point(source, fitting), np.append(count, without_third), sample, chances)
    return ExpansionState(n, (expansion,), Rows(outliers), number(source, "doubt", 0), flag(source, "drifted"))


def read_records(document: Fields, runner: Runner, n: int) -> tuple[Record, ...]:
    records = numbers(document, "path", (None, 2 + 2 * len(runner.likelihood.names)), finite=False)
    sizes = [0.0, *records[:, 0].tolist()]
    require(all(a < b <= n and b.is_integer() for a, b in pairwise(sizes)), "path")
    require(n < next_mark(int(sizes[-1])) if runner.settings.record else not len(records), "path")
    return tuple(map(tuple, records.tolist()))


def observations(source: Fields, key: str, fitting: Fitting) -> np.ndarray:
    data = numbers(source, key, (fitting.width, None), finite=not fitting.censoring)
    require(not data.size or admission_of(fitting.likelihood).valid(fitting.batch(Rows(data)).data).all(), key)
    return data


def _rows(source: Fields, key: str, fitting: Fitting, *, observed: bool = True) -> Rows:
    """The nodes of a Gauss rule need not be possible observations, so rows of one column may be any numbers."""
    rows = table(source, key)
    data = observations(rows, "data", fitting) if observed else numbers(rows, "data", (fitting.width, None))
    if rows.get("weights") is None:
        return Rows(data)
    weights = numbers(rows, "weights", (data.shape[1],))
    require(((weights >= 0) & (weights < _HEAVIEST)).all(), "weights")
    return Rows(data, weights)


def _point(source: Fields, fitting: Fitting) -> np.ndarray:
    point = numbers(source, "point", (len(fitting.likelihood.names),))
    require(fitting.likelihood.allows(point), "point")
    return point


def _tally(source: Fields, fitting: Fitting) -> Tally | None:
    if source.get("tally") is None:
        return None
    tally = table(source, "tally")
    edges = numbers(tally, "edges", (fitting.width, None), finite=False)
    require(edges.size, "edges")
    return Tally(
        edges, numbers(tally, "before", edges.shape), numbers(tally, "since", edges.shape), flag(tally, "failed")
    )


def _expansion_state(source: Fields, fitting: Fitting) -> ExpansionState:
    listed, expansions, observed = source.get("expansions"), [], fitting.width > 1
    require(isinstance(listed, list) and len(listed) <= MOST_EXPANSIONS, "expansions")
    for entry in source["expansions"]:
        require(isinstance(entry, dict), "expansions")
        sample = _rows(entry, "sample", fitting, observed=observed)
        chances = numbers(entry, "chances", (sample.n,))
        require(sample.n and ((chances > 1 / _HEAVIEST) & (chances <= 1)).all(), "chances")
        sums = numbers(entry, "sums", (1 + fitting.likelihood.layout.size,), finite=False)
        require(0 <= sums[0] < _HEAVIEST, "sums")
        expansions.append(Expansion(fitting, _point(entry, fitting), sums, sample, chances))
    recent, doubt = _rows(source, "recent", fitting, observed=observed), numbers(source, "doubt", (), finite=False)
    n = whole(source, "n", recent.n + len(expansions))
    require(doubt >= 0 and (expansions or recent.n or not n), "expansions")
    source = _ADDED | source
    return ExpansionState(
        n,
        tuple(expansions),
        recent,
        float(doubt),
        flag(source, "drifted"),
        fitted=whole(source, "fitted", 0, n if expansions else 0),
        contested=flag(source, "contested"),
    )


def _gauss_newton_state(source: Fields, fitting: Fitting) -> GaussNewtonState:
    n, size = whole(source, "n", 1), len(fitting.likelihood.names)
    summary, sample = table(source, "summary"), table(source, "sample")
    shapes = {"gradient": (size,), "information": (size, size), "scatter": (size, size)}
    sums, rough = (
        Sums(*(numbers(table(summary, name), key, shape, finite=False) for key, shape in shapes.items()))
        for name in ("sums", "rough")
    )
    rows = _rows(sample, "rows", fitting)
    require(rows.n, "sample")
    return GaussNewtonState(
        n=n,
        total=number(source, "total", math.ulp(0)),
        due=whole(source, "due", n + 1),
        point=_point(source, fitting),
        summary=Carried(sums, rough, float(numbers(summary, "lost", (), finite=False))),
        sample=Reservoir(rows, *(numbers(sample, key, (rows.n,), finite=False) for key in ("rates", "keys"))),
        tally=_tally(source, fitting),
        jumped=flag(source, "jumped"),
        fitted=whole(_ADDED | source, "fitted", 0, n),
    )


def _ancillary_state(source: Fields) -> AncillaryState:
    n, spacing = whole(source, "n", 1), number(source, "spacing", math.ulp(0))
    return AncillaryState(
        n=n,
        due=whole(source, "due", n + 1, 2 * n),
        spacing=spacing,
        cell=whole(source, "cell", -1e301, 1e301),
        offset=number(source, "offset", 0, spacing),
        normal=number(source, "normal", -2, 1),
        effective_n=number(source, "effective_n", 1, n),
        squares=number(source, "squares", 0),
        block_sum=number(source, "block_sum"),
        block_squares=number(source, "block_squares", 0),
        drifted=flag(source, "drifted"),
        unused_score=number(source, "spill", 0),
    )
