"""Compiled functions for JAX. They work under ``jit``, ``vmap`` and derivatives of any order."""

from collections.abc import Callable, Sequence
from typing import Any

from symgeo.compiling.flattening import Values
from symgeo.compiling.targets.differentiable import Differentiable
from symgeo.errors import import_extra

jax = import_extra("jax", "jax")
namespace = jax.numpy

# JAX traces its incomplete gamma functions when it compiles them, and fails on doubles unless the user has those on.
_TRACED_LATE = frozenset({"log_gamma_lower", "log_gamma_upper", "lowergamma", "uppergamma"})

jax.tree_util.register_pytree_node(
    Values, lambda values: (tuple(values), tuple(vars(values))), lambda names, items: Values(items, names)
)


def as_arrays(args: Sequence[Any]) -> list[Any]:
    arrays = [namespace.asarray(arg) for arg in args]
    dtype = namespace.result_type(float, *arrays)
    if not namespace.issubdtype(dtype, namespace.floating):
        raise TypeError(f"one is of type {dtype}")
    return [array.astype(dtype) for array in arrays]


def evaluator(function: Differentiable) -> Callable[..., Any]:
    return jax.jit(_with_derivatives(function))


def _with_derivatives(function: Differentiable) -> Any:
    may_widen = _TRACED_LATE.isdisjoint(step.op for step in function.program.steps)

    @jax.custom_jvp
    def values(*args: Any) -> Any:
        dtype = namespace.result_type(float, *args)
        with jax.enable_x64(may_widen or jax.config.jax_enable_x64):
            like = namespace.zeros((), float)
            return function.values(namespace, [arg.astype(like.dtype) for arg in args], like).astype(dtype)

    def push_forward(args: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        result = values(*args)
        changes = (
            _with_derivatives(function.derivative(position))(*args) * tangent
            for position, tangent in enumerate(tangents)
            if not isinstance(tangent, jax.custom_derivatives.SymbolicZero)
        )
        return result, sum(changes, namespace.zeros_like(result))

    values.defjvp(push_forward, symbolic_zeros=True)
    return values
