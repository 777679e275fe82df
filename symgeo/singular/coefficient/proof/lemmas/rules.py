"""The lemmas, by the names that they have in a certificate."""

from collections.abc import Callable

from symgeo.singular.coefficient.proof.poles import Bounds
from symgeo.singular.coefficient.proof.steps import Outcome

LEMMA_REDUCTIONS: dict[str, Callable[..., Outcome]] = {}
LEMMA_LEAVES: dict[str, Callable[..., Bounds]] = {}
