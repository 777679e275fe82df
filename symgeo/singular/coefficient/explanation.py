"""A proof as an indented account for a person, and as a tree for a program."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import sympy as sp

from symgeo.display import latex, latex_text
from symgeo.singular.coefficient.proof.node import FUNCTION, ROOT
from symgeo.singular.coefficient.proof.posing import SIGN_ROLES, K
from symgeo.singular.coefficient.record import NodeText, ProofRecord
from symgeo.singular.coefficient.stating import place_of
from symgeo.singular.coefficient.wording import Line, Wording, as_number, describe_bounds, listed

_LEGEND = (
    "|f, g| means |f| + |g|, and ~ holds up to bounded positive factors. A new coordinate keeps the name of the old."
)
_STEMS = {FUNCTION: "r", ROOT: "alpha"}
_MAX_OPERATIONS = 400
_LATEX_SIGNS = {
    " > ": ">",
    " >= ": r"\ge ",
    " -> ": r"\mapsto ",
    "K ~ ": r"K \asymp ",
    " * ": r"\cdot ",
    " = ": "=",
    "|": "|",
}


@dataclass(frozen=True, eq=False)
class ProofStep:
    """A step of a proof, with the bounds that it gives and the multiplicity if they are exact."""

    label: str
    bounds: tuple[sp.Expr, sp.Expr]
    multiplicity: int | None
    children: tuple["ProofStep", ...] = field(repr=False)


class Explanation(str):
    """Text that shows its lines, not its escapes, at a prompt."""

    def __repr__(self) -> str:
        return str(self)


class LatexExplanation(Explanation):
    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self}$"


def proof_tree(record: ProofRecord) -> ProofStep:
    steps: dict[int, ProofStep] = {}
    for index, entry in reversed(list(enumerate(record.entries))):
        lower, upper = entry.bounds
        multiplicity = lower.multiplicity if entry.bounds.exact and lower.is_finite else None
        children = tuple(steps[child] for child, _ in entry.children)
        steps[index] = ProofStep(
            entry.step.rule, (as_number(lower.value), as_number(upper.value)), multiplicity, children
        )
    roots = [steps[root.entry] for root in record.roots if root.role not in SIGN_ROLES]
    if len(roots) == 1:
        return roots[0]
    lower, upper = bounds = record.conclusion().bounds
    multiplicity = lower.multiplicity if bounds.exact else None
    return ProofStep("cases", (as_number(lower.value), as_number(upper.value)), multiplicity, tuple(roots))


def explain(records: Sequence[ProofRecord], heading: list[Line], as_latex: bool, max_steps: int) -> Explanation:
    """Explain proofs in turn, after some lines of `heading`, until `max_steps` steps are shown."""
    lines = [(0, line) for line in heading]
    for position, record in enumerate(records):
        if position and max_steps <= 0:
            lines.append((0, [f"... and {len(records) - position} more proofs; raise max_steps to see them."]))
            break
        lines += [*((0, line) for line in _preamble(record)), *_steps(record, max_steps)]
        max_steps -= len(record.entries)
    if not as_latex:
        texts = ("  " * depth + "".join(map(str, line)) for depth, line in lines)
        return Explanation("\n".join("".join(c if c.isprintable() else " " for c in text) for text in texts))
    rows = (r"\quad " * depth + "".join(map(_latex_piece, line)) for depth, line in lines)
    return LatexExplanation("\\begin{array}{l}\n" + " \\\\\n".join(f"{{}}{row}" for row in rows) + "\n\\end{array}")


def _latex_piece(piece: str | sp.Basic) -> str:
    if not isinstance(piece, str):
        return f"{{{latex(piece)}}}"
    if piece.startswith("|^"):
        return f"|^{{{piece[2:].strip('()')}}}"
    return _LATEX_SIGNS.get(piece) or latex_text(piece)


def _short(expression: sp.Expr) -> str | sp.Expr:
    nodes = sum(1 for _ in sp.preorder_traversal(expression))
    return expression if nodes <= _MAX_OPERATIONS else f"(an expression of {nodes} parts)"


def _preamble(record: ProofRecord) -> Iterator[Line]:
    statement = record.statement
    lead = "K is the sum of the squares of " if isinstance(statement.function, tuple) else "K = "
    yield [lead, *listed(map(_short, statement.summands))]
    yield ["in ", *listed(statement.variables), f", at {place_of(statement)}"]
    if statement.prior != 1:
        yield ["with the prior ", _short(statement.prior)]
    if statement.exponents:
        yield ["where ", *listed([symbol, " = ", v] for symbol, v in statement.exponents.items())]
    if sides := [*((side, " > ") for side in statement.positive), *((side, " >= ") for side in statement.nonnegative)]:
        yield ["on the region ", *listed([_short(side), relation, "0"] for side, relation in sides)]
    if statement.tail:
        yield ["plus at most the squares of ", *listed(map(_short, statement.tail))]
    outcome = record.conclusion()
    yield ["Result: ", *describe_bounds(outcome.bounds), ", if nothing is negative." if outcome.doubts else "."]
    wording = Wording(record.entries[0], [symbol.name for symbol in statement.variables])
    if record.expansion.inner:
        pairs = zip(record.expansion.inner, statement.variables, strict=True)
        yield ["About the point, take ", *listed([*wording.formula(text), " as the new ", s] for text, s in pairs), "."]
    if record.expansion.images:
        pairs = zip(record.expansion.images, statement.variables, strict=True)
        yield ["About the point, substitute ", *listed([s, " -> ", *wording.formula(text)] for text, s in pairs), "."]
    if (count := sum(root.role == K for root in record.roots)) > 1:
        yield [f"The kinks of K cut the region into {count} pieces, and the worst one decides."]
    if record.squares:
        yield ["A polynomial in the problem is written as a sum of squares, and the identity is checked."]
    yield [_LEGEND]


def _named(node: NodeText, inherited: Sequence[str]) -> list[str]:
    """Give a fresh name to each variable that has none."""
    names = list(inherited)
    for i, variable in enumerate(node.variables):
        if not names[i]:
            stem = _STEMS.get(variable[0], "u")
            names[i] = next(name for k in count(1) if (name := f"{stem}{k}") not in names)
    return names


def _steps(record: ProofRecord, max_steps: int) -> Iterator[tuple[int, Line]]:
    numbers: dict[int, int] = {}
    stack: list[tuple[int, Line, int, Sequence[str]]] = [
        (0, [] if root.role == K else [root.role], root.entry, root.names) for root in reversed(record.roots)
    ]
    while stack:
        depth, heading, index, inherited = stack.pop()
        entry = record.entries[index]
        title: Line = [*heading, ": " if heading else "", *describe_bounds(entry.bounds)]
        if index in numbers:
            yield depth, [*title, f", as in [{numbers[index]}] after renaming"]
            continue
        if len(numbers) >= max_steps:
            yield 0, [f"... and {len(record.entries) - len(numbers)} more steps; raise max_steps to see them."]
            return
        numbers[index] = len(numbers) + 1
        names = _named(entry.node, inherited)
        wording = Wording(entry, names)
        yield depth, [f"[{numbers[index]}] ", *title]
        if entry.node.variables:
            yield from ((depth + 2, line) for line in (*wording.state(), wording.action()))
        for case, (child, origin) in reversed(list(zip(wording.cases(), entry.children, strict=True))):
            stack.append((depth + bool(case), case, child, [names[i] if i < len(names) else "" for i in origin]))
