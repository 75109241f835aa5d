import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import sparring
from sparring import make_agent, make_game
from sparring.agents.registry import SHIPPED, build_agent
from sparring.checkpoints.checkpoint import BEST, Checkpoint
from sparring.checkpoints.run import Run
from sparring.evaluate import evaluate
from sparring.evaluate.results import Verdict
from tests.boards import scalars

SMALL = ("steps=20000", "evaluation.times=2", "evaluation.episodes=20", "game=pacman:layout=small")


def test_evaluate_prints_one_json_object_with_the_agents_in_order(cli):
    code, out, _ = cli("evaluate", "pacman:layout=tiny", "reflex", "Random", "--episodes", 40, "--seed", 3, "--json")
    report = json.loads(out)
    assert (code, report["game"], report["episodes"], report["seed"]) == (0, "pacman:layout=tiny", 40, 3)
    assert [agent["name"] for agent in report["agents"]] == ["reflex", "Random"]
    for agent in report["agents"]:
        assert 0 <= agent["win_rate_ci"][0] <= agent["win_rate"] <= agent["win_rate_ci"][1] <= 1
        assert agent["mean_score_ci"][0] <= agent["mean_score"] <= agent["mean_score_ci"][1]
        assert agent["ms_per_move"] > 0 and agent["mean_steps"] > 1 and agent["timeout_rate"] < 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("evaluate pacmen random", "unknown game 'pacmen'; did you mean 'pacman'"),
        ("evaluate pacman:layot=tiny random", "did you mean 'layout'"),
        ("evaluate pacman:layout=mediun random", "did you mean 'medium'"),
        ("evaluate pacman:layout=gone.lay random", "gone.lay: No such file"),
        ("evaluate pacman:ghosts=smart random", "'directional' or 'mixed'"),
        ("evaluate pacman expectimx", "did you mean 'expectimax'"),
        ("evaluate pacman mcts,simulations=5,nodes=9", "so write mcts:simulations=5,nodes=9"),
        ("evaluate pacman,layout=tiny random", "so write pacman:layout=tiny"),
        ("evaluate pacman ppo", "ppo is a preset, not an agent"),
        ("train gym:CartPole-v1", "as in: sparring train ppo game=gym:CartPole-v1"),
        ("train mine.py:Mine steps=5", "as in: sparring train ppo game=mine.py:Mine"),
        ("train ppo pacman", "so write game=pacman"),
        ("train ppo mine.py:Mine,size=3", "so write game=mine.py:Mine,size=3"),
        ("evaluate pacman expectimax:depth=0", "depth=0"),
        ("evaluate pacman expectimax:2", "expected key=value"),
        ("evaluate pacman expectimax:prior=0.1", "prior=0.1 has no effect without a guide"),
        ("evaluate pacman mcts:guide=pretrained,rollout=random", "rollout=random has no effect with a guide"),
        ("evaluate pacman mcts:guide=pretrained,evaluation=score", "evaluation=score has no effect with a guide"),
        ("evaluate pacman expectimax:guide=pretrained,evaluation=score", "has no effect with a guide"),
        ("evaluate gridworld minimax:evaluation=heuristic", "which has no heuristic"),
        ("evaluate pacman:maze_seed=3 random", "maze_seed has no effect without layout=generated"),
        ("evaluate pacman:max_steps=1,000 random", "'1,000' is ambiguous"),
        ("evaluate pacman runs/gone", "runs/gone: No such file"),
        ("evaluate pacman .", "not a run folder"),
        ("evaluate pacman random --episodes 0", "episodes=0"),
        ("train pacman-pp", "did you mean 'pacman-ppo'"),
        ("train pacman-ppo --steps 1000", "is written steps=1000"),
        ("compare pacman --ppo.n-envs=8", "is written ppo.n_envs=8"),
        ("train pacman-ppo out=here", "write --out here"),
        ("evaluate pacman random episodes=10", "write --episodes 10"),
        ("train pacman-ppo step=5", "did you mean 'steps'"),
        ("train pacman-ppo network.observation=imag", "did you mean 'image'"),
        ("train pacman-finetune record.expert=reflx", "did you mean 'reflex'"),
        ("train pacman-clone traces=gone", "holds no traces"),
        ("evaluate pacman ~run", "unknown agent"),
        ("train pacman-ppo traces=gone", "only clone and dqn learn from traces"),
        ("train pacman-ppo start=pretrained network.hidden=8,8", "network.hidden can't change"),
        ("evaluate pacman random --report best.safetensors", "ends in .html"),
        ("evaluate pacman random --each", "none of the agents is one"),
        ("evaluate battle random --opponent random", "no other side"),
        ("evaluate pacman random --opponent reflex", "the opponent, as the ghosts: unknown agent"),
        ("watch pacman", "name an agent"),
        ("watch pacman random --gif x.png", "ends in .gif"),
        ("watch pacman random --zoom 99", "zoom=99"),
        ("watch zombies goal --unit 50", "numbers go from 0 to 49"),
        ("play zombies --out t", "up to 8 units"),
        ("play pacman --speed 4 --out t", "add --window"),
        ("league pacman-ppo", "no `league` section"),
        ("league pacman-league game=battle record=null clone=null", "no other side"),
        ("league league game=battle", "no other side"),
        ("values gridworld --picture v.jpg", "a .png or a .gif"),
        ("export expectimax --out x.onnx", "No such file"),
        ("sweep gone.yaml", "No such file"),
        ("reproduce zombie", "did you mean 'zombies'"),
        ("record pacman random --episodes 5 --noise 2 --out t", "noise=2"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing_behind(cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    code, out, err = cli(*words.split())
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("check mine.py", "as in mine.py:NAME; choose from first"),
        ("evaluate pacman mine.py", "name the bot too, as in mine.py:NAME; choose from first"),
        ("check mine:first,size=3", "so write mine.py:first,size=3"),
        ("evaluate pacman mine:first", "so write mine.py:first"),
    ],
)
def test_half_a_name_in_a_file_is_completed(cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text("def first(observation): return 0")
    code, _, err = cli(*words.split())
    assert code == 2
    assert message in err


def test_a_run_explains_itself_and_is_never_overwritten(cli, tmp_path):
    folder = tmp_path / "[bold]run"
    words = ("train", "pacman-ppo", *SMALL, "ppo.n_envs=64", "saving.keep=2", "--out", folder)
    assert cli(*words)[0] == 0
    run = Run(folder)
    assert (run.header.config["ppo"]["n_envs"], run.header.config["ppo"]["n_epochs"]) == (64, 2)
    assert sorted(path.stem for path in run.best.parent.iterdir()) == [
        "best", "last", "ppo", "ppo-000000010240", "ppo-000000020480"
    ]  # fmt: skip
    best = max(run.progress().evaluations, key=lambda point: point.mean_score)
    assert Checkpoint.load(folder).header.steps == best.steps

    logged = scalars(run.tensorboard / "ppo")
    assert {"rollout/ep_rew_mean", "rollout/win_rate", "time/fps"} <= set(logged)
    for figure in ("policy_loss", "value_loss", "approx_kl", "entropy", "explained_variance"):
        assert f"train/{figure}" in logged
    reference = scalars(run.tensorboard / "ppo-expectimax-depth=2")["eval/win_rate"]
    assert [step for step, _ in reference] == [step for step, _ in logged["eval/win_rate"]] == [0, 10240, 20480]

    before = run.last.read_bytes()
    code, _, err = cli(*words, "seed=1")
    assert (code, run.last.read_bytes()) == (2, before)
    assert "never overwritten" in err
    assert "[bold]run" in cli("evaluate", "pacman", folder, "--episodes", 2)[1]


def test_a_picture_of_values_may_be_named_from_the_home_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    assert cli("values", "gridworld", "--picture=~/values.png")[0] == 0
    assert (tmp_path / "home/values.png").is_file()


def test_a_recording_says_what_its_resume_can_change(cli, tmp_path):
    cli("record", "gridworld", "random", "--episodes", 2, "--out", tmp_path)
    code, _, err = cli("resume", tmp_path, "steps=5")
    assert (code, err) == (2, "error: a resume can change only device, threads, game, network.module, not 'steps'\n")


def test_the_demo_is_compare_on_pacman(cli, tmp_path, monkeypatch):
    asked = []

    def compare(game, *overrides, minutes, out):
        asked.append((game, overrides, minutes, out))
        verdict = Verdict(None, "runs/my ppo", None, None, 1)
        return replace(evaluate(game, ["random"], 2), summary=["Nobody is best."], verdict=verdict)

    monkeypatch.setattr("sparring.experiments.compare.compare", compare)
    code, out, _ = cli("demo", "seed=1", "--out", tmp_path)
    assert code == 0 and all(words in out for words in ("Nobody is best.", "report.html", "tensorboard --logdir"))
    assert out.endswith("To watch the deep champion: sparring watch pacman 'runs/my ppo'\n")
    cli("demo", "Game=pacman:layout=tiny", "--out", tmp_path)
    assert asked == [("pacman", ("seed=1",), 4, tmp_path), ("pacman:layout=tiny", (), 4, tmp_path)]


def test_a_comparison_at_a_table_gives_par_and_ends_with_a_command_to_play(cli, tmp_path, monkeypatch):
    played = replace(evaluate("pig:players=3", ["random"], 3), summary=["Level."], folder=tmp_path)
    played = replace(played, verdict=Verdict(None, "runs/ppo", None, None, 1))
    monkeypatch.setattr("sparring.train.compare", lambda *_, **__: played)
    _, out, _ = cli("compare", "pig:players=3")
    assert "Par is 1/3 of all wins" in out and out.endswith(": sparring play pig:players=3 --opponent runs/ppo\n")


def test_a_tilde_in_a_folder_is_the_home_folder(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    cli("record", "battle", "random", "--episodes", 1, "--out=~/traces")
    assert (tmp_path / "traces" / "traces.json").exists()


def test_list_gives_a_short_overview_and_the_details_of_any_name(cli):
    out = cli("list")[1]
    assert len(out.splitlines()) < 45 and all(
        name in out for name in ("connect4", "reflex", "pacman-ppo-cnn", "reward")
    )
    wanted = {"Pacman": "layout=medium", "expectimax": "depth=2", "gym": "max_steps", "pacman-ppo": "steps: 14e6"}
    assert all(words in cli("list", name)[1] for name, words in wanted.items())
    assert all(words in cli("list", "ppo")[1] for words in ("ppo (preset)", "ppo.kl_coef"))
    assert "goal=" in cli("list", f"{Path(__file__).parents[1]}/examples/game2048.py:Game2048")[1]
    assert cli("--version")[:2] == (0, f"sparring {sparring.__version__}\n")
    code, _, err = cli("list", "expectimx")
    assert code == 2 and "did you mean 'expectimax'" in err


def test_flags_read_numbers_as_configs_do_and_a_path_may_hold_commas(cli, tmp_path):
    (tmp_path / "a,b").mkdir()
    (tmp_path / "a,b/m.lay").write_text("%%%%\n%P.%\n%%%%")
    words = ("evaluate", f"pacman:layout={tmp_path}/a,b/m.lay,max_steps=5", "reflex", "--json")
    report = json.loads(cli(*words, "--episodes", "1e1", "--seed", "2k")[1])
    assert (report["episodes"], report["seed"], report["agents"][0]["mean_score"]) == (10, 2000, 509)
    code, _, err = cli(*words, "--episodes", "10.000")
    assert code == 2 and "'10.000' is ambiguous" in err


@pytest.fixture
def namesakes(tmp_path, monkeypatch):
    """A working folder in which the user's things have built-in names."""
    monkeypatch.chdir(tmp_path)
    for path in ("pretrained" / BEST, "reflex" / BEST, Path("mcts.safetensors"), Path("minimax")):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SHIPPED["pacman"], path)
    for folder in ("random", "pacman", "small", "hard", "medium"):
        Path(folder).mkdir()
    for file in ("hard/m.lay", "medium/m.lay", "trap"):
        Path(file).write_text("%%%%\n%P.%\n%%%%")
    Path("ppo").write_text("extends: pacman-ppo")
    Path("expectimax").write_text("The results of expectimax")


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("evaluate pacman pretrained", "pretrained"),
        ("evaluate pacman expectimax:guide=pretrained", "pretrained"),
        ("train pacman-ppo start=pretrained", "pretrained"),
        ("export pretrained --out x.onnx", "pretrained"),
        ("evaluate pacman:side=ghosts random --opponent reflex", "reflex"),
        ("evaluate pacman mcts", "mcts"),
        ("evaluate pacman minimax", "minimax"),
        ("evaluate pacman:layout=hard random", "hard"),
        ("evaluate pacman:layout=trap random", "trap"),
        ("train ppo", "ppo"),
    ],
)
def test_a_built_in_name_that_is_also_the_users_is_refused(cli, namesakes, words, name):
    code, _, err = cli(*words.split())
    assert code == 2 and f"'{name}' is ambiguous" in err and f"./{name} for yours" in err


def test_paths_mere_namesakes_and_work_under_way_are_not_ambiguous(namesakes):
    game = make_game("pacman:layout=small")
    assert make_agent("./reflex", game).digest == make_agent(Path("reflex"), game).digest != ""
    assert [type(make_agent(name, game)).__name__ for name in ("random", "expectimax")] == ["Random", "Expectimax"]
    assert make_game("pacman").data.dots > make_game("pacman:layout=./medium").data.dots == 1
    assert build_agent("reflex", game).script == "reflex"
