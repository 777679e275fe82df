"""Show results as terminal text, LaTeX and JSON. A user's names always stay text."""

import json
import math
import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy as sp
from sympy.printing.latex import LatexPrinter

_ESCAPES = {
    **{character: "\\" + character for character in "{}_#%&$"},
    "\\": r"\backslash ",
    "^": r"\wedge ",
    "~": r"\sim ",
    "<": r"\lt ",
    ">": r"\gt ",
}
_GREEK_NAMES = dict(
    zip(
        "αβγδεϵζηθϑικλμµνξπρστυφϕχψωΓΔΘΛΞΠΣΦΨΩ",
        re.findall(
            r"\w+",
            "alpha beta gamma delta varepsilon epsilon zeta eta theta vartheta iota kappa lambda mu mu nu xi pi rho "
            "sigma tau upsilon varphi phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega",
        ),
        strict=True,
    )
)
_LATEX_IN = r"\in"
_TO_ASCII = str.maketrans({**_GREEK_NAMES, **{chr(0x2080 + digit): str(digit) for digit in range(10)}})


class Row(NamedTuple):
    """One line of a result. ``key`` labels it in text and JSON; ``latex`` is our own LaTeX for that label."""

    key: str
    value: Any
    latex: str | None = None


class Displayed:
    """Base of result classes: a title and rows give the terminal, Jupyter and JSON forms."""

    def _title(self) -> str:
        raise NotImplementedError

    def _rows(self) -> Sequence[Row]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {as_latex(self)}$"


@dataclass(frozen=True, repr=False)
class Report(Displayed):
    """A display for output that has no result class of its own."""

    title: str
    rows: Sequence[Row]

    def _title(self) -> str:
        return self.title

    def _rows(self) -> Sequence[Row]:
        return self.rows


def as_text(shown: Displayed) -> str:
    rows = shown._rows()
    width = max((len(row.key) for row in rows), default=0)
    lines = [shown._title()]
    for row in rows:
        first, *rest = _text(row.value).split("\n")
        lines.append(f"  {row.key:<{width}}  {first}")
        lines.extend(" " * (width + 4) + line for line in rest)
    return "\n".join("".join(c if c.isprintable() else " " for c in line).rstrip() for line in lines)


def as_latex(shown: Displayed) -> str:
    """Return a formula for math mode."""
    table = _aligned(f"{row.latex or latex_text(row.key)} && {latex(row.value)}" for row in shown._rows())
    return _aligned([latex_text(shown._title()), f"\\quad {table}"])


def _aligned(lines: Iterable[str]) -> str:
    """Unlike an array, this environment sets fractions at full size and makes room for them."""
    return "\\begin{aligned}\n" + " \\\\\n".join(f"& {line}" for line in lines) + "\n\\end{aligned}"


def as_json(shown: Displayed) -> str:
    return json.dumps(_plain(shown), indent=2, allow_nan=False)


def describe_point(point: Mapping[Any, Any]) -> str:
    """Return ``a = 1, b = 2``, for a message."""
    return ", ".join(f"{symbol} = {value}" for symbol, value in point.items())


def latex(value: Any) -> str:
    """Return math-mode LaTeX for an expression, a number, text, or a collection of them."""
    if isinstance(value, Displayed):
        return as_latex(value)
    if isinstance(value, str | bool) or value is None:
        return latex_text(str(value))
    if isinstance(value, float):
        return sp.latex(sp.Float(f"{value:.6g}", 6)) if math.isfinite(value) else sp.latex(sp.Float(value))
    if isinstance(value, Mapping):
        keys = (sp.Symbol(key) if isinstance(key, str) else key for key in value)
        pairs = zip(keys, value.values(), strict=True)
        return r",\quad ".join(f"{latex(k)} {_relation(v, '=', _LATEX_IN)} {latex(v)}" for k, v in pairs)
    if _is_sequence(value):
        if any(isinstance(item, Displayed) for item in value):
            return _aligned(map(latex, value))
        return r"\left(" + r",\ ".join(map(latex, value)) + r"\right)"
    return _SafePrinter().doprint(value)


def latex_text(text: str) -> str:
    """Return math-mode LaTeX that shows ``text`` literally.

    Special characters go between the text runs, because MathJax does not read escapes inside them.
    """
    printable = "".join(c if c.isprintable() else " " for c in text)
    pieces = re.split("([" + re.escape("".join([*_ESCAPES, *_GREEK_NAMES])) + "])", printable)
    return "".join(_latex_piece(piece) for piece in pieces if piece) or "{}"


def _latex_piece(piece: str) -> str:
    if piece in _ESCAPES:
        return "{" + _ESCAPES[piece].strip() + "}"
    return f"{{\\{_GREEK_NAMES[piece]}}}" if piece in _GREEK_NAMES else f"\\text{{{piece}}}"


class _SafePrinter(LatexPrinter):
    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        name = symbol.name.translate(_TO_ASCII)
        if re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name):
            return super()._print_Symbol(sp.Symbol(name), style)
        return "{" + latex_text(symbol.name) + "}"

    _print_Dummy = _print_Symbol


def _relation(value: Any, equals: str, member: str) -> str:
    return member if isinstance(value, sp.Set) else equals


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _text(value: Any) -> str:
    if isinstance(value, sp.MatrixBase):
        cells = [[str(entry) for entry in row] for row in value.tolist()]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join("[" + ", ".join(map(str.rjust, row, widths)) + "]" for row in cells)
    if isinstance(value, sp.Interval):
        return f"{'(' if value.left_open else '['}{value.start}, {value.end}{')' if value.right_open else ']'}"
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_relation(item, '=', 'in')} {_text(item)}" for key, item in value.items())
    if _is_sequence(value):
        items = [_text(item) for item in value]
        return "\n".join(items) if any("\n" in item for item in items) else "(" + ", ".join(items) + ")"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _plain(value: Any) -> Any:
    """Return JSON data. Exact values become text that the parser reads back."""
    if isinstance(value, Displayed):
        return {row.key.replace(" ", "_"): _plain(row.value) for row in value._rows()}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if _is_sequence(value):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or (isinstance(value, numbers.Integral) and not isinstance(value, sp.Basic)):
        return value
    return _text(value)
