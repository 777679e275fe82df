"""Lower bounds over the fibre of a latent class model.

*One true class.* The means are regular, and after a triangular change the covariances are ``sum w*t_i*t_j`` over the
spare classes, whose offsets are t. These are homogeneous in t, and alike for all positive weights, so they are worst
where every t and every spare weight is 0.

*Several.* Cut the variables in two groups. If the true table of the one against the other has rank r, then at any
point of the fibre r classes have positive weights and independent laws on the first group. Their weights and their
parameters on the second are regular directions. If the model has just r classes and a variable outside both groups
tells them all apart, they are unique up to order, by Kruskal's theorem, and all directions are regular.
"""

import itertools

import sympy as sp

from symgeo.algebra.balls import Balls, are_independent, precision, proved_sign
from symgeo.singular.coefficient.learning_coefficient import resolve
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.fibre.mixtures import Location, Mixture
from symgeo.singular.from_model.result import of_sum, regular, strength
from symgeo.singular.from_model.true_point import ModelAtTruth

Law = list[sp.Expr]

_MAX_GROUP = 8


def class_bound(
    mixture: Mixture, model: ModelAtTruth, measure: dict[Location, sp.Expr], power: sp.Expr, seconds: float
) -> LearningCoefficient | None:
    """Return a lower bound, for a prior with this power of each weight, or None if the arguments do not apply."""
    if (marginals := _marginals(mixture, model)) is None or power < 0:
        return None
    if len(measure) == 1 and len(marginals) > 1:
        return _of_covariances([len(law) - 1 for law in marginals], len(mixture.weights), power, seconds)
    rank = _least_rank(marginals, mixture, measure)
    return None if rank is None else regular(rank)


def _of_covariances(sizes: list[int], spare: int, power: sp.Expr, seconds: float) -> LearningCoefficient:
    weights = sp.symbols(f"w:{spare}")
    offsets = [[sp.symbols(f"t{j}_{v}_:{spare}") for v in range(size)] for j, size in enumerate(sizes)]
    pairs = (pair for variables in itertools.combinations(offsets, 2) for pair in itertools.product(*variables))
    covariances = [sp.Add(*map(sp.Mul, weights, *pair)) for pair in pairs]
    prior, bounds = sp.Mul(*(abs(w) ** power for w in weights)), []
    for constraints in ([], [w >= 0 for w in weights]):  # with free signs the engine has more lemmas
        bounds.append(resolve(covariances, prior=prior, constraints=constraints, timeout=seconds / 2))
        if tuple(bounds[-1]) == (spare * (power + 1) / 2, 1):
            break
    return of_sum([regular(sum(sizes)), max(bounds, key=strength)])


def _least_rank(marginals: list[Law], mixture: Mixture, measure: dict[Location, sp.Expr]) -> int | None:
    classes = [dict(zip(mixture.own[0], location, strict=True)) for location in measure]
    tables = [[[p.xreplace(values) for p in law] for values in classes] for law in sorted(marginals, key=len)]
    if (first := _enough(tables, len(classes))) is None or (second := _enough(tables[first:], len(classes))) is None:
        return None
    sizes, is_unique = [len(table[0]) - 1 for table in tables], len(classes) == len(mixture.own)
    if is_unique and any(_tells_apart(table) for table in tables[first + second :]):
        return len(classes) * (sum(sizes) + 1) - 1
    return len(classes) * (sum(sizes[first:]) + 1) - 1


def _marginals(mixture: Mixture, model: ModelAtTruth) -> list[Law] | None:
    """Return the law of each variable within a class, if it is independent and its probabilities are the parameters."""
    rest, laws, own = mixture.component, [], []
    for x, support in model.truth.space.items():
        rest, factor = rest.as_independent(x, as_Add=False)
        laws.append(law := [factor.xreplace({x: value}) for value in support.values() or ()])
        own += (chances := [p for p in law if p.is_Symbol])
        if len(chances) != len(law) - 1 or sp.Add(*law) != 1:
            return None
    is_free = len(set(own)) == len(own) and set(own) == set(mixture.own[0])
    return laws if rest == 1 and is_free else None


def _enough(tables: list[list[Law]], classes: int) -> int | None:
    """Return how many of the first variables it takes for the classes to have independent joint laws."""
    for count in range(min(len(tables), _MAX_GROUP) + 1):
        laws = [itertools.product(*(table[k] for table in tables[:count])) for k in range(classes)]
        rows = ([Balls({})(sp.Mul(*entry)) for entry in row] for row in zip(*laws, strict=True))
        with precision():
            if are_independent(rows, classes):
                return count
    return None


def _tells_apart(table: list[Law]) -> bool:
    pairs = itertools.combinations(table, 2)
    return all(any(proved_sign(p - q) for p, q in zip(*pair, strict=True)) for pair in pairs)
