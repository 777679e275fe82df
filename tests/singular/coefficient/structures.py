"""Generators with the structures that the lemmas are about, at random points and in randomly scaled variables."""

import itertools
import math
import random

import sympy as sp


def variables(stem, rows, columns):
    return sp.Matrix(rows, columns, lambda i, j: sp.Symbol(f"{stem}{i}_{j}"))


def of_rank(rng, rows, columns, rank):
    left, right = (sp.Matrix(*shape, lambda *_: rng.randint(-3, 3)) for shape in ((rows, rank), (rank, columns)))
    return left * right


def centred(polys):
    polys = [sp.expand(poly) for poly in polys]
    return [poly - poly.as_coeff_Add()[0] for poly in polys]


def rescaled(rng, polys):
    symbols = sorted(set().union(*(poly.free_symbols for poly in polys)), key=str)
    scales = {x: rng.choice([1, -1, 2, sp.Rational(1, 3)]) * x for x in symbols}
    return [rng.choice([1, -2, 3]) * poly.xreplace(scales) for poly in polys]


def linear_network(widths, ranks=None, seed=0):
    rng, shapes = random.Random(seed), list(itertools.pairwise(widths))
    layers = [
        variables(stem, *shape) + of_rank(rng, *shape, rank)
        for stem, shape, rank in zip("abcdefgh", shapes, ranks or [0] * len(shapes), strict=False)
    ]
    return centred(math.prod(layers))


def topic_model(words, documents, topics):
    """Every true topic is the uniform law on the words."""
    emissions = variables("a", words - 1, topics) + sp.ones(words - 1, topics) / words
    shares = variables("b", topics - 1, documents) + sp.ones(topics - 1, documents) / topics
    return centred(emissions * shares.col_join(sp.ones(1, documents) - sp.ones(1, topics - 1) * shares))


def covariances(truth, factors, noise=False):
    """The covariances of a factor model, whose true loadings are the rows of `truth`, padded with zeros."""
    loadings = variables("l", len(truth), factors) + sp.Matrix([[*row, *[0] * (factors - len(row))] for row in truth])
    gram = loadings * loadings.T + sp.diag(*variables("s", len(truth), 1))
    return centred(gram[i, j] for i in range(len(truth)) for j in range(i + noise))


def boltzmann_machine(visible, hidden):
    """The Walsh coefficients of a machine without biases, in the hyperbolic tangents of its weights."""
    weights = variables("b", visible, hidden)
    even = [frozenset(s) for size in range(0, visible + 1, 2) for s in itertools.combinations(range(visible), size)]
    walsh = {s: sp.Integer(not s) for s in even}
    for h in range(hidden):
        walsh = {s: sum(walsh[s ^ t] * math.prod(weights[i, h] for i in t) for t in even) for s in even}
    return centred(walsh[s] for s in even[1:])


def power_sums(outputs, units, degrees):
    points = variables("b", units, 1)
    return list(variables("a", outputs, units) * sp.Matrix([[b**k for k in degrees] for b in points]))


def tensor(shape, rank):
    modes = [variables(stem, size, rank) for stem, size in zip("abcd", shape, strict=False)]
    return [
        sum(math.prod(mode[i, h] for mode, i in zip(modes, index, strict=True)) for h in range(rank))
        for index in itertools.product(*map(range, shape))
    ]


def mixture_moments(locations, count):
    """The moments of a mixing measure with equal weights at these locations, some of which may coincide."""
    weights = [w + sp.Rational(1, len(locations)) for w in variables("w", len(locations) - 1, 1)]
    atoms = list(zip([*weights, 1 - sum(weights)], variables("t", len(locations), 1), locations, strict=True))
    return centred(sum(w * (t + centre) ** k for w, t, centre in atoms) for k in range(1, count + 1))


def at_partial_identities(widths, units):
    """A product of matrices about a point at which factor j has ones in the diagonal places `units[j]`."""
    layers = [variables(stem, *shape) for stem, shape in zip("abcdefgh", itertools.pairwise(widths), strict=False)]
    for layer, places in zip(layers, units, strict=True):
        for i in places:
            layer[i, i] += 1
    return centred(math.prod(layers))


def saddle(widths):
    """The loss of a linear network with a diagonal teacher of full rank, less its value at the origin."""
    teacher = sp.Matrix(widths[0], widths[-1], lambda i, j: (i == j) * (i + 1))
    return centred([sum((entry - value) ** 2 for entry, value in zip(linear_network(widths), teacher, strict=True))])


def factorisation(size, components):
    """A non-negative factorisation of a matrix of ones, with its constraints. The spare components are 0."""
    left, right = (variables(stem, size, components) for stem in "xy")
    truth = sp.ones(size, 1) * sp.eye(1, components)
    return centred((left + truth) * (right + truth).T), [x >= 0 for x in (*left[:, 1:], *right[:, 1:])]


def at_true_units(generators, weights, points):
    """Move power sums to the point where each output has these weights, and the units are at these points."""
    true = {x: x + weights[int(x.name.split("_")[1])] for x in sp.Matrix(generators).free_symbols if x.name[0] == "a"}
    true |= {b: b + value for b, value in zip(variables("b", len(points), 1), points, strict=True)}
    return centred(g.xreplace(true) for g in generators)
