"""The code that a GPU replays, held to a CUDA graph's rules on CPU tensors."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.envs.sb3_env import GameVecEnv
from sparring.train import DQN, PPO, train

RUNS = {
    "clone and ppo": "pacman-finetune record.episodes=30 ppo.n_envs=32 ppo.fear_fraction=1",
    "recurrent vtrace": "pacman-alphastar record.episodes=10 network.lstm=4 vtrace.n_envs=32",
    "dqn": "pacman-dqn dqn.prioritised_alpha=0.5 dqn.learning_starts=0 dqn.target_update_interval=999",
}


class Graph(TorchDispatchMode):
    """Records operations and replays them on the same memory, with none of the Python around them."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape, torch.Tag.nondeterministic_seeded}
        assert not waits & set(operation.tags), f"{operation} can't be recorded"
        result = operation(*args, **kwargs or {})
        if not operation.is_view and operation.namespace == "aten":
            self.operations.append((operation, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        for operation, args, kwargs, result in self.operations:
            for old, new in zip(tree_leaves(result), tree_leaves(operation(*args, **kwargs)), strict=True):
                if new is not old:
                    old.copy_(new)


def graphed_on_cpu(function, enabled):
    if function.__name__ == "_play":  # on a CPU, the games are not torch's operations
        return function
    graphs = {}

    def call(*tensors):
        shapes = tuple(tensor.shape for tensor in tensors)
        if shapes not in graphs:
            graph, inputs = graphs[shapes] = Graph(), [tensor.clone() for tensor in tensors]
            with graph:
                function(*inputs)
        else:
            graph, inputs = graphs[shapes]
            for place, tensor in zip(inputs, tensors, strict=True):
                place.copy_(tensor)
            graph.replay()

    return call


@pytest.mark.parametrize("words", RUNS.values(), ids=RUNS)
def test_replayed_updates_wait_for_nothing_and_learn_the_same(words, tmp_path, monkeypatch):
    quick = (*words.split(), "steps=8000", "evaluation.times=1", "evaluation.episodes=2", "device=cpu")
    plain = train(*quick, out=tmp_path / "plain")
    for module in ("ppo", "vtrace", "dqn", "cloning"):
        monkeypatch.setattr(f"sparring.train.{module}.graphed", graphed_on_cpu)
    replayed = train(*quick, out=tmp_path / "replayed")
    assert Checkpoint.load(replayed.last).digest() == Checkpoint.load(plain.last).digest()


@pytest.mark.parametrize("observation", ["features", "image"])
@pytest.mark.parametrize(("kind", "options"), [(PPO, {}), (DQN, {"learning_starts": 0, "batch_size": 32})])
def test_bfloat16_layers_train_float32_weights(kind, options, observation):
    model = kind("MlpPolicy", GameVecEnv("pacman", 8, observation), device="cpu", **options)
    before, exact = model.optimiser.flat.clone(), model.network(model.arena.observations)[1]
    model.network.hidden_dtype = torch.bfloat16
    rounded = model.network(model.arena.observations)[1]
    assert torch.allclose(rounded, exact, atol=0.03) and not torch.equal(rounded, exact)
    after = model.learn(256).optimiser.flat
    assert after.dtype == torch.float32 and after.isfinite().all() and not torch.equal(after, before)
