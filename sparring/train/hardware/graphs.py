"""Replays a function as a CUDA graph, so that a card doesn't wait for Python."""

import gc
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

WARM_UP_CALLS = 2


def graphed(function: Callable[..., Any], enabled: bool) -> Callable[..., Any]:
    """The function, recorded once for each shape of its tensor arguments and value of its others.

    It must not wait for the device or draw random numbers, and whatever else it reads must be changed only in
    place. What it returns is overwritten by the next call.
    """
    if not enabled:
        return function
    calls: dict[Any, int] = {}
    recordings: dict[Any, tuple[torch.cuda.CUDAGraph, list[Any], Any]] = {}
    pool = torch.cuda.graph_pool_handle()
    stream = torch.cuda.Stream()

    def record(arguments: tuple[Any, ...]) -> tuple[torch.cuda.CUDAGraph, list[Any], Any]:
        graph = torch.cuda.CUDAGraph()
        inputs = [argument.clone() if isinstance(argument, Tensor) else argument for argument in arguments]
        torch.cuda.synchronize()
        collects = gc.isenabled()
        gc.disable()  # freeing a dead object's memory on the card would end the capture
        with torch.cuda.stream(stream):
            graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                output = function(*inputs)
            finally:
                graph.capture_end()
                if collects:
                    gc.enable()
        return graph, inputs, output

    def replay(*arguments: Any) -> Any:
        key = tuple(argument.shape if isinstance(argument, Tensor) else argument for argument in arguments)
        if key not in recordings:
            calls[key] = calls.get(key, 0) + 1
            if calls[key] <= WARM_UP_CALLS:  # libraries set themselves up, which can't be recorded
                return function(*arguments)
            recordings[key] = record(arguments)
        graph, inputs, output = recordings[key]
        for place, argument in zip(inputs, arguments, strict=True):
            if isinstance(argument, Tensor):
                place.copy_(argument)
        graph.replay()
        return output

    return replay
