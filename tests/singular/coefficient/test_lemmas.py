import itertools
import json
import math
import random
import warnings
from fractions import Fraction

import pytest
import sympy as sp

from symgeo import SymgeoError, SymgeoWarning, learning_coefficient, verify_certificate
from symgeo.singular.coefficient.proof.lemmas.matrix_products import zero_product
from symgeo.singular.coefficient.search import proposals
from tests.singular.coefficient import structures as of

LOADINGS = [[-1, -2, 1], [2, -2, 3], [5, 5, -1], [5, 4, 2], [1, -3, 7], [3, 1, -4]]


def proved(generators, rule, **options):
    """Return the pair that a lemma gives, after a check of its certificate."""
    result = learning_coefficient(generators, **options)
    assert rule in {step["rule"] for step in json.loads(result.certificate())["steps"]}
    assert tuple(verify_certificate(result.certificate())) == tuple(result)
    return tuple(result)


def pair(value, multiplicity=1):
    return sp.Rational(value), multiplicity


def non_negative(generators):
    return [x >= 0 for x in sp.Matrix(generators).free_symbols]


SMALL = {
    "matrix-product": [
        of.linear_network([2, 2, 3]),
        of.linear_network([2, 2, 2, 2]),
        of.linear_network([1, 2, 2, 3]),
        of.linear_network([3, 3, 3], [2, 1]),
        of.linear_network([3, 2, 3], [0, 1]),
        of.linear_network([2, 3, 2, 2], [1, 1, 1], seed=1),
        of.topic_model(3, 4, 3),
        of.at_partial_identities([2, 2, 2, 2], [[], [0], []]),
        of.at_partial_identities([2, 2, 3, 2], [[0], [1], []]),
    ],
    "inner-products": [
        of.covariances([[]] * 3, 2),
        of.covariances([[]] * 3, 3),
        of.covariances([[1], [2], [-1], [3]], 2),
        of.boltzmann_machine(3, 2),
    ],
    "vandermonde": [
        of.power_sums(1, 3, [1, 3, 5, 7]),
        of.power_sums(2, 3, [1, 2, 3]),
        of.power_sums(1, 4, [1, 2]),
        of.power_sums(1, 3, [0, 1, 2, 3]),
        of.power_sums(1, 3, [2, 4, 6]),
    ],
    "clusters": [
        of.at_true_units(of.power_sums(1, 3, [1, 2, 3, 4]), [1, 0, 0], [1, 0, 0]),
        of.at_true_units(of.power_sums(1, 3, [0, 1, 2, 3]), [0, 0, 1], [1, 1, 2]),
    ],
    "independent-units": [of.tensor([1, 3, 2], 2)[:5], of.tensor([2, 3, 3], 2)],
    "linear-form": [of.saddle([1, 2, 2, 1])],
    "hessian": [of.saddle([2, 2, 2]), [sp.sympify("x*y + z**2 - u**3*v**2 + x*u*v")]],
    "positive-terms": [of.mixture_moments([1, 1, 1], 3), of.mixture_moments([1, 1, 2], 4)],
}


@pytest.mark.parametrize(("rule", "case"), [(rule, k) for rule, cases in SMALL.items() for k in range(len(cases))])
def test_a_lemma_agrees_with_blow_ups(rule, case, monkeypatch):
    generators = of.rescaled(random.Random(case), SMALL[rule][case])
    by_lemma = proved(generators, rule)
    monkeypatch.setattr(proposals, "FEW_VARIABLES", math.inf)
    assert by_lemma == tuple(learning_coefficient(generators))


def aoyagi(widths):
    """Aoyagi's closed form (2024) for a deep linear network at 0: twice lambda, and the multiplicity."""
    widths = sorted(widths)
    depth = max(n for n in range(1, len(widths)) if sum(widths[: n + 1]) >= n * widths[n])
    total, excess = sum(widths[: depth + 1]), sum(widths[: depth + 1]) % depth
    pairs = sum(a * b for a, b in itertools.combinations(widths[: depth + 1], 2))
    return pairs + Fraction(excess * (depth - excess) - (depth - 1) * total**2, 2 * depth), excess * (
        depth - excess
    ) + 1


def test_the_count_over_ranks_gives_aoyagis_formula():
    rng = random.Random(0)
    for _ in range(200):
        widths = [rng.randint(1, 8) for _ in range(rng.randint(3, 7))]
        value, multiplicity = aoyagi(widths)
        strands = [(j, j) for j, width in enumerate(widths) for _ in range(width)]
        assert zero_product(strands, len(widths) - 1) == (value, multiplicity, multiplicity)


def test_wide_and_deep_networks():
    assert proved(of.linear_network([4, 4, 4, 4]), "matrix-product") == pair("11/2", 3)
    assert proved(of.linear_network([6, 6, 6], [3, 3]), "matrix-product") == pair(17, 2)


def test_the_worst_point_of_a_matrix_product():
    assert proved(of.linear_network([3, 3, 3], [3, 1]), "matrix-product", at="global") == pair(4)


@pytest.mark.parametrize(
    ("factors", "rank", "value"), [(2, 0, 6), (2, 1, "29/4"), (3, 0, "15/2"), (3, 1, "17/2"), (3, 2, "19/2")]
)
def test_drton_and_plummers_table(factors, rank, value):
    generators = of.covariances([row[:rank] for row in LOADINGS], factors, noise=True)
    assert proved(generators, "inner-products") == pair(value)


def test_loadings_with_zero_rows_are_not_taken_for_generic_ones():
    generators = of.covariances([[1], [1], [0], [0], [0]], 1)
    assert tuple(learning_coefficient(generators)) == pair(2)


def test_larger_structures():
    assert proved(of.boltzmann_machine(4, 3), "inner-products") == pair(3, 4)
    assert proved(of.power_sums(1, 16, range(1, 32, 2)), "vandermonde") == pair(2, 2)
    assert proved(of.tensor([2, 6, 3], 4), "independent-units") == pair(4)
    assert proved(of.mixture_moments([1, 1, 2, 2, 3, 3], 6), "positive-terms") == pair("13/4")
    product = of.linear_network([3, 3, 3])
    assert proved(product, "positive-terms", constraints=non_negative(product)) == pair("9/2", 4)


def tampered(generators, rule, **options):
    data = json.loads(learning_coefficient(generators, **options).certificate())
    return data, next(step for step in data["steps"] if step["rule"] == rule)


def assert_rejected(data, message):
    with pytest.raises(SymgeoError, match=message):
        verify_certificate(data)


def swap(items, i, j):
    items[i], items[j] = items[j], items[i]


@pytest.mark.parametrize(
    ("rule", "change", "message"),
    [
        ("matrix-product", lambda data: swap(data[0][0][0], 0, 1), "compared with a constant"),
        ("matrix-product", lambda data: data[0][0].pop(), "same space"),
        ("matrix-product", lambda data: data[0][0].append(data[0][0][0]), "independent coordinates"),
        ("matrix-product", lambda data: data[0][1].pop(), "can be multiplied"),
        ("inner-products", lambda data: data[1][1].__setitem__(1, "-1"), "positive definite"),
        ("inner-products", lambda data: data[1][1].__setitem__(1, "7"), "is an inner product"),
        ("inner-products", lambda data: swap(data[2], 0, 1), "is an inner product"),
        ("inner-products", lambda data: data[2].pop(), "each pair"),
        ("vandermonde", lambda data: swap(data[1], 0, 1), "same space"),
        ("vandermonde", lambda data: data[2].pop(), "same space"),
        ("vandermonde", lambda data: data[2].__setitem__(3, 9), "steps are equal"),
        ("independent-units", lambda data: swap(data[1][0], 0, 1), "among the generators"),
        ("independent-units", lambda data: [row.append(row[0]) for row in (*data[1], data[2])], "are distinct"),
        ("independent-units", lambda data: [row.pop() for row in (*data[1], data[2]) * 3], "the bounds hold"),
        ("linear-form", lambda data: swap(data[0], 0, 1), "is the linear form"),
        ("linear-form", lambda data: swap(data, 0, 1), "independent coordinates"),
        ("positive-terms", lambda data: data[1].append("x0^2"), "combinations of the generators"),
    ],
)
def test_a_false_witness_is_rejected(rule, change, message):
    data, step = tampered(SMALL[rule][0], rule)
    change(step["data"])
    assert_rejected(data, message)


def test_terms_of_both_signs_are_not_taken_apart():
    product = of.linear_network([2, 2, 2])
    data, step = tampered(product, "positive-terms", constraints=non_negative(product))
    first, second = step["data"][1][:2]
    step["data"][1][0] = f"{first} - {second.replace('+', '-')}"
    assert_rejected(data, "not negative")


def test_an_indefinite_metric_is_left_to_the_other_rules():
    x, y = of.variables("x", 3, 1), of.variables("y", 3, 1)
    generators = [x[i] * y[j] + x[j] * y[i] for i, j in itertools.combinations(range(3), 2)]
    with warnings.catch_warnings(action="ignore", category=SymgeoWarning):
        assert "inner-products" not in learning_coefficient(generators, timeout=5).certificate()


@pytest.mark.parametrize("degree", [1, 2])
def test_a_structure_is_found_through_a_visible_change_of_many_coordinates(degree):
    rng, product = random.Random(degree), of.variables("a", 4, 4) * of.variables("b", 4, 4) * of.variables("c", 4, 4)
    symbols = rng.sample(sorted(product.free_symbols, key=str), 48)
    change = {x: x - rng.choice(symbols[i + 1 :]) ** degree for i, x in enumerate(symbols[:-1]) if i % 3}
    assert proved(list(product.xreplace(change)), "matrix-product") == pair("11/2", 3)


def test_the_logits_of_an_attention_layer_serve_as_coordinates():
    tokens = of.variables("e", 3, 4) + sp.eye(3, 4)
    scores = (-tokens * of.variables("q", 4, 4) * tokens.T).applyfunc(sp.exp)
    values = tokens * (of.variables("u", 4, 2) + sp.eye(4, 2))
    outputs = [
        (scores[a, a] * values[a, i] + scores[a, b] * values[b, i]) / (scores[a, a] + scores[a, b])
        - sp.Rational((a == i) + (b == i), 2)
        for a, b, i in itertools.product(range(3), range(3), range(2))
    ]
    assert proved(outputs, "regular") == pair(6)


def mixture(components, atoms, degree):
    """Return the moments of a mixture less those of equal atoms, and the options for a global search."""
    weights, places = list(of.variables("w", components - 1, 1)), of.variables("b", components, len(atoms[0]))
    weights.append(1 - sum(weights))
    orders = [k for k in itertools.product(range(degree + 1), repeat=places.cols) if 0 < sum(k) <= degree]
    measure = [*zip(weights, places.tolist(), strict=True), *((-sp.S.One / len(atoms), atom) for atom in atoms)]
    moments = [sum(mass * math.prod(map(pow, place, k)) for mass, place in measure) for k in orders]
    return moments, {"at": "global", "constraints": [*(x >= 0 for x in (*weights, *places)), weights[0] <= 1]}


@pytest.mark.parametrize(
    ("components", "atoms", "expected"),
    [(4, [[1]], pair("5/4")), (5, [[1], [3]], pair("9/4")), (3, [[1, 2], [2, 1]], pair(3, 2))],
)
def test_the_worst_point_of_a_mixture_gives_sato_and_watanabes_values(components, atoms, expected):
    moments, options = mixture(components, atoms, 4)
    assert proved(moments, "emptiest-point", **options) == expected


def test_the_worst_point_of_a_mixture_agrees_with_blow_ups(monkeypatch):
    moments, options = mixture(2, [[1, 1]], 2)
    by_lemma = proved(moments, "emptiest-point", **options)
    monkeypatch.setattr(proposals, "mixtures", lambda node: ())
    assert by_lemma == tuple(learning_coefficient(moments, **options))


def test_another_zero_of_a_mixture_is_not_taken_for_the_worst():
    moments, options = mixture(2, [[1]], 2)
    data, step = tampered(moments, "emptiest-point", **options)
    (weight,) = (int(text[1:]) for text in step["data"][0] if text[1:].isdigit())
    step["data"][3][weight] = "1/2"
    assert_rejected(data, "the point is the emptiest")


def test_independent_units_may_have_weights_of_one_sign():
    generators = [f"v*s{i}*s{j} + w*t{i}*t{j}" for i, j in itertools.combinations(range(4), 2)]
    assert proved(generators, "independent-units", constraints=["v >= 0", "w >= 0"]) == pair(1)


def test_independent_units_may_have_terms_of_higher_order():
    pairs = itertools.combinations(range(4), 2)
    generators = [f"v*s{i}*s{j} + w*t{i}*t{j} - (v*s{i} + w*t{i})*(v*s{j} + w*t{j})" for i, j in pairs]
    assert proved(generators, "independent-units") == pair(1)


def test_no_loadings_with_the_true_covariance_are_worse_than_those_of_least_rank(monkeypatch):
    generators = of.covariances([[1], [2], [1], [3], [1]], 2, noise=True)
    assert proved(generators, "inner-products", at="global") == pair(6)
    by_lemma = proved(generators := of.covariances([[1], [2], [-1]], 1, noise=True), "inner-products", at="global")
    monkeypatch.setattr(proposals, "FEW_VARIABLES", math.inf)
    assert by_lemma == tuple(learning_coefficient(generators, at="global"))


def test_a_deep_product_whose_single_layers_have_surplus_rank():
    assert proved(of.at_partial_identities([3, 3, 3, 3], [[0], [1], [2]]), "matrix-product") == pair(3)


def test_a_saddle_of_a_deep_network():
    assert proved(of.saddle([2, 2, 2, 2]), "linear-form") == pair("1/2")


def test_a_unit_keeps_its_squares_when_its_linear_terms_are_taken():
    layer, units = of.variables("a", 2, 3), of.variables("b", 3, 4).tolist()
    features = sp.Matrix([[*row, *map(math.prod, itertools.combinations_with_replacement(row, 2))] for row in units])
    assert proved(list(layer * features), "independent-units") == pair(3)


def test_empty_components_beside_a_positive_one_are_as_in_reduced_rank_regression(monkeypatch):
    generators, constraints = of.factorisation(4, 3)
    assert proved(generators, "interior", constraints=constraints) == pair(6)
    generators, constraints = of.factorisation(2, 2)
    by_lemma = proved(generators, "interior", constraints=constraints)
    monkeypatch.setattr(proposals, "FEW_VARIABLES", math.inf)
    assert by_lemma == tuple(learning_coefficient(generators, constraints=constraints))


@pytest.mark.parametrize(
    ("speed", "message"), [(lambda text: "0", "enters the region"), (lambda text: "1", "is a symmetry")]
)
def test_a_field_that_does_not_lead_inside_along_a_symmetry_is_rejected(speed, message):
    generators, constraints = of.factorisation(2, 2)
    data, step = tampered(generators, "interior", constraints=constraints)
    step["data"][0] = list(map(speed, step["data"][0]))
    assert_rejected(data, message)


@pytest.mark.parametrize(
    ("quadratic", "expected"), [("x*y", pair("1/2", 2)), ("x^2 + y^2 + z^2", pair("3/4")), ("-x^2 - y^2", pair("1/2"))]
)
def test_a_hessian_of_one_sign_or_of_low_rank_is_no_strict_saddle(quadratic, expected):
    assert tuple(learning_coefficient([f"({quadratic}) + u*v*x^2*y*z"])) == expected


def test_each_true_unit_of_a_network_with_one_input_adds_its_parameters():
    generators = of.at_true_units(of.power_sums(1, 6, range(1, 16, 2)), [1, -2, 0, 0, 0, 0], [1, 2, 0, 0, 0, 0])
    assert proved(generators, "clusters") == pair(3, 2)


def test_too_few_power_sums_do_not_set_the_clusters_apart():
    assert tuple(learning_coefficient(of.at_true_units(of.power_sums(1, 3, [1, 3, 5]), [1, 1, 0], [1, 2, 0]))) == pair(
        "3/2"
    )
