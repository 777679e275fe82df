"""Models with a hidden variable: mixtures, latent classes and factors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import sympy as sp

from symgeo.builders.arguments import check_size, numbered, read_count, read_counts, symbol_matrix
from symgeo.errors import SymgeoError
from symgeo.families.layout import Layout
from symgeo.model import Model, declared_model, family_of, model_of
from symgeo.reading.expressions import read_symbols
from symgeo.reading.types import ExprLike, ModelOptions, SymbolsLike
from symgeo.simplify.domain import Domain, Range
from symgeo.simplify.fractions import Field

_MAX_FACTORS = 4
_MAX_LOADINGS_EXPANDED = 12


class ComponentOptions(ModelOptions, total=False):
    """The arguments of `Model`, other than the density."""

    x: SymbolsLike | None
    params: SymbolsLike | None


def mixture(
    component: Model | ExprLike, components: int = 2, *, shared: SymbolsLike = (), **options: Unpack[ComponentOptions]
) -> Model:
    """Return the mixture ``w1*q(x; theta1) + ... + (1 - w1 - ...)*q(x; thetaK)`` of any family.

    The parameters are the weights, then each component's own, numbered from 1, then the shared ones.

    Parameters
    ----------
    component : Model or density
    components : int
    shared : list of names
        Parameters that all components have in common, such as a variance.
    **options
        Arguments of `Model` for a component that is a density, such as ``discrete=True``.

    Examples
    --------
    >>> model = mixture("exp(-(x - m)^2/2)/sqrt(2*pi)")
    >>> model.params
    (w1, m1, m2)
    >>> tuple(model.learning_coefficient(["1/2", 0, 0]))
    (3/4, 1)
    """
    count = read_count(components, "components")
    if extra := set(options) - (set() if isinstance(component, Model) else ComponentOptions.__optional_keys__):
        raise SymgeoError(f"Cannot use {min(extra)}= here. Build the component with Model, and pass that alone.")
    family = family_of(component if isinstance(component, Model) else Model(component, **options))
    common = read_symbols(shared, family.params, what="shared")
    if unknown := [symbol.name for symbol in common if symbol not in family.params]:
        raise SymgeoError(f"shared names {unknown[0]}, but the component's parameters are {family.params}.")
    own = [w for w in family.params if w not in common]
    if any(end.has(*own) for support in family.supports for end in support.ends):
        raise SymgeoError("The components would have different supports. Share the parameters that move the support.")
    if any(end.has(*own) for w in (*common, *family.constants) for end in family.domain[w][:2]):
        raise SymgeoError("The range of a shared parameter depends on one that is not shared. Share both, or neither.")
    check_size(count * (len(own) + 1))
    copies = [{w: sp.Symbol(_copy_name(w.name, k + 1), **w.assumptions0) for w in own} for k in range(count)]
    weights = [sp.Symbol(f"w{k}", positive=True) for k in range(1, count)]
    params = (*weights, *(w for copy in copies for w in copy.values()), *common)
    symbols = (*family.variables, *params, *family.constants)
    if len({symbol.name for symbol in symbols}) < len(symbols):
        raise SymgeoError(
            "The weights are named w1, w2, ..., and the copies of m are m1, m2, .... Rename what clashes."
        )
    last, domains = 1 - sp.Add(*weights), [family.domain.renamed(copy) for copy in copies]
    ranges = {w: Range(sp.S.Zero, sp.S.One) for w in weights} | {w: r for domain in domains for w, r in domain.ranges}
    joint = [expr for domain in domains for expr in domain.positive] + ([last] if count > 2 else [])
    mixed = replace(
        family,
        density=sp.Add(*(w * family.density.xreplace(copy) for w, copy in zip([*weights, last], copies, strict=True))),
        params=params,
        layout=Layout(),
        conditional=family.conditional
        and family_of(mixture(model_of(family.conditional), count, shared=[w.name for w in common])),
        domain=Domain(tuple(ranges.items())).constrained(joint),
        user_symbols=tuple(family.to_user(s) if s in family.symbols else sp.Symbol(s.name) for s in symbols),
    )
    return model_of(mixed)


def _copy_name(name: str, number: int) -> str:
    return f"{name}_{number}" if name[-1].isdigit() else f"{name}{number}"


def latent_class(classes: int, levels: Sequence[int]) -> Model:
    """Return a mixture of laws under which several categorical variables are independent.

    Variable ``xj`` takes the values 0, ..., ``levels[j] - 1``. In class k, ``pj_k`` is the probability that a binary
    ``xj`` is 1; with more levels, ``pj_v_k`` is the probability that it is v, for v from 1.

    Parameters
    ----------
    classes : int
    levels : list of int
        The number of values of each observed variable, 2 or more.

    Examples
    --------
    >>> model = latent_class(2, [2, 2])
    >>> model.params
    (w1, p1_1, p2_1, p1_2, p2_2)
    >>> tuple(model.learning_coefficient(["1/2"] * 5))
    (3/2, 2)
    """
    sizes, count = read_counts(levels, "levels", least=2, shortest=1), read_count(classes, "classes")
    check_size(count * sum(sizes))
    variables = [sp.Symbol(f"x{j + 1}") for j in range(len(sizes))]
    density, params, joint = sp.S.One, [], []
    for j, (x, size) in enumerate(zip(variables, sizes, strict=True)):
        names = [f"p{j + 1}"] if size == 2 else [f"p{j + 1}_{v}" for v in range(1, size)]
        params += (chances := [sp.Symbol(name) for name in names])
        rest = 1 - sp.Add(*chances)
        density *= sp.Piecewise(*((p, sp.Eq(x, v + 1)) for v, p in enumerate(chances)), (rest, True))
        joint += [sp.Gt(rest, 0)] if size > 2 else []
    supports, domain = [(0, size - 1) for size in sizes], dict.fromkeys(params, (0, 1))
    one = declared_model(density, variables, params, support=supports, discrete=True, domain=domain, constraints=joint)
    return mixture(one, count)


def factor_analysis(variables: int, factors: int) -> Model:
    """Return the centred normal law with covariance ``L L' + diag(psi)``.

    The parameters are the loadings ``l1_1, l1_2, ...``, by variable and then factor, and then ``psi1, psi2, ...``.

    Parameters
    ----------
    variables, factors : int
        The numbers of rows and of columns of L: at most 20 and 4. With no factor, the variables are independent.

    Examples
    --------
    >>> model = factor_analysis(3, 1)
    >>> model.params
    (l1_1, l2_1, l3_1, psi1, psi2, psi3)
    >>> tuple(model.learning_coefficient([0, 0, 0, 1, 1, 1]))
    (9/4, 1)
    """
    size = read_count(variables, "variables", most=20)
    count = read_count(factors, "factors", least=0, most=_MAX_FACTORS)
    x, variances, loadings = numbered("x", size), numbered("psi", size), symbol_matrix("l", size, count)
    # Woodbury's identity leaves only a matrix of the size of the number of factors to invert.
    scaled = sp.diag(*(1 / psi for psi in variances)) * loadings
    inner, scores = sp.eye(count) + loadings.T * scaled, scaled.T * sp.Matrix(x)
    determinant = inner.det(method="laplace")
    explained = sp.Add(
        *(scores[i] * scores[j] * inner.cofactor(i, j, method="laplace") for i in range(count) for j in range(count))
    )
    exponent = explained / determinant - sp.Add(*(v**2 / psi for v, psi in zip(x, variances, strict=True)))
    volume = sp.Mul(*variances) * determinant
    if size * count <= _MAX_LOADINGS_EXPANDED:  # cancelling defines the density where a psi is 0, too
        field = Field([exponent])
        exponent, volume = (field.quotient(field.fraction(part)) for part in (exponent, volume))
    density = sp.exp(exponent / 2) / sp.sqrt((2 * sp.pi) ** size * volume)
    domain = dict.fromkeys(variances, (0, sp.oo))
    return declared_model(density, x, [*loadings, *variances], support=[(-sp.oo, sp.oo)] * size, domain=domain)
