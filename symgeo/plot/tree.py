"""A picture of the proof of a learning coefficient."""

import numbers
import textwrap
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from symgeo.errors import SymgeoError
from symgeo.plot.canvas import Axes, axes_for, require
from symgeo.singular.coefficient.result import LearningCoefficient

_LABEL_WIDTH = 24
_COLOURS = {"attains": "#ffd9b3", "larger": "#dbe9f6", "open": "#eeeeee"}


@dataclass
class _Box:
    step: Any
    depth: int
    children: list["_Box"] = field(default_factory=list)
    row: float = 0.0


def resolution_tree(result: LearningCoefficient, *, max_steps: int = 30, ax: Axes | None = None) -> Axes:
    """Draw the first ``max_steps`` steps of a proof, from left to right, each with the value that it proves.

    Orange steps attain their parent's value, blue ones do not, and grey ones have bounds only.

    Parameters
    ----------
    result : LearningCoefficient
    max_steps : int, optional
        The number of steps to draw, from 1 to 500.
    ax : Axes, optional
        Where to draw.

    Examples
    --------
    >>> import symgeo
    >>> ax = resolution_tree(symgeo.learning_coefficient("(x^2 - y^3)^2"))
    """
    if not isinstance(max_steps, numbers.Integral) or not 1 <= max_steps <= 500:
        raise SymgeoError("max_steps must be a whole number from 1 to 500.")
    boxes = _boxes(require(result, LearningCoefficient, "result").proof_tree(), max_steps)
    rows = _place(boxes[0], 0)
    columns = boxes[-1].depth + 1

    ax = axes_for(ax, figsize=(max(4, 1.9 * columns), max(2, 0.75 * rows)))
    attaining = {id(boxes[0])}
    for box in boxes:
        for child in box.children:
            middle = box.depth + 0.5
            xs, ys = [box.depth, middle, middle, child.depth], [box.row, box.row, child.row, child.row]
            ax.plot(xs, ys, color="grey", linewidth=1)
            if id(box) in attaining and (len(box.children) == 1 or child.step.bounds == box.step.bounds):
                attaining.add(id(child))
        lower, upper = box.step.bounds
        colour = _COLOURS["open" if lower != upper else "attains" if id(box) in attaining else "larger"]
        frame = {"boxstyle": "round", "facecolor": colour, "edgecolor": "grey"}
        ax.text(box.depth, box.row, _caption(box), ha="center", va="center", size=8, bbox=frame, parse_math=False)
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    ax.set_axis_off()
    return ax


def _boxes(root: Any, limit: int) -> list[_Box]:
    """Unfold the proof breadth first."""
    boxes = [_Box(root, 0)]
    waiting = deque(boxes)
    while waiting:
        box = waiting.popleft()
        box.children = [_Box(step, box.depth + 1) for step in box.step.children[: limit - len(boxes)]]
        boxes += box.children
        waiting += box.children
    return boxes


def _place(box: _Box, first_row: int) -> int:
    """Give each leaf a row of its own, centre each parent on its children, and return the next free row."""
    if not box.children:
        box.row = first_row
        return first_row + 1
    for child in box.children:
        first_row = _place(child, first_row)
    box.row = (box.children[0].row + box.children[-1].row) / 2
    return first_row


def _caption(box: _Box) -> str:
    lower, upper = box.step.bounds
    value = f"λ = {lower}" if lower == upper else f"{lower} ≤ λ ≤ {upper}"
    if box.step.multiplicity:
        value += f", m = {box.step.multiplicity}"
    if hidden := len(box.step.children) - len(box.children):
        value += f"  (+{hidden})"
    return "\n".join([*textwrap.wrap(box.step.label, _LABEL_WIDTH, max_lines=2, placeholder=" …"), value])
