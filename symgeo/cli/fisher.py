"""``symgeo fisher``: the Fisher matrix of a density."""

import argparse

from symgeo.cli.options import add_density_arguments, assignments, emit, read_model

SUMMARY = "derive the Fisher information matrix of a density"
add_arguments = add_density_arguments


def run(args: argparse.Namespace) -> None:
    import sympy as sp

    from symgeo.display import Report, Row
    from symgeo.model import family_of

    model, at = read_model(args), assignments(args.at)
    matrix = model.fisher(at)
    family = family_of(model)
    rows = [
        Row("fisher", matrix, "g"),
        Row("params", model.params),
        *([Row("covariates", model.covariates)] if model.covariates else []),
        Row("support", family.user_supports()),
        Row("domain", model.domain),
        *([Row("constraints", model.constraints)] if model.constraints else []),
        *([Row("at", family.read_point(at, partial=True))] if at else []),
        Row("closed_form", not matrix.has(sp.Integral, sp.Sum, sp.Float)),
    ]
    emit(Report("Fisher information", rows), args)
