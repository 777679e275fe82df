"""`symgeo fit`: the maximum-likelihood estimate from a file, in one pass."""

import argparse
import os
import sys
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING, Any

from symgeo.cli.options import add_model_options, assignments, emit, model_options
from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import Deadline

if TYPE_CHECKING:
    from symgeo.datafiles.batches import Batch, Position, Request
    from symgeo.datafiles.reader import DataFile
    from symgeo.estimation.online.estimator import OnlineEstimator
    from symgeo.model import Model

SUMMARY = "fit a density to a data file of any size, in one pass"

_CHECKPOINT_VERSION = 1
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
# Numba adds 100 MB and a second or two, which beside the cost of reading only a very long file repays.
_ROWS_BEFORE_NUMBA = 50_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("density", metavar="DENSITY", help='such as "s/(pi*(s^2 + (x - mu)^2))"')
    parser.add_argument(
        "file", metavar="FILE", help="CSV, TSV, plain columns or .npy, gzipped or not; - for standard input"
    )
    add_model_options(parser)
    data = parser.add_argument_group("the file")
    data.add_argument(
        "--column",
        metavar="NAME",
        action="append",
        help="a name, or a number from 1; once for each variable (default: the variable's name, or the only numbers)",
    )
    data.add_argument("--delimiter", metavar="CHARACTER", help="such as ';', tab or space (default: detected)")
    data.add_argument("--decimal", choices=(".", ","), metavar="MARK", help=". or , (default: detected)")
    data.add_argument("--skip-lines", metavar="N", type=int, help="ignore the first N lines")
    data.add_argument("--skip-invalid", action="store_true", help="skip and count unreadable or impossible rows")
    fit = parser.add_argument_group("the fit")
    fit.add_argument("--method", choices=("jet", "ancillary"), default="jet", help="(default: jet)")
    fit.add_argument("--initial", metavar="POINT", action="append", help="a starting value, such as mu=0,s=1")
    fit.add_argument("--warmup", metavar="N", type=int, help="rows to fit as a batch first")
    fit.add_argument("--level", type=float, default=0.95, help="of the confidence intervals (default: 0.95)")
    fit.add_argument("--sandwich", action="store_true", help="standard errors that hold if the model is wrong")
    fit.add_argument("--checkpoint", metavar="PATH", help="save the state here, and resume from it if it exists")
    fit.add_argument("--checkpoint-every", metavar="SECONDS", type=float, default=10, help="(default: 10)")
    fit.add_argument(
        "--progress", action=argparse.BooleanOptionalAction, help="show a progress bar (default: on a terminal)"
    )


def run(args: argparse.Namespace) -> None:
    from symgeo.datafiles.reader import open_data
    from symgeo.model import Model

    if not 0 < args.level < 1:
        raise SymgeoError(f"--level is {args.level:g}. Give a number between 0 and 1, such as 0.95.")
    if not args.checkpoint_every >= 0:
        raise SymgeoError("--checkpoint-every is not a number of seconds. Give one such as 10.")
    model = Model(args.density, **model_options(args))
    request = _request(args, tuple(symbol.name for symbol in model._family.variables))
    fit = _Fit(model, args)
    with open_data(args.file, request) as data:
        fit.read(data)
    for note in data.notes:
        print(f"symgeo: note: {note}", file=sys.stderr)
    if not fit.estimator.n:
        raise SymgeoError("The file has no valid rows of data. Check the column and the support of the density.")
    emit(fit.estimator.summary(args.level, kind="sandwich" if args.sandwich else "model"), args)


def _request(args: argparse.Namespace, variables: tuple[str, ...]) -> "Request":
    from symgeo.datafiles.batches import Request

    columns = tuple(args.column or ())
    if len(columns) == 1 < len(variables):
        columns = tuple(columns[0].split(","))
    if columns and len(columns) != len(variables):
        raise SymgeoError(f"Give --column once for each observed variable, in the order {', '.join(variables)}.")
    delimiter = _DELIMITER_NAMES.get(args.delimiter, args.delimiter)
    if delimiter is not None and not (len(delimiter) == 1 and delimiter in "\t ,;|:~^&/!@$%*=_\x1f"):
        raise SymgeoError(
            f"Cannot split at {delimiter!r}. Give --delimiter one character such as ';', or tab or space."
        )
    if (args.skip_lines or 0) < 0:
        raise SymgeoError("--skip-lines is negative. Give the number of lines to ignore.")
    columns = tuple(column.strip() for column in columns)
    return Request(variables, columns, delimiter, args.decimal, args.skip_lines, args.skip_invalid)


class _Fit:
    """An estimator, and how far it has got in the file."""

    def __init__(self, model: "Model", args: argparse.Namespace) -> None:
        from symgeo.datafiles.batches import Position
        from symgeo.estimation.online.estimator import OnlineEstimator

        self._args, self._position = args, Position()
        flags = ("column", "delimiter", "decimal", "skip_lines", "skip_invalid", "method", "initial", "warmup")
        self._settings = {flag: getattr(args, flag) for flag in flags}
        if args.checkpoint and os.path.exists(args.checkpoint):
            self.estimator = OnlineEstimator.load(args.checkpoint)
            self._position = self._resumed(model)
            print(f"symgeo: note: resuming after {self._position.rows:,} rows", file=sys.stderr)
        else:
            self.estimator = OnlineEstimator(
                model,
                method=args.method,
                initial=assignments(args.initial) or None,
                warmup=args.warmup,
                on_invalid="skip" if args.skip_invalid else "raise",
            )

    def read(self, data: "DataFile") -> None:
        from symgeo.runtime.progress import progress_bar

        due, latest = Deadline(0), self._position  # the first save comes at once, to find a bad path early
        try:
            bar = progress_bar(self._args.progress, total=data.size, unit="B", unit_scale=True)
            with bar, closing(data.batches(self._position)) as batches:
                for batch in batches:
                    latest = batch.end
                    self._take(data, batch)
                    self._position = latest
                    bar.update(data.bytes_read - bar.n)
                    if due.expired:
                        self._save()
                        due = Deadline(self._args.checkpoint_every)
        finally:
            # An update happens whole or not at all, and Ctrl-C may fall just after one.
            if latest.rows == _rows_seen(self.estimator):
                self._position = latest
            self._save()

    def _take(self, data: "DataFile", batch: "Batch") -> None:
        from symgeo.compiling.kernel import without_numba
        from symgeo.estimation.likelihood.observations import InvalidObservation

        try:
            with without_numba() if batch.end.rows < _ROWS_BEFORE_NUMBA else nullcontext():
                self.estimator.update_many(batch.values)
        except InvalidObservation as fault:
            raise SymgeoError(
                f"{data.place(batch, fault.position)} has {fault.value}, which {fault.reason}. "
                "Correct it, or give --skip-invalid to skip and count such rows."
            ) from None

    def _save(self) -> None:
        if self._args.checkpoint and self._position.rows:
            state = {"version": _CHECKPOINT_VERSION, "settings": self._settings, "position": self._position._asdict()}
            self.estimator.metadata["fit"] = state
            self.estimator.save(self._args.checkpoint)

    def _resumed(self, model: "Model") -> "Position":
        from symgeo.datafiles.batches import Position

        path, state = self._args.checkpoint, self.estimator.metadata.get("fit", {})
        if not _is_checkpoint(state, _rows_seen(self.estimator)):
            raise SymgeoError(f"{path} is not a checkpoint of this version of `symgeo fit`. Give another path.")
        changed = [
            f"--{flag.replace('_', '-')}"
            for flag, value in self._settings.items()
            if state["settings"].get(flag) != value
        ]
        if changed or self.estimator.model != model:
            raise SymgeoError(
                f"The checkpoint {path} was made with another {' and '.join(changed) or 'model'}. Repeat the earlier "
                "command, or delete the checkpoint to start again."
            )
        return Position(**state["position"])


def _rows_seen(estimator: "OnlineEstimator") -> int:
    return estimator.n + estimator.skipped


def _is_checkpoint(state: Any, rows: int) -> bool:
    match state:
        case {
            "version": version,
            "settings": dict(),
            "position": {"offset": int(offset), "checksum": int(), "decimal": None | "." | ","} as position,
        }:
            return (
                version == _CHECKPOINT_VERSION
                and len(position) in (4, 6)
                and position.get("rows") == rows
                and offset >= 0
            )
    return False
