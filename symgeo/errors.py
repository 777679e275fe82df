"""The error and the warning that symgeo raises."""

import importlib
from types import ModuleType


class SymgeoError(Exception):
    """A refusal. The message says what failed, on which input, and what to try.

    Examples
    --------
    >>> import symgeo
    >>> symgeo.Model("exp(-x)", support=(0, 1))
    Traceback (most recent call last):
    symgeo.errors.SymgeoError: ...normalise=True...
    """


class SymgeoWarning(UserWarning):
    """A result that needs a second look, such as bounds in place of a value.

    Examples
    --------
    >>> import symgeo, warnings
    >>> coin = symgeo.Model(["1 - p", "p"])
    >>> with warnings.catch_warnings(action="error", category=SymgeoWarning):
    ...     symgeo.fit(coin, [1, 1, 1])  # the estimate is at the end of the domain
    Traceback (most recent call last):
    symgeo.errors.SymgeoWarning: ...
    """


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SymgeoError(
            f"This needs {module.partition('.')[0]}, which is not installed. "
            f'In a clone of symgeo, run: pip install ".[{extra}]"'
        ) from error
