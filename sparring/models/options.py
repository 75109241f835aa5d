"""The shape of a network."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from sparring.configs.options import NULLS, Options

Width = Annotated[int, Field(ge=1, le=16_384)]

# For screens (Mnih et al., 2015). Their bytes need no statistics.
NATURE_CNN = {
    "channels": (32, 64, 64),
    "kernels": (8, 4, 3),
    "strides": (4, 2, 1),
    "hidden": (512,),
    "standardise": False,
}


class NetworkOptions(Options):
    observation: tuple[str, ...] = ()
    """What the network sees: one of the game's observations, or a list. By default, the game's first."""
    module: str | None = None
    """Your own torch module, as FILE.py:CLASS,key=value. It takes the place of the convolutions and the transformer,
    and of `hidden` unless that is set."""
    own_space: bool = False
    """Build the module with a choice's own space, as SB3 does, and not with the Box of its one-hot vector."""
    channels: tuple[Width, ...] = Field((16, 32), max_length=16)
    """The 3x3 convolutions over an image. Each after the first halves its sides, while they are 5 or more."""
    kernels: tuple[Width, ...] = ()
    """The side of each convolution, if not 3. It then has no padding."""
    strides: tuple[Width, ...] = ()
    """With kernels, the stride of each."""
    residual_blocks: int = Field(0, ge=0, le=64)
    """Blocks of two more convolutions after each of those, which make it a ResNet."""
    keep_size: bool = False
    """Every convolution keeps the image's size instead, as suits a board."""
    cell_policy: bool = False
    """With keep_size, each cell gives the logits of its own moves. The actions must list the cells row by row, once or
    several times over; any others, such as a pass, follow."""
    entity_width: Width = 32
    """Of the transformer over a list of entities."""
    entity_layers: int = Field(1, ge=0, le=64)
    """Its layers of attention."""
    entity_heads: Width = 2
    """Their heads."""
    hidden: tuple[Width, ...] = Field((64, 64), max_length=16)
    """The fully connected layers, shared by the policy and the value."""
    value_hidden: tuple[Width, ...] | None = Field(None, max_length=16)
    """Layers of the value's own, in place of those."""
    lstm: int = Field(0, ge=0, le=16_384)
    """The size of an LSTM after them, which gives the network a memory. 0 for none."""
    activation: Literal["relu", "tanh"] = "relu"
    """What follows each layer."""
    action_units: Literal["range", "own"] = "range"
    """For continuous actions: the policy counts in halves of each range from its centre, and keeps within reach of the
    bounds. With own it counts in the environment's units and ignores the bounds, as Stable-Baselines3 does."""
    log_std: float = Field(0.0, ge=-10, le=10)
    """The log of its first deviation, in those units."""
    standardise: bool | None = None
    """Running statistics bring each input to about 1. By default on, except for built-in games, a module, and
    observations of only 0 and 1."""

    @model_validator(mode="before")
    @classmethod
    def _give_way_to_module(cls, values: Any) -> Any:
        has_module = isinstance(values, dict) and str(values.get("module")).lower() not in NULLS
        return {"hidden": (), "standardise": False} | values if has_module else values

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.entity_width % self.entity_heads:
            raise ValueError("entity_width must be a multiple of entity_heads")
        if (self.kernels or self.strides) and not len(self.kernels) == len(self.strides) == len(self.channels):
            raise ValueError("kernels and strides need a number for each of channels")
        if self.cell_policy and (self.module or self.kernels or self.value_hidden is not None):
            raise ValueError("cell_policy takes none of module, kernels and value_hidden")
        if self.cell_policy and not (self.keep_size and self.channels):
            raise ValueError("cell_policy needs keep_size=true and some channels")
        return self
