"""Find the charts that hold a point. The tree only proposes preimages: each chart's public formulas judge them."""

import random

import mpmath
import sympy as sp

from symgeo.singular.charts.proof.maps import MonomialMap, Root, ShearMap
from symgeo.singular.charts.recheck import Evaluator


def holds(condition, value):
    parts = [part for part in sp.And.make_args(condition) if part is not sp.true]
    gaps = [value(part.gts) - value(part.lts) for part in parts]
    return all(gap.imag == 0 and gap.real >= 0 for gap in gaps)


def _at(poly, point, context):
    terms = zip(poly.monoms(), poly.coeffs(), strict=True)
    return context.fsum(
        context.mpf(int(c.p)) / int(c.q) * context.fprod(x ** int(n) for x, n in zip(point, row, strict=True) if n)
        for row, c in terms
    )


def _forward(change, point, context):
    """Return the new coordinates of a point, or None if it has none."""
    new = list(point)
    if isinstance(change, MonomialMap):
        weight, pivot = change.weights[change.pivot], change.sign * point[change.pivot]
        if weight % 2 == 0 and pivot < 0:
            return None
        scale = context.sign(pivot) * context.root(abs(pivot), weight)
        for index, power in change.weights.items():
            new[index] = scale if index == change.pivot else point[index] / scale**power
    elif isinstance(change, ShearMap):
        new[-1] = Evaluator(context, {})(change.numbers.expression)
        new[change.index] = _at(change.slope, new, context) * new[change.index] + _at(change.offset, new, context)
    elif isinstance(change, Root):
        new[change.index] = _at(change.poly, point, context)
    return new


def _preimages(node, point, toric, context):
    if node.leaf is None:
        for child in node.children:
            moved = point and _forward(child.map, point, context)
            yield from _preimages(child, moved, toric, context)
        return
    for index in range(node.size):
        moved = point
        for change in toric.path(node.leaf.ideal, index) if point else ():
            moved = _forward(change, moved, context)
        origin = node.leaf.origin
        yield moved and [x - context.mpf(int(c.p)) / int(c.q) for x, c in zip(moved, origin, strict=False)]


def holders(form, charts, point, context):
    """Return, for each chart that maps a point of its domain to `point`, an evaluator at that point."""
    tree, toric, assembler = form._atlas._built
    value = Evaluator(context, point)
    start = [value(z) for z in assembler.form.inverse]
    start += [value(error / scale) for error, scale in assembler.germ.remainders]
    start.append(value(tree.patch.stratum.numbers.expression))
    found = []
    for chart, preimage in zip(charts, _preimages(tree, start, toric, context), strict=True):
        if preimage:
            there = Evaluator(context, dict(zip(chart.coordinates, preimage, strict=True)))
            misses = (abs(there(image) / point[w] - 1) for w, image in chart.substitution.items())
            if holds(chart.domain, there) and max(misses) < context.mpf(10) ** (-context.dps // 4):
                found.append((chart, there))
    return found


def check_tiling(form, count, seed=0):
    """Sample at all scales around every divisor, in and beyond the domains. Return how many points were tested."""
    draw, context, charts, tested = random.Random(seed), mpmath.MPContext(), list(form.charts), 0
    context.dps = 400
    for _ in range(count):
        source = draw.choice(charts)
        sizes = [context.mpf(2) ** draw.uniform(-draw.choice([2, 6, 24]), 2) for _ in source.coordinates]
        here = Evaluator(context, {u: draw.choice([-1, 1]) * x for u, x in zip(source.coordinates, sizes, strict=True)})
        point = {
            w: here(image) * (1 + context.mpf(10) ** -200 * draw.random()) for w, image in source.substitution.items()
        }
        if any(x.imag for x in point.values()):
            continue
        is_own = holds(source.domain, here)
        if not holds(form.region, Evaluator(context, point)):
            assert not is_own, point
            continue
        found = holders(form, charts, point, context)
        if is_own:  # the chart reaches the point from nowhere else
            assert [chart for chart, _ in found] == [source], point
            assert all(abs(found[0][1](u) / here(u) - 1) < 0.01 for u in source.coordinates), point
        assert len(found) == 1 or (form.centre is None and not found), (len(found), point)
        for chart, there in found:
            assert there(chart.unit) > 0 or not all(isinstance(k, int) for k in chart.k), point
        tested += 1
    return tested
