"""The rules for each of torch's operations on the card, including those of a backward pass."""

from typing import Any

import torch
from torch import Tag, Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from tests.simulated_cuda.card import HOST, Card, CudaError, card_of, device_of, place, tensors_in

aten = torch.ops.aten
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
READS_VALUES = {Tag.data_dependent_output, Tag.dynamic_output_shape}


class Operations(TorchDispatchMode):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, card = kwargs or {}, self.card
        with torch._C.DisableTorchFunction():
            given = tensors_in((*args, *kwargs.values()))
            device = card_of(given) if given else card.call_device
            # Under inference mode, `reshape` and `to` arrive whole, and call themselves views even when they copy.
            is_view = operation.is_view and not torch.is_inference_mode_enabled()
            if device == HOST or is_view or operation.namespace == "profiler":
                return operation(*args, **kwargs)

            named = dict(zip((argument.name for argument in operation._schema.arguments), args, strict=False)) | kwargs
            written = _written(operation, named)
            self._check_devices(operation, named, given, written, device)
            if _reads_values(operation, named):
                card.wait(str(operation))
            if _draws(operation, named):
                card.refuse_in_capture(f"the random draw {operation}")

            card.operations += 1
            if card.capture:
                result = card.capture.add_operation(operation, args, kwargs, written)
            else:
                result = operation(*args, **kwargs)
            if not written:
                for tensor in tensors_in([result]):
                    place(tensor, device)
            return result

    def _check_devices(
        self, operation: Any, named: dict[str, Any], given: list[Tensor], written: list[Tensor], device: torch.device
    ) -> None:
        for tensor in given:
            other = device_of(tensor)
            if other == device:
                continue
            if operation is aten.copy_.default:
                self.card.transfer(named.get("non_blocking", False))
            elif operation.overloadpacket in INDEXING and _is_among(tensor, named["indices"]):
                self.card.transfer()
            elif other != HOST or tensor.dim() or _is_among(tensor, written):  # a host's scalar is read as a number
                raise CudaError(f"{operation} expected all tensors on the same device, but found {device} and {other}")


def _is_among(tensor: Tensor, others: list[Any]) -> bool:
    return any(tensor is other for other in others)


def _written(operation: Any, named: dict[str, Any]) -> list[Tensor]:
    if not operation._schema.is_mutable:
        return []
    return tensors_in(named.get(argument.name) for argument in operation._schema.arguments if argument.is_write)


def _reads_values(operation: Any, named: dict[str, Any]) -> bool:
    """Whether the host needs numbers from the card, as the result or to know its size."""
    if operation.overloadpacket in INDEXING:
        return any(index.dtype == torch.bool for index in tensors_in(named["indices"]))
    return operation is aten.is_nonzero.default or not READS_VALUES.isdisjoint(operation.tags)


def _draws(operation: Any, named: dict[str, Any]) -> bool:
    if Tag.nondeterministic_seeded not in operation.tags:
        return False
    return "attention" not in operation.name() or named.get("dropout_p", 0) > 0
