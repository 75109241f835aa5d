"""What keeps a GPU busy."""

import gc
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.configs.options import Options
from sparring.envs.game import Game
from sparring.envs.playable import Playable
from sparring.models.device import pick_device
from sparring.models.network import sees_images
from sparring.models.options import NetworkOptions

WARM_UP_CALLS = 2


class GPUOptions(Options):
    """Kernels and graphs are opt-in until `make gpu-check` has passed on a real card."""

    kernels: bool = False
    """Play the games on the card too, if the extra `cuda` is installed and their rules compile for it."""
    graphs: bool = False
    """Replay each step and update as a CUDA graph."""
    bf16: bool = True
    """Run the network's hidden layers in bfloat16, on cards that have it."""

    def plays_on_card(self, game: Playable) -> bool:
        is_alone = isinstance(game, Game) and not game.opposition
        return self.kernels and is_alone and find_spec("numba_cuda") is not None

    def device_for(self, name: str, game: Playable, network: NetworkOptions | Checkpoint) -> torch.device:
        """The device that `name` means for training this network on this game."""
        if isinstance(network, Checkpoint):
            views, hidden = network.header.observations, network.header.options.get("hidden", ())
        else:
            views, hidden = game.select(network.observation), network.hidden
        return pick_device(name, self.plays_on_card(game) or sees_images(views) or max(hidden, default=0) >= 256)


def graphed(function: Callable[..., Any], enabled: bool) -> Callable[..., Any]:
    """The function, recorded once for each shape of its tensor arguments and value of its others.

    It must not wait for the device or draw random numbers, and whatever else it reads must be changed only in
    place. What it returns is overwritten by the next call.
    """
    if not enabled:
        return function
    calls: dict[Any, int] = {}
    recordings: dict[Any, tuple[torch.cuda.CUDAGraph, list[Any], Any]] = {}
    pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()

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
