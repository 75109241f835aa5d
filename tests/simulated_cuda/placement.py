"""Where tensors are: torch's Python functions, given and giving `cuda` while the memory stays on the CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tests.simulated_cuda.card import HOST, Card, CudaError, card_of, device_of, place, tensors_in, unwatched
from tests.simulated_cuda.kernels import DeviceArray

PROPERTIES = {
    Tensor.device.__get__: lambda device: device,
    Tensor.is_cuda.__get__: lambda device: True,
    Tensor.is_cpu.__get__: lambda device: False,
}
MOVES = {Tensor.to, Tensor.cpu, Tensor.cuda}
FROM_DATA = {torch.tensor, torch.as_tensor, torch.asarray}
HOST_ONLY = {Tensor.numpy, Tensor.__array__, Tensor.pin_memory}


class Placement(TorchFunctionMode):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        source = card_of(tensors_in((*args, *kwargs.values())))
        if function in MOVES:
            return self._move(function, *args, **kwargs)
        if function is Tensor.pin_memory and source == HOST:
            return args[0].clone()
        if source != HOST:
            if function in PROPERTIES:
                return PROPERTIES[function](source)
            if function in HOST_ONLY:
                raise TypeError(f"can't call {function.__name__} on a {source} tensor; use Tensor.cpu() first")
            if function is Tensor.tolist:
                self.card.wait("tolist")
            if function is Tensor.__deepcopy__:
                with unwatched():
                    return place(function(*args, **kwargs), source)
        return self._call(function, source, args, kwargs)

    def _call(self, function, source, args, kwargs):
        target = source if kwargs.get("device") is None else self.card.resolve(kwargs["device"])
        if (generator := kwargs.get("generator")) and generator.device.type != target.type:
            raise CudaError(f"expected a {target.type} generator, but found a {generator.device.type} one")
        if target.type == "cuda" and kwargs.get("device") is not None:
            kwargs = kwargs | {"device": HOST}
        if function in FROM_DATA and isinstance(args[0], DeviceArray):
            return place(torch.from_numpy(args[0].memory), args[0].device)
        if function in FROM_DATA and target.type != "meta":
            return self._copy_to(function(*args, **kwargs), target)
        if function is Tensor.new_tensor:
            return self._copy_to(place(function(*args, **kwargs), HOST), target)
        if source == HOST and target.type != "cuda":
            return function(*args, **kwargs)

        before, self.card.call_device = self.card.call_device, target
        try:
            result = function(*args, **kwargs)
        finally:
            self.card.call_device = before
        return place(result, target) if "device" in kwargs and isinstance(result, Tensor) else result

    def _move(self, function: Any, tensor: Tensor, *args: Any, copy: bool = False, **kwargs: Any) -> Tensor:
        if function is not Tensor.to:
            return self._copy_to(tensor, self.card.resolve(args[0] if args else function.__name__))
        device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], Tensor):
            device = device_of(args[0])
        if device is None or device.type == "meta":
            return tensor.to(*args, copy=copy, **kwargs)
        return self._copy_to(tensor.to(dtype or tensor.dtype, copy=copy), self.card.resolve(device), non_blocking)

    def _copy_to(self, tensor: Tensor, device: torch.device, non_blocking: bool = False) -> Tensor:
        if device == device_of(tensor):
            return tensor
        self.card.transfer(non_blocking)
        return place(tensor.clone(), device)
