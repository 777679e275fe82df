"""Lower bounds over the fibre of a latent class model.

*One true class.* The means are regular, and after a triangular change the covariances are ``sum w*t_i*t_j`` over the
spare classes, whose offsets are t. These are homogeneous in t, and alike for all positive weights, so they are worst
where every t and every spare weight is 0.

*Several.* Cut the variables in two groups. If the true table of the one against the other has rank r, then at any
point of the fibre r classes have positive weights and independent laws on the first group. Their weights and their
parameters on the second are regular directions. If the model has just r classes and a variable outside both groups
tells them all apart, they are unique up to order, by Kruskal's theorem, and all directions are regular.

*Many variables.* Let there be r true classes and s spare ones, H in all. Let n variables each tell all the true ones
apart, with ``n >= H + r - 1`` and ``n >= H + min(s, 2)``. Then each spare class adds 1/2 to the regular directions of
the true ones. To *remove* a class is to multiply by a statistic of one variable, less its mean in that class.

1. At a point of the fibre, cut the true classes and those of positive weight into the smallest groups with independent
   spans. Each group has a linear relation, and so a true class. A group of m laws varies in at most m - 2 variables,
   as in Lovitz and Petrov's splitting theorem, because summing out a variable in which it varies lowers its rank and
   leaves it connected. (If the rank stayed, multiplying each law by its mean of a statistic of that variable would
   be a linear map, whose eigenspaces would cut the group. And independent spans stay so when a variable is put back.)
   The rank ends at 1, and began below m. Two true classes differ in n variables, and m <= H + r. So each group has
   just one true class, and in all but s variables every member agrees with it. Call one member of each its base.
2. Two of those variables remove a group to first order, so the weights and parameters of the bases are regular. The
   slope of a base's parameter in that of a member is minus the ratio of their weights, apart from triangular terms.
   So the offsets of the spare classes from any one class are coordinates.
3. Remove all H + r - 1 other classes, true or not, with one variable each. The weight of a spare class times its
   offsets is then in the ideal. The geometric mean over the choices of variables has each offset to the power 1/n.
4. The offsets that vanish fall into fewer than n sets of coordinates: one from the true classes, and one from each
   class but a sole spare one. By Hoelder's inequality the product of the means has an integrable power below -1,
   uniformly in the weights. So the spare classes have a volume of order e**s.
"""

import itertools

import sympy as sp

from symgeo.algebra.balls import Balls
from symgeo.algebra.flint_precision import precision
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.budget import Budget
from symgeo.singular.from_model.fibre.mixtures import Location, Mixture
from symgeo.singular.from_model.result import of_sum, regular, strength
from symgeo.singular.from_model.true_point import ModelAtTruth
from symgeo.singular.from_model.witnesses import has_rank, proved_sign

Probabilities = list[sp.Expr]

_MAX_GROUP = 8


def class_bound(
    mixture: Mixture, model: ModelAtTruth, measure: dict[Location, sp.Expr], power: sp.Expr, budget: Budget
) -> LearningCoefficient | None:
    """Return a lower bound, for a prior with this power of each weight, or None if the arguments do not apply."""
    if (tables := _tables(mixture, model, measure)) is None or power < 0:
        return None
    if (rank := rank_with_spares(mixture, model, measure)) is not None and (power == 0 or len(measure) > 1):
        return regular(rank)
    if len(measure) == 1 and len(tables) > 1:
        return _of_covariances([len(table[0]) - 1 for table in tables], len(mixture.weights), power, budget)
    rank = _least_rank(tables, is_unique=len(measure) == len(mixture.own))
    return None if rank is None else regular(rank)


def rank_with_spares(mixture: Mixture, model: ModelAtTruth, measure: dict[Location, sp.Expr]) -> int | None:
    """Return the number of the true classes' parameters and of the spare weights, if there are many variables."""
    tables, classes, spare = _tables(mixture, model, measure), len(measure), len(mixture.own) - len(measure)
    if tables is None or sum(map(_tells_apart, tables)) < len(mixture.own) + max(classes - 1, min(spare, 2)):
        return None
    return classes * (len(mixture.own[0]) + 1) - 1 + spare


def _of_covariances(sizes: list[int], spare: int, power: sp.Expr, budget: Budget) -> LearningCoefficient:
    weights = sp.symbols(f"w:{spare}")
    offsets = [[sp.symbols(f"t{j}_{v}_:{spare}") for v in range(size)] for j, size in enumerate(sizes)]
    pairs = (pair for variables in itertools.combinations(offsets, 2) for pair in itertools.product(*variables))
    covariances = [sp.Add(*map(sp.Mul, weights, *pair)) for pair in pairs]
    prior, bounds = sp.Mul(*(abs(w) ** power for w in weights)), []
    for constraints in ([], [w >= 0 for w in weights]):  # with free signs the engine has more lemmas
        bounds.append(budget.share(1 / 2).resolve(covariances, prior=prior, constraints=constraints))
        if tuple(bounds[-1]) == (spare * (power + 1) / 2, 1):
            break
    return of_sum([regular(sum(sizes)), max(bounds, key=strength)])


def _least_rank(tables: list[list[Probabilities]], *, is_unique: bool) -> int | None:
    classes, sizes = len(tables[0]), [len(table[0]) - 1 for table in tables]
    if (first := _enough(tables, classes)) is None or (second := _enough(tables[first:], classes)) is None:
        return None
    if is_unique and any(_tells_apart(table) for table in tables[first + second :]):
        return classes * (sum(sizes) + 1) - 1
    return classes * (sum(sizes[first:]) + 1) - 1


def _tables(
    mixture: Mixture, model: ModelAtTruth, measure: dict[Location, sp.Expr]
) -> list[list[Probabilities]] | None:
    """Return each variable's law in each true class, if it is independent and its probabilities are the parameters."""
    rest, laws, own = mixture.component, [], []
    for x, support in model.truth.space.items():
        rest, factor = rest.as_independent(x, as_Add=False)
        laws.append(law := [factor.xreplace({x: value}) for value in support.values() or ()])
        own += (chances := [p for p in law if p.is_Symbol])
        if len(chances) != len(law) - 1 or sp.Add(*law) != 1:
            return None
    if rest != 1 or len(set(own)) < len(own) or set(own) != set(mixture.own[0]):
        return None
    classes = [dict(zip(mixture.own[0], location, strict=True)) for location in measure]
    return [[[p.xreplace(values) for p in law] for values in classes] for law in sorted(laws, key=len)]


def _enough(tables: list[list[Probabilities]], classes: int) -> int | None:
    """Return how many of the first variables it takes for the classes to have independent joint laws."""
    for count in range(min(len(tables), _MAX_GROUP) + 1):
        laws = [itertools.product(*(table[k] for table in tables[:count])) for k in range(classes)]
        rows = ([Balls({})(sp.Mul(*entry)) for entry in row] for row in zip(*laws, strict=True))
        with precision():
            if has_rank(rows, classes):
                return count
    return None


def _tells_apart(table: list[Probabilities]) -> bool:
    pairs = itertools.combinations(table, 2)
    return all(any(proved_sign(p - q) for p, q in zip(*pair, strict=True)) for pair in pairs)
