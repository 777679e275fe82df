"""What a learning coefficient is for: the free energy, and the choice among models."""

from symgeo.singular.selection.criterion import singular_bic
from symgeo.singular.selection.energy import free_energy
from symgeo.singular.selection.from_data import select_model

__all__ = ["free_energy", "select_model", "singular_bic"]
