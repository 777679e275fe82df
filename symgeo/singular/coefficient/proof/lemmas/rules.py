"""The lemmas, by the names that they have in a certificate."""

from collections.abc import Callable

from symgeo.singular.coefficient.proof.lemmas.inner_products import inner_products
from symgeo.singular.coefficient.proof.lemmas.last_layers import independent_units, vandermonde
from symgeo.singular.coefficient.proof.lemmas.matrix_products import matrix_product
from symgeo.singular.coefficient.proof.lemmas.positivity import emptiest_point, positive_terms
from symgeo.singular.coefficient.proof.poles import Bounds
from symgeo.singular.coefficient.proof.steps import Outcome

LEMMA_REDUCTIONS: dict[str, Callable[..., Outcome]] = {
    "positive-terms": positive_terms,
    "emptiest-point": emptiest_point,
}
LEMMA_LEAVES: dict[str, Callable[..., Bounds]] = {
    "matrix-product": matrix_product,
    "inner-products": inner_products,
    "vandermonde": vandermonde,
    "independent-units": independent_units,
}
