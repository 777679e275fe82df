"""Write the generators as ``A V``, for a last layer A of coordinates and monomial features V of the hidden units."""

from collections.abc import Iterator
from itertools import product, starmap

import numpy as np
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.polynomials import coefficients_in, constant_term, exponents, select_terms, variables_of
from symgeo.algebra.simplex import coprime_integers, maximise
from symgeo.singular.coefficient.proof.lemmas.hypotheses import Matrix, entries
from symgeo.singular.coefficient.proof.lemmas.last_layers import lowest_form
from symgeo.singular.coefficient.proof.node import Node
from symgeo.singular.coefficient.search.structures.slices import Slices, as_text, axes_of, slices_of
from symgeo.singular.coefficient.witnesses.steps import RuleStep

_MAX_FEATURES = 120  # the lowest ones are kept, so that the linear program stays small


def last_layers(node: Node) -> Iterator[RuleStep]:
    for layer, features in _products([lowest_form(node, g) for g in node.generators()]):
        if found := _power_sums(layer, features):
            yield RuleStep("vandermonde", (as_text(found[0]), tuple(map(str, found[1])), found[2]))
        features = [row[:_MAX_FEATURES] for row in features]
        yield RuleStep("independent-units", (as_text(layer), as_text(features), _packing(features)))


def clusters(node: Node) -> Iterator[RuleStep]:
    """Read power sums from the highest forms, and the true weights and points from the terms just below."""
    generators = node.parts[0].generators
    forms = [select_terms(g, node.powers(g), node.powers(g).sum(axis=1) == g.total_degree()) for g in generators]
    for layer, points, degrees in filter(None, starmap(_power_sums, _products(forms))):
        weights, moved = [list(row) for row in layer], list(points)
        for m, h in product(range(len(layer)), range(len(points))):
            (a,), (b,) = variables_of(layer[m][h]), variables_of(points[h])
            holder = max((g for g in generators if g.degrees()[a] > 0), key=fmpq_mpoly.total_degree)
            *_, below, top = [node.ring.constant(0), *coefficients_in(holder, b)]
            if not (slope := constant_term(top.derivative(a))):
                return
            weight, place = constant_term(top) / slope, constant_term(below.derivative(a)) / slope / degrees[-1]
            weights[m][h] += layer[m][h].leading_coefficient() * weight
            moved[h] = points[h] + points[h].leading_coefficient() * place
        if len({constant_term(b) ** (degrees[1] - degrees[0]) for b in moved}) > 1:
            yield RuleStep("clusters", (as_text(weights), tuple(map(str, moved)), degrees))


def _products(forms: list[fmpq_mpoly]) -> Iterator[tuple[Matrix, Matrix]]:
    """Yield the ways to write as ``A V`` the forms that have as many terms as the lowest one."""
    forms = sorted(forms, key=fmpq_mpoly.total_degree)
    generators = [form for form in forms if len(form) == len(forms[0])]
    if len(forms[0]) < 2 or len(generators) < 2 or (forms[0].total_degree() == 1 and len(generators) < len(forms)):
        return
    is_linear = np.max([g.degrees() for g in generators], axis=0) == 1
    slices = {s: linear for s, block in slices_of(generators).items() if (linear := [i for i in block if is_linear[i]])}
    for outputs in sorted(axes_of(slices, len(generators)), key=len):
        if found := _layer_and_features(generators, outputs):
            yield found


def _layer_and_features(generators: list[fmpq_mpoly], outputs: Slices) -> tuple[Matrix, Matrix] | None:
    """Read the features from the first output, and match the weights of each output to the units by their monomials."""
    holders, weights = next(iter(outputs.items()))
    features = [[generators[j].derivative(a) for j in sorted(holders)] for a in weights]
    if any(len(feature) != 1 for feature in entries(features)):
        return None
    known = {feature.monomial(0): (h, feature) for h, row in enumerate(features) for feature in row}
    layer = []
    for holders, weights in outputs.items():
        row = {}
        for a in weights:
            slope = generators[max(holders)].derivative(a)
            if len(slope) == 1 and slope.monomial(0) in known:
                unit, feature = known[slope.monomial(0)]
                row[unit] = slope.context().gen(a) * slope / feature
        if len(row) != len(features):
            return None
        layer.append([row[unit] for unit in sorted(row)])
    return layer, features


def _power_sums(layer: Matrix, features: Matrix) -> tuple[Matrix, list[fmpq_mpoly], tuple[int, ...]] | None:
    """Rescale the points and the weights, so that each unit has the coefficients of the first."""
    degrees = [int(feature.total_degree()) for feature in features[0]]
    if len(degrees) < 2 or degrees[0] >= degrees[1] or any(len(variables_of(row[-1])) != 1 for row in features):
        return None
    points: list[fmpq_mpoly] = []
    scales, step = [], degrees[1] - degrees[0]
    for row in features:
        low, high = (row[k].leading_coefficient() / features[0][k].leading_coefficient() for k in (0, 1))
        ratio = high / low
        root = fmpq(abs(ratio.p).root(step), ratio.q.root(step)) * (1 if ratio > 0 else -1)
        points.append(root * row[-1].context().gen(variables_of(row[-1])[0]))
        scales.append(low / root ** degrees[0])
    return [[a * scale for a, scale in zip(row, scales, strict=True)] for row in layer], points, tuple(degrees)


def _packing(features: Matrix) -> tuple[int, ...]:
    """Weigh the features of the last unit, so that the most is left when each other unit takes the heaviest away."""
    count, powers = len(features[0]), np.vstack([exponents(feature) for feature in features[-1]])
    loads = [[*column, 0] for column in powers.T.tolist() if any(column)]
    caps = [[*(int(j == k) for j in range(count)), -1] for k in range(count)]
    optimum = maximise([*[1] * count, 1 - len(features)], [*loads, *caps], [1] * len(loads) + [0] * count)
    return coprime_integers(optimum.primal[:count]) if optimum and optimum.value else (1,) * count
