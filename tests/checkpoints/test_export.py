import json

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces

import sparring
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.envs.core.dice import Purpose
from sparring.envs.sb3_env import GameVecEnv
from sparring.errors import UserError
from sparring.evaluate import export
from sparring.evaluate.matches.match import Match
from sparring.models.options import NetworkOptions
from sparring.train import DQN, PPO, train

NETWORKS = {
    "mlp": (PPO, {}),
    "dueling cnn": (DQN, {"observation": "image", "channels": "4,4"}),
    "resnet": (PPO, {"observation": "board", "channels": "4", "residual_blocks": 1}),
    "transformer": (PPO, {"observation": "entities", "entity_width": 16}),
    "lstm with styles": (PPO, {"observation": "features,style", "lstm": 16}),
}


@pytest.mark.parametrize(("kind", "network"), NETWORKS.values(), ids=NETWORKS)
def test_onnxruntime_picks_the_checkpoints_actions_on_10000_real_observations(kind, network, tmp_path):
    game = sparring.make_game("pacman", layout="small", max_steps=100)
    options = {"dueling": True, "learning_starts": 0, "batch_size": 32} if kind is DQN else {"batch_size": 256}
    kind(NetworkOptions.parse(network, "test"), GameVecEnv(game, 32), **options).learn(1000).save(tmp_path / "model")
    path = export(tmp_path / "model", tmp_path / "model.onnx")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model.onnx", "model.zip"]
    assert b"site-packages" not in path.read_bytes()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, settings)
    layout = json.loads(session.get_modelmeta().custom_metadata_map["sparring"])
    assert layout["actions"] == list(game.actions)

    agent, guide = sparring.make_agent(tmp_path / "model", game), sparring.make_agent("reflex", game)
    match, seen = Match(game, agent, 0, Purpose.EVALUATE, range(200)), 0
    memory = np.zeros((200, 2 * network.get("lstm", 0)), np.float32)
    while len(rows := match.waiting()):
        turn = match.turn(rows)
        inputs = {spec["name"]: game.observe(spec["name"], turn.positions) for spec in layout["observations"]}
        inputs |= {"mask": turn.masks} | ({"memory": memory[rows]} if memory.size else {})
        actions, logits, _, *recalled = session.run(None, inputs)
        memory[rows] = recalled[0] if recalled else 0
        assert np.array_equal(actions, agent.choose_actions(turn))
        assert list(agent.reasons(0).values()) == pytest.approx(logits[0][turn.masks[0]], abs=1e-4)
        match.step(turn, guide.choose_actions(turn))
        seen += len(rows)
    assert seen >= 10_000


class Namesake(gymnasium.Env):
    """Its keys are names that sparring, or the exported graph, has a use for."""

    keys = ("mask", "mask_", "masks", "memory", "core", "value", "style", "linear")
    action_space = spaces.Discrete(3)

    def __init__(self):
        self.observation_space = spaces.Dict({key: spaces.Box(-1, 1, (2,)) for key in self.keys})

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, True, False, {}


def test_any_keys_are_exported_and_the_metadata_says_whether_to_sample(tmp_path):
    gymnasium.register("Namesake-v0", Namesake)
    game = sparring.make_game("gym:Namesake-v0")
    trained = PPO(NetworkOptions(lstm=4), GameVecEnv(game, 2), batch_size=32).checkpoint()
    Checkpoint(trained.header.model_copy(update={"sample": True}), trained.arrays).save(tmp_path / "model")
    session = onnxruntime.InferenceSession(export(tmp_path / "model", tmp_path / "model.onnx"))
    layout = json.loads(session.get_modelmeta().custom_metadata_map["sparring"])
    assert layout["sample"] is True and len(layout["inputs"]) == len(Namesake.keys)
    assert [layout["inputs"][name] for name in ("linear", "mask", "mask_")] == ["linear", "mask__", "mask_"]

    agent = sparring.make_agent(tmp_path / "model", game)
    turn = Match(game, agent, 0, Purpose.EVALUATE, range(5)).turn(np.arange(5))
    inputs = {given: game.observe(name, turn.positions) for name, given in layout["inputs"].items()}
    inputs |= {"mask": turn.masks, "memory": np.zeros((5, 8), np.float32), "random": np.zeros((5, 3), np.float32)}
    (logits,) = session.run(["preferences"], inputs)
    assert logits == pytest.approx(agent.values(turn), abs=1e-6)


def test_a_table_is_refused(tmp_path):
    run = train("gridworld-tabular", "steps=100", "evaluation.times=1", out=tmp_path / "run", quiet=True)
    with pytest.raises(UserError, match="holds a table, not a network"):
        export(run.folder, tmp_path / "model.onnx")
