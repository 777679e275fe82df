"""The models that singular learning theory studies. Each builder returns a `Model` or a K, and never an answer."""

from symgeo.builders.latent import factor_analysis, latent_class, mixture
from symgeo.builders.linear import deep_linear, reduced_rank
from symgeo.builders.networks import reduced_rank_regression, regression, tanh_network

__all__ = [
    "deep_linear",
    "factor_analysis",
    "latent_class",
    "mixture",
    "reduced_rank",
    "reduced_rank_regression",
    "regression",
    "tanh_network",
]
