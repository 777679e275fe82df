"""``symgeo curvatures``: the speed, curvature and torsion of a one-parameter density."""

import argparse

from symgeo.cli.options import add_density_arguments, assignments, emit, read_model

SUMMARY = "derive the metric, curvature and torsion of a density with one parameter"
add_arguments = add_density_arguments


def run(args: argparse.Namespace) -> None:
    emit(read_model(args).curvatures(assignments(args.at)), args)
