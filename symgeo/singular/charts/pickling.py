"""Pickle results without letting SymPy rewrite their absolute values, powers and inequalities on loading."""

from typing import Any, NamedTuple

import sympy as sp

_KEPT_AS_WRITTEN = (sp.Abs, sp.And, sp.Rel)


class _Written(NamedTuple):
    head: type
    args: tuple[Any, ...]


class PicklesAsWritten:
    """Base of frozen dataclasses that hold unevaluated expressions, and must be equal to their own copies."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: _taken_apart(value) for name, value in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: _put_together(value) for name, value in state.items()})


def _taken_apart(value: Any) -> Any:
    is_plain_power = isinstance(value, sp.Pow) and value.base.is_Integer and value.exp.is_Integer
    if (
        is_plain_power
        or isinstance(value, _KEPT_AS_WRITTEN)
        or (isinstance(value, sp.Mul | sp.Pow) and value.has(sp.Abs))
    ):
        return _Written(type(value), tuple(map(_taken_apart, value.args)))
    return value


def _put_together(value: Any) -> Any:
    return value.head(*map(_put_together, value.args), evaluate=False) if isinstance(value, _Written) else value
