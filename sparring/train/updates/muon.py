"""Muon (Jordan et al., 2024). torch's own always works in bfloat16, which is very slow on processors that lack it."""

from math import sqrt
from typing import NamedTuple

import torch
from torch import Tensor

from sparring.models.device import matrix_products
from sparring.models.network import Network
from sparring.train.team import Team

WEIGHT_DECAY = 0.02
NEWTON_SCHULZ_STEPS = 5
A, B, C = 3.4445, -4.775, 2.0315  # a step multiplies X by A + B G + C G G, where G is its Gram matrix X X^T
LARGE_SIDE = 128  # of a nearly square matrix, from which a CPU gains by bfloat16


def _is_oblong(matrix: Tensor) -> bool:
    return max(matrix.shape) >= 2 * min(matrix.shape)


def orthogonalised(matrix: Tensor, cpu_bf16: bool = False) -> Tensor:
    """The matrix with its singular values brought near 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T, cpu_bf16).T
    matrix = matrix / (matrix.norm() + 1e-7)
    if _is_oblong(matrix) and not matrix.is_cuda:
        with matrix_products():
            return _combined_steps(matrix @ matrix.T) @ matrix
    with matrix_products(cpu_bf16 and len(matrix) >= LARGE_SIDE):
        for _ in range(NEWTON_SCHULZ_STEPS):
            matrix = _addmm(matrix, _polynomial(matrix @ matrix.T), matrix, A)
    return matrix


def _addmm(base: Tensor, left: Tensor, right: Tensor, beta: float, alpha: float = 1.0) -> Tensor:
    if torch.backends.mkldnn.enabled:  # in bfloat16 on Arm, torch's own takes 40 times as long
        return (left @ right).mul_(alpha).add_(base, alpha=beta)
    return torch.addmm(base, left, right, beta=beta, alpha=alpha)


def _polynomial(gram: Tensor) -> Tensor:
    return _addmm(gram, gram, gram, B, C)


def _combined_steps(gram: Tensor) -> Tensor:
    """What all the steps together multiply by. It needs only the small Gram matrix, but that in float32."""
    polynomial = _polynomial(gram)
    product = polynomial.add(torch.eye(len(gram)), alpha=A)
    for _ in range(NEWTON_SCHULZ_STEPS - 1):
        half_done = _addmm(gram, polynomial, gram, A)
        gram = _addmm(half_done, half_done, polynomial, A)
        polynomial = _polynomial(gram)
        product = _addmm(product, polynomial, product, A)
    return product


class Matrix(NamedTuple):
    """A layer's views of the flat tensors."""

    weights: Tensor
    gradient: Tensor
    momentum: Tensor
    direction: Tensor


class Muon:
    """Moves each hidden weight matrix along its orthogonalised momentum, as far as Adam would at the same rate.

    Processes on one machine share the matrices out.
    """

    def __init__(self, network: Network, weights: Tensor, gradient: Tensor, beta: float, team: Team) -> None:
        self.network = network
        self.beta = beta
        self.weight_decay = WEIGHT_DECAY
        self.team = team
        self.momentum = torch.zeros_like(weights)
        self.directions = torch.zeros_like(weights)
        self.matrices = []
        flats = (weights, gradient, self.momentum, self.directions)
        start = 0
        for name, parameter in network.named_parameters():
            end = start + parameter.numel()
            if parameter.dim() > 1 and "head" not in name:
                self.matrices.append(Matrix(*(flat[start:end].view(len(parameter), -1) for flat in flats)))
            start = end
        self.own = _share_of(self.matrices, team)

    def step(self, rate: Tensor) -> None:
        """Takes those matrices' gradients, and leaves zeros for Adam."""
        network = self.network
        sharers = self.team.sharers
        for matrix in self.matrices:
            matrix.momentum.lerp_(matrix.gradient, 1 - self.beta)
        self.directions.zero_()
        for matrix in self.own:
            ahead = matrix.gradient.lerp(matrix.momentum, self.beta).to(network.hidden_dtype)
            matrix.direction.copy_(orthogonalised(ahead, network.cpu_bf16))
        if sharers > 1:
            self.team.average(self.directions).mul_(sharers)
        decay = 1 - rate * self.weight_decay
        for weights, gradient, _, direction in self.matrices:
            weights.mul_(decay).addcmul_(direction, rate, value=-0.2 * sqrt(max(weights.shape)))
            gradient.zero_()


def _share_of(matrices: list[Matrix], team: Team) -> list[Matrix]:
    """Each matrix, the dearest first, goes to the process that has least to do so far."""

    def cost(matrix: Matrix) -> int:
        return matrix.weights.numel() * min(matrix.weights.shape)

    shares: list[list[Matrix]] = [[] for _ in range(team.sharers)]
    for matrix in sorted(matrices, key=cost, reverse=True):
        min(shares, key=lambda share: sum(map(cost, share))).append(matrix)
    return shares[team.rank % team.sharers]
