"""Exact geometry of statistical models.

The names in ``__all__`` are the public interface; the modules behind them are not. Each is imported on first use,
so that ``import symgeo`` loads nothing heavy.
"""

import importlib
from typing import TYPE_CHECKING

from symgeo.errors import SymgeoError as SymgeoError
from symgeo.errors import SymgeoWarning as SymgeoWarning

if TYPE_CHECKING:
    from symgeo import builders as builders
    from symgeo import plot as plot
    from symgeo.compiling.export import export as export
    from symgeo.compiling.lambdify import lambdify as lambdify
    from symgeo.distributions.boosting import ngboost_distribution as ngboost_distribution
    from symgeo.distributions.scipy_stats import scipy_distribution as scipy_distribution
    from symgeo.estimation.batch.fit import fit as fit
    from symgeo.estimation.batch.result import Fit as Fit
    from symgeo.estimation.online.estimator import OnlineEstimator as OnlineEstimator
    from symgeo.estimation.online.partitions import fit_dask as fit_dask
    from symgeo.geometry.frenet_curvatures import Curvatures as Curvatures
    from symgeo.model import Model as Model
    from symgeo.model import curvatures as curvatures
    from symgeo.singular.charts.blow_up import blow_up as blow_up
    from symgeo.singular.charts.chart import Chart as Chart
    from symgeo.singular.charts.standard_form import StandardForm as StandardForm
    from symgeo.singular.charts.standard_form import standard_form as standard_form
    from symgeo.singular.coefficient.learning_coefficient import learning_coefficient as learning_coefficient
    from symgeo.singular.coefficient.result import LearningCoefficient as LearningCoefficient
    from symgeo.singular.coefficient.verifier import verify_certificate as verify_certificate
    from symgeo.singular.monte_carlo.estimate import estimate_learning_coefficient as estimate_learning_coefficient
    from symgeo.singular.selection.criterion import singular_bic as singular_bic
    from symgeo.singular.selection.energy import free_energy as free_energy
    from symgeo.singular.selection.from_data import select_model as select_model

__version__ = "0.3.0"

_SUBMODULES = ("builders", "plot")
_HOME_OF = {
    "Chart": "singular.charts.chart",
    "Curvatures": "geometry.frenet_curvatures",
    "Fit": "estimation.batch.result",
    "LearningCoefficient": "singular.coefficient.result",
    "Model": "model",
    "OnlineEstimator": "estimation.online.estimator",
    "StandardForm": "singular.charts.standard_form",
    "blow_up": "singular.charts.blow_up",
    "curvatures": "model",
    "estimate_learning_coefficient": "singular.monte_carlo.estimate",
    "export": "compiling.export",
    "fit": "estimation.batch.fit",
    "fit_dask": "estimation.online.partitions",
    "free_energy": "singular.selection.energy",
    "lambdify": "compiling.lambdify",
    "learning_coefficient": "singular.coefficient.learning_coefficient",
    "ngboost_distribution": "distributions.boosting",
    "scipy_distribution": "distributions.scipy_stats",
    "select_model": "singular.selection.from_data",
    "singular_bic": "singular.selection.criterion",
    "standard_form": "singular.charts.standard_form",
    "verify_certificate": "singular.coefficient.verifier",
}
__all__ = ["SymgeoError", "SymgeoWarning", *_HOME_OF]


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return importlib.import_module(f"symgeo.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'symgeo' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"symgeo.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES, "__version__"])
