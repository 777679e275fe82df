"""The door to Matplotlib, and the checks that all plots share."""

from collections.abc import Iterable
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

from symgeo.errors import SymgeoError, import_extra
from symgeo.reading.expressions import read_expressions

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any

T = TypeVar("T")


def matplotlib(module: str) -> ModuleType:
    return import_extra(f"matplotlib.{module}", "plot")


def axes_for(ax: Any, **options: Any) -> Any:
    """Return the given axes, or those of a new figure."""
    if ax is None:
        return matplotlib("pyplot").figure(layout="constrained", **options).add_subplot()
    return require(ax, matplotlib("axes").Axes, "ax")


def require(value: Any, kind: type[T], name: str) -> T:
    if not isinstance(value, kind):
        raise SymgeoError(f"{name} is of type {type(value).__name__}. Give an object of type {kind.__name__}.")
    return value


def read_range(ends: Any, name: str) -> tuple[float, float]:
    values = read_expressions(ends, what=name)
    if len(values) != 2 or not all(v.is_number and v.is_real for v in values) or values[0] >= values[1]:
        raise SymgeoError(f"{name} must be two finite numbers, the smaller first, such as (-5, 5).")
    return float(values[0]), float(values[1])


def label_axes(ax: Axes, names: Iterable[object], title: str | None = None) -> None:
    """Label the axes with a user's names, which Matplotlib must not read as mathematics."""
    across, up = map(str, names)
    ax.set_xlabel(across, parse_math=False)
    ax.set_ylabel(up, parse_math=False)
    if title is not None:
        ax.set_title(title, parse_math=False)
