"""`verify_certificate`: load a certificate, bring an old one up to date, and hand it to the trusted core."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import sympy as sp

from symgeo.algebra.mpmath_precision import keeping_precision
from symgeo.algebra.sizes import MAX_FIELD_DEGREE, MAX_VARIABLES
from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import Deadline, OutOfTime, call_with_limit, read_timeout, suppress_refusal
from symgeo.singular.coefficient.certificate import FORMAT, VERSION
from symgeo.singular.coefficient.piecewise import result_of_phases
from symgeo.singular.coefficient.proof.node import CONSTANT
from symgeo.singular.coefficient.proof.phases import cells_of, stated_range
from symgeo.singular.coefficient.proof.posing import UPPER
from symgeo.singular.coefficient.proof.statement import parse, read_statement
from symgeo.singular.coefficient.proof.theorems import InvalidStep, require
from symgeo.singular.coefficient.record import ProofRecord
from symgeo.singular.coefficient.replay import BadCertificate, WrongRoots, read_bounds, replay
from symgeo.singular.coefficient.result import LearningCoefficient, result_of
from symgeo.singular.coefficient.witnesses.forms import constants_of, formulas_of

MAX_CERTIFICATE_BYTES = 500_000_000
_OPERATOR = re.compile(r"[-^(]")
_CALL_OR_ROOT = re.compile(r"\w\s*\(|(\*\*|\^)(?!\d)")


@keeping_precision()
def verify_certificate(
    certificate: str | bytes | Mapping[str, object] | Path, *, timeout: float | None = 600
) -> LearningCoefficient:
    """Check a certificate step by step, and return the result that it proves.

    Every node is computed afresh from the stated problem, and every hypothesis of every step is checked again.
    Read the certificate's ``problem`` field, or the first lines of the result's ``explain()``, to see that it is
    about the K that you mean.

    Parameters
    ----------
    certificate : str, bytes, dict or pathlib.Path
        What `LearningCoefficient.certificate` returned, as text or parsed, or the path of a file that holds it.
    timeout : float or None, optional
        Seconds for the check.

    Raises
    ------
    SymgeoError
        If the certificate is damaged or a step is wrong. The message names the step.

    Examples
    --------
    >>> import symgeo
    >>> text = symgeo.learning_coefficient("(x^2 - y^3)^2").certificate()
    >>> tuple(verify_certificate(text))
    (5/12, 1)
    """
    seconds = read_timeout(timeout)
    data = _parsed(certificate)
    try:
        return call_with_limit(seconds, _checked, data, Deadline(seconds))
    except OutOfTime:
        raise SymgeoError("The time ran out before the certificate was checked. Allow a longer timeout.") from None
    except InvalidStep as fault:
        raise BadCertificate(str(fault)) from None
    except (ArithmeticError, AttributeError, RecursionError, ValueError, TypeError, LookupError) as fault:
        raise BadCertificate(f"it cannot be replayed ({type(fault).__name__})") from fault


def _parsed(certificate: Any) -> Any:
    try:
        if isinstance(certificate, os.PathLike):
            with Path(certificate).open("rb") as file:
                certificate = file.read(MAX_CERTIFICATE_BYTES + 1)
        if isinstance(certificate, Mapping):
            certificate = json.dumps(dict(certificate))
        if not isinstance(certificate, str | bytes):
            raise BadCertificate(f"it is of type {type(certificate).__name__}. Give JSON text or a pathlib.Path")
        if len(certificate) > MAX_CERTIFICATE_BYTES:
            raise BadCertificate(f"it is longer than {MAX_CERTIFICATE_BYTES:,} bytes")
        return parse(certificate)
    except InvalidStep:
        raise BadCertificate("a field appears twice") from None
    except OSError as fault:
        raise SymgeoError(f"Cannot read the certificate: {fault}.") from None
    except (ValueError, TypeError, RecursionError):
        raise BadCertificate("it is not JSON. To name a file, pass a pathlib.Path") from None


def _checked(data: Any, deadline: Deadline) -> LearningCoefficient:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise BadCertificate("it was not written by LearningCoefficient.certificate()")
    if data.get("version") not in (1, VERSION):
        raise BadCertificate(f"this symgeo reads version 1 and version {VERSION}; a newer release may read it")
    _limit_sizes(data["problem"])
    _refuse_misleading_names(data["problem"])
    if "cases" in data:
        require(set(data) == {"format", "version", "problem", "cases"}, "the certificate has the usual fields")
        require(
            all(case["problem"] | {"exponents": {}} == data["problem"] for case in data["cases"]), "it has one problem"
        )
        records = [replay(case, deadline) for case in data["cases"]]
        cells = cells_of(data["problem"], records, deadline)
        symbols = [sp.Symbol(symbol.name) for symbol in records[0].statement.exponents]
        return result_of_phases(symbols, stated_range(records[0].statement), cells, records)
    record = replay(data, deadline) if data["version"] == VERSION else _replay_version_1(_upgraded(data), deadline)
    return result_of(record, "The certificate proves bounds only.")


def _replay_version_1(data: Mapping[str, Any], deadline: Deadline) -> ProofRecord:
    try:
        return replay(data, deadline)
    except WrongRoots:
        if (record := _proved_anew(data, deadline)) is None:
            raise
        return record


def _limit_sizes(problem: Mapping[str, Any]) -> None:
    """The reader of users' text refuses formulas such as factorial(10**9), which would keep the core busy for ever."""
    require(0 < len(problem["variables"]) <= MAX_VARIABLES, f"there are from 1 to {MAX_VARIABLES} variables")
    require(
        all(len(root) <= MAX_FIELD_DEGREE + 2 for root in problem["algebraic"].values()), "the degrees are moderate"
    )
    names = [*problem["variables"], *problem["unknowns"], *problem["constants"]]
    for key in ("K", "at", "prior", "positive", "nonnegative", "tail"):
        texts = problem.get(key, [])
        for text in texts if isinstance(texts, list) else [texts]:
            if _CALL_OR_ROOT.search(text):
                from symgeo.reading.expressions import read_expression

                read_expression(text, names, what="a formula of the certificate")


def _refuse_misleading_names(problem: Mapping[str, Any]) -> None:
    """A constant named ``sin(y)`` or ``y^2`` would make a person see another K than the one that is checked."""
    names = {*problem["variables"], *problem["unknowns"], *problem["constants"]}
    for name in filter(_OPERATOR.search, names):
        from symgeo.reading.expressions import read_expression

        held = {name}
        with suppress_refusal():
            held = {symbol.name for symbol in read_expression(name, sorted(names - {name})).free_symbols}
        require(not held <= names - {name}, "no name looks like a formula")


def _upgraded(data: dict[str, Any]) -> dict[str, Any]:
    """Version 1 did not tell ``>`` from ``>=``. Its constraints are read in the form that claims more."""
    problem = data["problem"]
    if "nonnegative" in problem or "exponents" in problem:
        raise BadCertificate("its problem has a field that version 1 does not")
    return data | {
        "problem": problem | {"positive": [], "nonnegative": problem["positive"], "exponents": {}},
        "roots": [root | {"role": UPPER} if root["role"] == "K with its tail" else root for root in data["roots"]],
    }


def _proved_anew(data: Mapping[str, Any], deadline: Deadline) -> ProofRecord | None:
    """Return a checked proof of the claim of a version 1 certificate, if it has denominators or constants.

    Version 1 posed those in a way that was not always sound, so its steps may be about other nodes than today's.
    """
    statement = read_statement(data["problem"])
    parts = list(sp.preorder_traversal(formulas_of(statement)))[1:]
    has_denominator = any(part.is_Pow and part.exp.is_negative for part in parts)
    has_irrational = any(part.is_number and not part.is_Rational for part in parts) or any(
        variable[0] == CONSTANT for step in data["steps"] for variable in step["node"]["variables"]
    )
    if not (has_denominator or has_irrational or constants_of(statement)):
        return None
    # Only this case needs the search.
    from symgeo.singular.coefficient.learning_coefficient import prove

    claimed, is_exact = read_bounds(data["claim"]), data["claim"]["exact"]
    found = prove(statement, deadline, enough=None if is_exact else claimed)
    record = replay(parse(found.certificate()) | {"problem": data["problem"]}, deadline)
    outcome = record.conclusion()
    if not outcome.bounds.imply(claimed) or (is_exact and not outcome.exact):
        lower, upper = found.bounds
        raise BadCertificate(
            f"version 1 posed this problem unsoundly, and a new proof, which gives {lower} <= lambda <= {upper}, "
            "does not bear out its claim. Run learning_coefficient again"
        )
    return record
