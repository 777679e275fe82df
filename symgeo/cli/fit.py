"""`symgeo fit`: the maximum-likelihood estimate from a file, in constant memory."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

from symgeo.cli.options import add_model_options, assignments, emit, model_options
from symgeo.errors import SymgeoError

if TYPE_CHECKING:
    from symgeo.datafiles.batches import FileBatch, Request
    from symgeo.datafiles.reader import DataFile
    from symgeo.model import Model

SUMMARY = "fit a density to a data file of any size, in any order"

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_ROW_OPTIONS = ("event", "upper", "entry", "weights")  # in the order in which the reader gives their columns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("density", metavar="DENSITY", help='such as "s/(pi*(s^2 + (x - mu)^2))"')
    parser.add_argument(
        "file", metavar="FILE", help="CSV, TSV, plain columns, .npy, .xlsx or Parquet; - for standard input"
    )
    add_model_options(parser)
    parser.add_argument("--covariates", metavar="NAMES", help="the inputs of a regression, such as t,z")
    data = parser.add_argument_group("the file")
    data.add_argument(
        "--column",
        metavar="NAME",
        action="append",
        help="a name, or a number from 1; once for each variable, then optionally for each covariate "
        "(default: the variable's name, or the only numbers)",
    )
    data.add_argument("--delimiter", metavar="CHARACTER", help="such as ';', tab or space (default: detected)")
    data.add_argument("--decimal", choices=(".", ","), metavar="MARK", help=". or , (default: detected)")
    data.add_argument("--skip-lines", metavar="N", type=int, help="ignore the first N lines")
    data.add_argument("--skip-invalid", action="store_true", help="skip and count unreadable or impossible rows")
    data.add_argument("--no-totals", action="store_true", default=None, help="every row is an observation")
    data.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook, or the file in a zip archive")
    rows = parser.add_argument_group("columns that say more of each row")
    counts = rows.add_mutually_exclusive_group()
    counts.add_argument("--weights", metavar="COLUMN", help="how many times the row counts")
    counts.add_argument("--no-weights", action="store_true", help="each row counts once, whatever the other columns")
    rows.add_argument("--event", metavar="COLUMN", help="1 if observed; 0 if known only to exceed its value")
    rows.add_argument("--upper", metavar="COLUMN", help="the observation lies between its value and this")
    rows.add_argument("--entry", metavar="COLUMN", help="it would not be in the data had it been below this")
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
    model = Model(args.density, **model_options(args), covariates=args.covariates)
    request = _request(args, model)
    fit = _FileFit(model, args)
    # A summary that ignores the order of the rows exists for one column only. Others may need a second reading.
    with open_data(args.file, request, keep=len(request.variables + request.further) > 1) as data:
        fit.read(data)
        if data.can_be_reread and fit.estimator.n:
            fit.reread(data)
    for note in data.notes:
        print(f"symgeo: note: {note}", file=sys.stderr)
    if not fit.estimator.n:
        raise SymgeoError("The file has no valid rows of data. Check the column and the support of the density.")
    emit(fit.estimator.summary(args.level, kind="sandwich" if args.sandwich else "model"), args)


def _request(args: argparse.Namespace, model: "Model") -> "Request":
    from symgeo.datafiles.batches import Request

    variables, covariates = _names(model)
    columns = tuple(args.column or ())
    if len(columns) == 1 < len(variables + covariates) and (len(variables) > 1 or "," in columns[0]):
        columns = tuple(columns[0].split(","))
    columns = tuple(column.strip() for column in columns)
    if len(columns) not in (0, len(variables), len(variables + covariates)):
        raise SymgeoError(f"Give --column once for each variable, in the order {', '.join(variables + covariates)}.")
    censoring = tuple(getattr(args, option) for option in _ROW_OPTIONS[:-1] if getattr(args, option))
    delimiter = _DELIMITER_NAMES.get(args.delimiter, args.delimiter)
    if delimiter is not None and not (len(delimiter) == 1 and delimiter in "\t ,;|:~^&/!@$%*=_\x1f"):
        raise SymgeoError(
            f"Cannot split at {delimiter!r}. Give --delimiter one character such as ';', or tab or space."
        )
    if (args.skip_lines or 0) < 0:
        raise SymgeoError("--skip-lines is negative. Give the number of lines to ignore.")
    return Request(
        variables,
        columns[: len(variables)],
        delimiter,
        args.decimal,
        args.skip_lines,
        args.skip_invalid,
        further=(columns[len(variables) :] or covariates) + censoring,
        weights=args.weights or None,
        is_unweighted=args.no_weights,
        has_totals=not args.no_totals,
        sheet=args.sheet,
        has_bounds=bool(args.upper or args.entry),
    )


def _names(model: "Model") -> tuple[tuple[str, ...], tuple[str, ...]]:
    from symgeo.model import family_of

    family = family_of(model)
    return tuple(symbol.name for symbol in family.variables), tuple(symbol.name for symbol in family.covariates)


class _FileFit:
    """An estimator, and how far it has got in the file."""

    def __init__(self, model: "Model", args: argparse.Namespace) -> None:
        from symgeo.cli import checkpoint
        from symgeo.datafiles.batches import Position
        from symgeo.estimation.online.estimator import OnlineEstimator

        self._args, self._position = args, Position()
        # No symbol has a name such as --weights, so these cannot be taken for a variable.
        self._options = {option: f"--{option}" for option in _ROW_OPTIONS if getattr(args, option)}
        self._names = [*sum(_names(model), ()), *self._options.values()]
        if args.checkpoint and os.path.exists(args.checkpoint):
            self.estimator, self._position = checkpoint.resume(model, args)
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
        from symgeo.runtime.deadline import Deadline
        from symgeo.runtime.progress import progress_bar

        due, latest = Deadline(0), self._position  # the first save comes at once, to find a bad path early
        before = self._rows_taken()
        try:
            bar = progress_bar(self._args.progress, total=data.size, unit="B", unit_scale=True)
            with bar, closing(data.batches(self._position)) as batches:
                for batch in batches:
                    before = self._rows_taken()
                    latest = batch.end
                    self._take(data, batch)
                    self._position = latest
                    bar.update(data.bytes_read - bar.n)
                    if due.expired:
                        self._save()
                        due = Deadline(self._args.checkpoint_every)
        finally:
            # An update happens whole or not at all, and Ctrl-C may fall just after one.
            if self._rows_taken() > before:
                self._position = latest
            self._save()

    def reread(self, data: "DataFile") -> None:
        """Go through the file again, if the order of its rows has kept one pass from the maximum."""

        def blocks() -> Iterator[dict[str, Any]]:
            with data.reopened() as again, closing(again.batches()) as batches:
                for batch in batches:
                    first = batch.end.rows - len(batch.values)
                    if first < self._position.rows:  # the file may have grown in the meantime
                        yield self._columns(batch.values[: self._position.rows - first])

        self.estimator.reread(blocks, **self._options)
        self._save()

    def _rows_taken(self) -> int:
        return self.estimator.n + self.estimator.skipped

    def _columns(self, values: Any) -> dict[str, Any]:
        return dict(zip(self._names, values.T, strict=True))

    def _take(self, data: "DataFile", batch: "FileBatch") -> None:
        from symgeo.estimation.likelihood.observations import InvalidObservation

        try:
            self.estimator.update_many(self._columns(batch.values), **self._options)
        except InvalidObservation as fault:
            advice = (
                "If that is a mistake, correct it or give --skip-invalid. If not, the model must allow it."
                if "outside" in fault.reason
                else "Correct it, or give --skip-invalid to skip and count such rows."
            )
            place = data.place(batch, fault.position)
            raise SymgeoError(f"{place} has {fault.value}, which {fault.reason}. {advice}") from None

    def _save(self) -> None:
        from symgeo.cli import checkpoint

        if self._args.checkpoint and self._position.rows:
            checkpoint.save(self.estimator, self._position, self._args)
