"""The checkpoint of ``symgeo fit``: a saved estimator, with the options and the position in the file."""

import argparse
from dataclasses import fields
from typing import Any

from symgeo.datafiles.batches import Position
from symgeo.datafiles.totals import RunningSums
from symgeo.errors import SymgeoError
from symgeo.estimation.online.estimator import OnlineEstimator
from symgeo.model import Model

_VERSIONS = (1, 2)  # the second adds the columns and the running sums to the position
_FLAGS = (
    "column delimiter decimal skip_lines skip_invalid no_totals sheet weights event upper entry method initial warmup"
)


def save(estimator: OnlineEstimator, position: Position, args: argparse.Namespace) -> None:
    settings = {flag: getattr(args, flag) for flag in _FLAGS.split()}
    estimator.metadata["fit"] = {"version": _VERSIONS[-1], "settings": settings, "position": position._asdict()}
    estimator.save(args.checkpoint)


def resume(model: Model, args: argparse.Namespace) -> tuple[OnlineEstimator, Position]:
    estimator = OnlineEstimator.load(args.checkpoint)
    state = estimator.metadata.get("fit", {})
    if not _is_checkpoint(state, estimator.n + estimator.skipped):
        raise SymgeoError(f"{args.checkpoint} is not a checkpoint of this version of `symgeo fit`. Give another path.")
    position = Position(**state["position"])
    # A flag that an error advises may be added, if the rows read so far would have been the same with it.
    harmless = {
        "skip_invalid": args.skip_invalid,
        "decimal": position.decimal in (None, args.decimal) and state["settings"].get("decimal") is None,
        "no_totals": args.no_totals and not RunningSums.restored(position.rows, position.sums).found,
    }
    changed = [
        f"--{flag.replace('_', '-')}"
        for flag in _FLAGS.split()
        if state["settings"].get(flag) != getattr(args, flag) and not harmless.get(flag)
    ]
    if changed or estimator.model != model:
        raise SymgeoError(
            f"The checkpoint {args.checkpoint} was made with another {' and '.join(changed) or 'model'}. Repeat the "
            "earlier command, or delete the checkpoint to start again."
        )
    estimator.on_invalid = "skip" if args.skip_invalid else "raise"
    return estimator, position


def _is_checkpoint(state: Any, rows: int) -> bool:
    match state:
        case {
            "version": int(version),
            "settings": dict(settings),
            "position": {
                "rows": int(read),
                "offset": int(offset),
                "checksum": int(),
                "decimal": None | "." | ",",
            } as position,
        }:
            is_in_step = read == rows or (read > rows and bool(settings.get("weights")))  # weight 0 is not counted
            is_known = version in _VERSIONS and position.keys() <= set(Position._fields)
            return is_known and is_in_step and offset >= 0 and _are_sums(position.get("sums"))
    return False


def _are_sums(sums: Any) -> bool:
    if not isinstance(sums, list):
        return sums is None
    return len(sums) == len(fields(RunningSums)) and all(isinstance(item, int | float) for item in sums)
