"""Compiled functions for PyTorch. They work under ``backward`` and the transforms of ``torch.func``."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from symgeo.compiling.targets.differentiable import Differentiable
from symgeo.errors import import_extra

torch = namespace = import_extra("torch", "torch")


def as_arrays(args: Sequence[Any]) -> list[Any]:
    """Give all the arguments the type and the device of the tensors among them."""
    tensors = [arg for arg in args if torch.is_tensor(arg)]
    if any(tensor.is_complex() for tensor in tensors):
        raise TypeError("one is complex")
    dtypes = [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
    dtype = reduce(torch.promote_types, dtypes) if dtypes else torch.float64
    device = max(tensors, key=torch.Tensor.dim).device if tensors else None
    return [a.to(device, dtype) if torch.is_tensor(a) else torch.tensor(a, dtype=dtype, device=device) for a in args]


def evaluator(function: Differentiable) -> Callable[..., Any]:
    return partial(_WithDerivatives.apply, function)


class _WithDerivatives(torch.autograd.Function):  # type: ignore[name-defined]
    generate_vmap_rule = True

    @staticmethod
    def forward(function: Differentiable, *args: Any) -> Any:
        dtype, device = (args[0].dtype, args[0].device) if args else (torch.float64, torch.device("cpu"))
        working = dtype if device.type == "mps" else torch.float64  # Apple's graphics processors have no doubles
        like = torch.zeros((), dtype=working, device=device)
        return function.values(torch, [arg.to(working) for arg in args], like).to(dtype)

    @staticmethod
    def setup_context(context: Any, inputs: Sequence[Any], _output: Any) -> None:
        context.function = inputs[0]
        context.save_for_backward(*inputs[1:])
        context.save_for_forward(*inputs[1:])
        context.set_materialize_grads(False)

    @staticmethod
    def backward(context: Any, cotangent: Any) -> tuple[Any, ...]:
        return None, *(
            (cotangent * _slopes(context, position)).sum(0).sum_to_size(arg.shape)
            if cotangent is not None and context.needs_input_grad[position + 1]
            else None
            for position, arg in enumerate(context.saved_tensors)
        )

    @staticmethod
    def jvp(context: Any, _function: None, *tangents: Any) -> Any:
        return sum(_slopes(context, j) * tangent for j, tangent in enumerate(tangents) if tangent is not None)


def _slopes(context: Any, position: int) -> Any:
    return _WithDerivatives.apply(context.function.derivative(position), *context.saved_tensors)
