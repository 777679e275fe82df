"""Plots of symgeo's results, with the extra ``plot``. Each takes Matplotlib axes as ``ax`` and returns them."""

from symgeo.plot.estimation import auxiliary_density, information_loss, path
from symgeo.plot.fits import fit, fit_and_qq, qq
from symgeo.plot.metric import fisher_ellipses, geodesics
from symgeo.plot.singularities import before_and_after, blow_up, newton_polygon
from symgeo.plot.tree import resolution_tree

__all__ = [
    "auxiliary_density",
    "before_and_after",
    "blow_up",
    "fisher_ellipses",
    "fit",
    "fit_and_qq",
    "geodesics",
    "information_loss",
    "newton_polygon",
    "path",
    "qq",
    "resolution_tree",
]
