"""Cut typed mathematics into tokens."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from symgeo.errors import SymgeoError

MAX_CHARACTERS = 500_000
MAX_NESTING = 100

_GREEK = "\u0391-\u03a9\u03b1-\u03c9µϐϑϕϖϰϱϵ"
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁿⁱˣᵏᵃᵇᵖᵗ"
_FRACTIONS = "½⅓⅔¼¾⅛"
_WORD = rf"[^\W{_GREEK}{_SUPERSCRIPTS}{_FRACTIONS}]"
# A Greek letter is a name by itself, so that λx and 2πσ are products.
_NAME = rf"(?:[{_GREEK}][0-9₀-₉]*|(?!\d){_WORD}+)(?:(?:_|(?<=_))(?:{_WORD}|[{_GREEK}])+)?'*"
_PATTERN = rf"""
    (?P<space>[\s\u200b\ufeff]+)
  | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)
  | (?:np|numpy|math|sp|sym|sympy|mp|mpmath|jnp|torch|(?:scipy\.)?special)\.(?P<library>[A-Za-z][A-Za-z0-9_]*)
  | (?P<superscript>[{_SUPERSCRIPTS}]+)
  | (?P<fraction>[{_FRACTIONS}])
  | (?P<name>{_NAME}|∞)
  | (?P<sign>\*\*|<=|>=|==|!=|[-+*/^()\[\]{{}},|!<>=&~√−–·⋅×∗÷≤≥≠])
"""
_SPELLINGS = {
    "**": "^", "−": "-", "–": "-", "·": "*", "⋅": "*", "×": "*", "∗": "*", "÷": "/",
    "≤": "<=", "≥": ">=", "≠": "!=", "=": "==", "and": "&",
}  # fmt: skip
CLOSING = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    kind: str  # "number", "name", "library" (a name after np. and the like), "sign" or "end"
    text: str
    position: int


class Unreadable(SymgeoError):
    """A fault in the input, or an excess of size, with its place in the text where that is known."""

    def __init__(self, problem: str, position: int | None = None) -> None:
        super().__init__(problem)
        self.position = position


def name_key(name: str) -> str:
    """Return one spelling for names that look the same, such as the micro sign and Greek mu."""
    stem, index = split_entry(name)
    stem = "".join(c if "₀" <= c <= "₉" else unicodedata.normalize("NFKC", c) for c in stem)
    return entry_name(stem, index) if index else stem


def entry_name(array: str, index: Iterable[int]) -> str:
    return f"{array}[{', '.join(map(str, index))}]"


def split_entry(name: str) -> tuple[str, tuple[int, ...]]:
    """Return the name of the array and the index, which is empty for a scalar. As a key, it sorts a[2] before a[10]."""
    match = re.fullmatch(r"(.+)\[([0-9]{1,9}(?:, ?[0-9]{1,9})*)\]", name)
    return (match[1], tuple(map(int, match[2].split(",")))) if match else (name, ())


def is_plain_name(name: str) -> bool:
    return re.fullmatch(_NAME, name) is not None


def tokenise(text: str, declared: Iterable[str] = ()) -> list[Token]:
    """Return the tokens of ``text``. A declared name is one token, however it is spelt."""
    if len(text) > MAX_CHARACTERS:
        raise Unreadable(f"it has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it")
    stems = {split_entry(name)[0] for name in declared}
    unusual = sorted((name for name in stems if name and not is_plain_name(name)), key=len, reverse=True)
    first = "(?P<declared>" + "|".join(map(re.escape, unusual)) + ")|" if unusual else ""
    pattern = re.compile(first + _PATTERN, re.VERBOSE)
    tokens: list[Token] = []
    position = 0
    while position < len(text):
        match = pattern.match(text, position)
        if match is None or match.lastgroup is None:
            raise Unreadable(_stray_character(text[position]), position)
        tokens.extend(_tokens_for(match.lastgroup, match[match.lastgroup], position))
        position = match.end()
    _check_brackets(tokens)
    return [*tokens, Token("end", "", len(text))]


def _tokens_for(kind: str, text: str, position: int) -> list[Token]:
    if kind == "space":
        return []
    if kind in ("superscript", "fraction"):
        plain = unicodedata.normalize("NFKC", text).replace("\u2044", "/")
        spelt_out = f"^({plain})" if kind == "superscript" else f"({plain})"
        try:
            return [token._replace(position=position) for token in tokenise(spelt_out)[:-1]]
        except Unreadable as fault:
            raise Unreadable(str(fault), position) from None
    if kind == "sign" or (kind == "name" and text in ("and", "or")):
        return [Token("sign", _SPELLINGS.get(text, text), position)]
    return [Token("name" if kind == "declared" else kind, text, position)]


def _stray_character(character: str) -> str:
    if character == "\\":
        return "LaTeX is not read. Type it as plain text, such as exp(-x^2/2)/sqrt(2*pi)"
    return f"the character {character!r} has no meaning here. Remove it"


def _check_brackets(tokens: list[Token]) -> None:
    opened: list[Token] = []
    for token in tokens:
        if token.kind != "sign":
            continue
        if token.text in CLOSING:
            opened.append(token)
            if len(opened) > MAX_NESTING:
                raise Unreadable(f"brackets nest more than {MAX_NESTING} deep. Flatten it", token.position)
        elif token.text in CLOSING.values() and (not opened or CLOSING[opened.pop().text] != token.text):
            raise Unreadable(f"the bracket {token.text!r} matches no opening one. Balance the brackets", token.position)
    if opened:
        last = opened[-1]
        raise Unreadable(f"the bracket {last.text!r} is never closed. Add {CLOSING[last.text]!r}", last.position)
