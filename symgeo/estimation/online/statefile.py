"""The saved form of an estimator: strict, versioned JSON with a checksum. docs/estimation.md describes it."""

import contextlib
import dataclasses
import hashlib
import json
import math
import os
import tempfile
from typing import Any, NamedTuple

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.log_likelihood import ModelLikelihood
from symgeo.estimation.online import fields, states
from symgeo.estimation.online.rows import Rows
from symgeo.estimation.online.runs import CENSORING, Run, Runner, likelihood_for, read_settings
from symgeo.families.records import from_record, to_record
from symgeo.model import Model, family_of, model_of
from symgeo.runtime.deadline import OutOfTime

FORMAT = "symgeo.OnlineEstimator"
VERSION = 2
_KEYS = {"unused_score": "spill"}  # fields that the format names otherwise
_LARGEST_FILE = 1 << 30


class Snapshot(NamedTuple):
    model: Model
    runner: Runner
    run: Run
    metadata: dict[str, Any]


def write(path: Any, snapshot: Snapshot) -> None:
    name = _file_name(path)
    document = {**to_document(snapshot), "model": to_record(family_of(snapshot.model))}
    try:
        if not isinstance(snapshot.metadata, dict):
            raise TypeError("it is not a dict")
        document["metadata"] = json.loads(json.dumps(snapshot.metadata, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise SymgeoError(f"The metadata cannot be saved: {error}. Keep only JSON data in it.") from error
    # The state may have millions of numbers, so the file and its checksum share one conversion to text.
    texts = {key: _canonical(value) for key, value in document.items()}
    text = _object({**texts, "metadata": json.dumps(document["metadata"]), "sha256": f'"{_digest(texts)}"'}) + "\n"
    if len(text) > _LARGEST_FILE:
        raise SymgeoError("The state is too large to load again. Save it after the start, or use a smaller warmup.")
    try:
        _replace(os.path.realpath(name), text)
    except (OSError, ValueError) as error:
        raise SymgeoError(f"Cannot save to {name}: {_cause(error)}. Choose a file in a writable folder.") from error


def _replace(target: str, text: str) -> None:
    if os.path.exists(target) and not os.path.isfile(target):
        raise ValueError("it is not a regular file")
    # A state holds observations, and mkstemp makes a file that only its owner can read.
    descriptor, temporary = tempfile.mkstemp(".tmp", ".symgeo-", os.path.dirname(target))
    try:
        with open(descriptor, "w", encoding="ascii") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary)


def read(path: Any) -> Snapshot:
    name = _file_name(path)
    try:
        with open(name, "rb") as file:
            too_large = os.fstat(file.fileno()).st_size > _LARGEST_FILE
            content = b"" if too_large else file.read(_LARGEST_FILE)
    except (OSError, ValueError) as error:
        raise SymgeoError(f"Cannot read {name}: {_cause(error)}. Give the path that was passed to save.") from error
    try:
        document = _verified(content)
        return from_document(document, model_of(from_record(document.get("model"))))
    except OutOfTime:
        raise
    except SymgeoError as error:
        raise SymgeoError(f"Cannot load {name}. {error}") from error


def _verified(content: bytes) -> dict[str, Any]:
    try:
        document = json.loads(content)
        claimed = document.pop("sha256", None) if isinstance(document, dict) else None
        actual = checksum(document) if isinstance(document, dict) else None
    except (ValueError, RecursionError) as error:
        raise fields.damage("it is not valid JSON") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise SymgeoError("It is not a saved estimator. Give a file that OnlineEstimator.save wrote.")
    version = fields.whole(document, "version")
    if not 1 <= version <= VERSION:
        raise SymgeoError(f"It has format version {version}, and this symgeo reads up to {VERSION}. Upgrade symgeo.")
    if claimed != actual:
        raise fields.damage("its content does not match its checksum")
    return document


def checksum(document: dict[str, Any]) -> str:
    """Hash the content and not its layout, so that reformatting the file does no harm."""
    return _digest({key: _canonical(value) for key, value in document.items()})


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)


def _digest(texts: dict[str, str]) -> str:
    return hashlib.sha256(_object(dict(sorted(texts.items()))).encode("ascii")).hexdigest()


def _object(texts: dict[str, str]) -> str:
    """Return the JSON object whose values have these texts."""
    return "{" + ",".join(f"{json.dumps(key)}:{text}" for key, text in texts.items()) + "}"


def to_document(snapshot: Snapshot) -> dict[str, Any]:
    """Return everything but the model as JSON data."""
    run = snapshot.run
    return {
        "format": FORMAT,
        "version": VERSION,
        "settings": _plain(snapshot.runner.settings),
        "centred": _centred(snapshot.runner.likelihood),
        "skipped": run.skipped,
        "state": {"phase": states.PHASE_OF[type(run.state)], **_plain(run.state)},
        "path": _plain(run.records),
        "metadata": dict(snapshot.metadata) if isinstance(snapshot.metadata, dict) else snapshot.metadata,
    }


def from_document(document: dict[str, Any], model: Model) -> Snapshot:
    likelihood = likelihood_for(family_of(model))
    if document.get("centred", "") != _centred(likelihood):
        raise fields.damage("'centred' does not suit the model")
    options = fields.table(document, "settings")
    initial = fields.table(options, "initial")
    settings = read_settings(
        likelihood,
        options.get("method"),
        {name: fields.number(initial, name) for name in initial},
        options.get("warmup"),
        options.get("on_invalid"),
        options.get("record"),
    )
    censoring = options.get("censoring", [])
    fields.require(isinstance(censoring, list) and censoring == [c for c in CENSORING if c in censoring], "censoring")
    runner = Runner(likelihood, settings._replace(censoring=tuple(censoring)))
    is_first_version = document.get("version") == 1
    with np.errstate(all="ignore"):
        state = (states.read_version_1 if is_first_version else states.read_state)(
            fields.table(document, "state"), runner
        )
    run = Run(state, fields.whole(document, "skipped"), states.read_records(document, runner, state.n))
    if is_first_version:
        run = runner.advance(run, Rows(states.observations(document, "pending", runner.fitting)))
    return Snapshot(model, runner, run, fields.table(document, "metadata"))


def _centred(likelihood: ModelLikelihood) -> str | None:
    return likelihood.centring.symbol.name if likelihood.centring else None


def _plain(value: Any) -> Any:
    """JSON has no infinity and no NaN, so they are written as text."""
    if isinstance(value, np.ndarray):
        return value.tolist() if np.isfinite(value).all() else _plain(value.tolist())
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.repr]
        return {_KEYS.get(name, name): _plain(getattr(value, name)) for name in names}
    if hasattr(value, "_asdict"):
        return {key: _plain(item) for key, item in value._asdict().items()}
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _file_name(path: Any) -> str:
    if not isinstance(path, str | os.PathLike):
        raise SymgeoError(f"The path must be text or a pathlib.Path, not {type(path).__name__}.")
    return os.fsdecode(path)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
