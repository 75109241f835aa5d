import json

import numpy as np
import onnxruntime
import pytest

import sparring
from sparring.envs.dice import Purpose
from sparring.envs.sb3_env import GameVecEnv
from sparring.errors import UserError
from sparring.evaluate import export
from sparring.evaluate.match import Match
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
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model", "model.onnx"]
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
        inputs = {view["name"]: game.observe(view["name"], turn.positions) for view in layout["observations"]}
        inputs |= {"mask": turn.masks} | ({"memory": memory[rows]} if memory.size else {})
        actions, preferences, _, *recalled = session.run(None, inputs)
        memory[rows] = recalled[0] if recalled else 0
        assert np.array_equal(actions, agent.act(turn))
        assert list(agent.reasons(0).values()) == pytest.approx(preferences[0][turn.masks[0]], abs=1e-4)
        match.step(turn, guide.act(turn))
        seen += len(rows)
    assert seen >= 10_000


def test_a_table_is_refused(tmp_path):
    run = train("gridworld-tabular", "steps=100", "evaluation.times=1", out=tmp_path / "run", quiet=True)
    with pytest.raises(UserError, match="holds a table, not a network"):
        export(run.folder, tmp_path / "model.onnx")
