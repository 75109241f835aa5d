"""The shape of a network."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from torch import nn

from sparring.configs.options import Options
from sparring.models.layers import ReLU

Width = Annotated[int, Field(ge=1, le=16_384)]


class NetworkOptions(Options):
    observation: tuple[str, ...] = ()
    """What the network sees: one of the game's observations, or a list. By default, the game's first."""
    channels: tuple[Width, ...] = Field((16, 32), max_length=16)
    """The 3x3 convolutions over an image. Each after the first halves its sides, while they are 5 or more."""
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
    lstm: int = Field(0, ge=0, le=16_384)
    """The size of an LSTM after them, which gives the network a memory. 0 for none."""
    activation: Literal["relu", "tanh"] = "relu"
    """What follows each layer."""
    standardise: bool | None = None
    """Running statistics bring each input to about 1. By default on, except for the built-in games, which need none."""

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.entity_width % self.entity_heads:
            raise ValueError("entity_width must be a multiple of entity_heads")
        if self.cell_policy and not (self.keep_size and self.channels):
            raise ValueError("cell_policy needs keep_size=true and some channels")
        return self

    def nonlinearity(self) -> nn.Module:
        return ReLU(inplace=True) if self.activation == "relu" else nn.Tanh()
