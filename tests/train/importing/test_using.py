"""Learning from imported traces, and exchanging them with Minari."""

import json

import numpy as np
import pytest
from gymnasium import spaces

from sparring import UserError, make_agent, make_game
from sparring.checkpoints.traces import Traces, recorded_game
from sparring.evaluate import moments
from sparring.train import export_traces, import_traces, record, train
from tests.train.importing.logs import Nim, columns, game_with

QUICK = ("evaluation.times=1", "evaluation.episodes=2", "evaluation.frames=0", "evaluation.baselines=", "device=cpu")


def battle_logs(observation="features", **more):
    """Of a player who always heals."""
    game = make_game("battle")
    seen = game.observe(observation, {"states": np.array([game.initial_state()] * 8)})
    return [{"observations": seen, "actions": ["heal"] * 8, **more}] * 10


def test_a_compiled_game_is_cloned_from_logged_observations(tmp_path):
    traces = import_traces("battle", battle_logs(rewards=np.ones(8)), tmp_path / "traces")
    words = ("game=battle", f"traces={traces.folder}", "clone.epochs=30", *QUICK)
    run = train("pacman-clone", *words, "network.observation=features", out=tmp_path / "run", quiet=True)
    game = make_game("battle")
    assert make_agent(run.last, game).act(game.initial_state()) == "heal"
    with pytest.raises(UserError, match=r"only the observation features, .* give network\.observation=features"):
        train("pacman-clone", *words, "network.observation=image", out=tmp_path / "other", quiet=True)
    with pytest.raises(UserError, match="drawing needs the states"):
        list(moments(traces.folder))


@pytest.mark.parametrize("rewards", [{"rewards": np.ones(8)}, {}])
def test_dqn_fills_its_buffer_only_from_logs_with_rewards(tmp_path, capsys, rewards):
    traces = import_traces("battle", battle_logs(**rewards), tmp_path / "traces")
    train("dqn", "game=battle", f"traces={traces.folder}", "steps=300", *QUICK, out=tmp_path / "run", quiet=True)
    assert ("has no rewards" in capsys.readouterr().err) == (not rewards)


def test_the_observation_is_found_by_its_shape_or_its_key(tmp_path):
    game = make_game("battle")
    traces = import_traces(game, battle_logs("image"), tmp_path / "a")
    logged = recorded_game(traces, game, ("image",))
    assert traces.header.observations == ("image",) and logged.simulator is None
    assert logged.observe("image", {"image": np.ones((3, 1, 2, 20), np.uint8)}).sum() == 120
    both = {"observations": {"table": np.zeros((1, 2)), "features": np.zeros((1, 20))}, "actions": [0]}
    assert import_traces(game, both, tmp_path / "b").header.observations == ("features", "table")
    with pytest.raises(UserError, match="different observations"):
        Traces.by_expert(tmp_path)
    with pytest.raises(UserError, match="hp=binned"):
        recorded_game(Traces(tmp_path / "b"), make_game("battle:hp=binned"), ("features",))
    flat = {"observations": np.zeros((1, 20)), "actions": [0]}
    with pytest.raises(UserError, match="could be regions or simple; say which with --observation"):
        import_traces("pacman", flat, tmp_path / "c")
    assert import_traces("pacman", flat, tmp_path / "c", observation="Simple").header.observations == ("simple",)


@pytest.mark.parametrize("name", ["gym:Blackjack-v1", "gym:Pendulum-v1,max_steps=3", Nim, "gym:MiniGrid-Empty-5x5-v0"])
def test_traces_come_back_from_minari_as_they_were(tmp_path, name):
    minari = pytest.importorskip("minari")
    game = make_game(name)
    traces = record(game, "random", 3, tmp_path / "traces", quiet=True)
    folder = export_traces(traces, tmp_path / "games")
    dataset = minari.MinariDataset(folder / "data")
    assert (dataset.total_episodes, dataset.spec.dataset_id) == (3, "games-v0")
    assert columns(import_traces(game, folder, tmp_path / "a")) == columns(traces)
    assert columns(import_traces(game, dataset, tmp_path / "b")) == columns(traces)


def test_minari_keeps_images_exactly_and_remembers_that_there_were_no_rewards(tmp_path):
    pytest.importorskip("minari")
    game = game_with(spaces.Box(0, 255, (32, 32, 3), np.uint8))
    noise = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3))
    traces = import_traces(game, {"observations": noise, "actions": [0, 1]}, tmp_path / "a")
    again = import_traces(game, export_traces(traces, tmp_path / "images-v2"), tmp_path / "b")
    assert columns(again) == columns(traces) and not again.header.has_rewards


def test_a_compiled_game_is_exported_with_one_observation_and_no_named_code_runs(cli, tmp_path):
    pytest.importorskip("minari")
    recorded = columns(record("battle", "random", 3, tmp_path / "traces", quiet=True))
    assert cli("export", tmp_path / "traces", "--observation", "table", "--out", tmp_path / "set")[0] == 0
    traces = import_traces("battle", tmp_path / "set", tmp_path / "a")
    assert traces.header.observations == ("table",) and columns(traces)["results"] == recorded["results"]

    path = tmp_path / "set/data/metadata.json"
    metadata = json.loads(path.read_text()) | {"env_spec": json.dumps({"id": "A-v0", "entry_point": "absent:Env"})}
    path.write_text(json.dumps(metadata))
    assert import_traces("battle", tmp_path / "set", tmp_path / "b").header.episodes == 3
    del metadata["action_space"]
    path.write_text(json.dumps(metadata))
    with pytest.raises(UserError, match="would run code"):
        import_traces("battle", tmp_path / "set", tmp_path / "c")
