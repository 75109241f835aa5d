import errno
import json
import resource
import shutil
import subprocess
import sys
import threading
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import optuna
import psutil
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

import sparring
from sparring.checkpoints.run import Run
from sparring.configs.loader import load_config
from sparring.envs.games.gridworld.game import GRIDS
from sparring.errors import UserError
from sparring.evaluate import evaluate
from sparring.experiments.compare import tasks
from sparring.experiments.sweeps.database import open_study
from sparring.experiments.sweeps.header import SweepHeader
from sparring.experiments.sweeps.plan import SweepConfig
from sparring.experiments.sweeps.study import shares_of_cores
from sparring.experiments.sweeps.trial import Trial, run_trial
from sparring.experiments.workers import Call, Cluster
from sparring.system.processes.child import ChildTimedOut
from sparring.train import sweep
from tests.evaluate.test_viewer import wait_for
from tests.trials import run_trials_inline

QUICK = {"evaluation.times": 5, "evaluation.episodes": 50, "evaluation.frames": 0, "evaluation.baselines": ""}
TABULAR = {"train": "gridworld-tabular", "game": "gridworld", "set": QUICK, "episodes": 200, "confirm": 200}
DEPTHS = """agent: expectimax
game: gridworld:noise=0,max_steps=20
grid:
  depth: [1, 7]
goal: wins
seeds: 2
episodes: 30
"""
MAZE = "%%%%%%\n%P  .%\n%%%%%%\n"
SEEDS = {"agent": "random", "game": "pacman:layout=m.lay", "seeds": 3, "episodes": 2, "confirm": 2}
FIXTURES = Path(__file__).parents[1] / "fixtures/format-1"
DOMAINS = Path(sparring.__file__).parent / "envs/games/pacman/domains/htn"


def states(findings):
    return [trial["state"] for trial in findings.to_dict()["trials"]]


def test_a_grid_of_an_agents_options_is_stored_logged_and_confirmed_against_its_defaults(cli, tmp_path):
    (file := tmp_path / "depths.yaml").write_bytes(("\ufeff" + DEPTHS.upper().replace("\n", " \r\n\r\n")).encode())
    words = ("sweep", file, "confirm=40", "--out", out := tmp_path / "a?b %20#", "--json", "--workers", 1)
    found = json.loads(cli(*words)[1])
    assert (len(found["trials"]), found["winner"]) == (4, {"depth": "7"})
    unchanged, winner = found["confirmation"]["agents"]
    assert winner["win_rate"] == 1 > unchanged["win_rate"] and (out / "sweep.db").exists()
    events = EventAccumulator(str(out / "tensorboard/3")).Reload()
    logged = metadata.parse_session_start_info_plugin_data(
        events.PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    )
    assert (logged.hparams["depth"].number_value, events.Scalars("sweep/wins")[0].value) == (7, 1)
    assert json.loads(cli(*words)[1])["trials"] == found["trials"]
    assert "never overwritten" in cli(*words, "goal=score")[2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grid": {"tabular.learning_rte": [1]}}, "did you mean 'tabular.learning_rate'"),
        ({"grid": {"steps": [10, -1]}}, "steps='?-1"),
        ({"search": {"reward.discount": {"low": 0.5, "high": 2}}}, "reward.discount='2.0'"),
        ({"search": {"steps": {"low": 0, "high": 2, "log": True}}}, "search.steps"),
        ({"search": {"steps": {"lo": 1}}}, "did you mean 'search.steps.low'"),
        ({"search": {"evaluation": {"times": {"low": 1, "high": 4}}}, "set": {}}, "evaluation.times.*1.95"),
        ({"grid": {"start": ["gone.safetensors"]}}, "No such file"),
        ({"grid": {"seed": [1, 2]}}, "use its own keys"),
        ({"train": None, "agent": "random", "set": {}, "grid": {"seed": [1, 2]}}, "use its own keys"),
        ({"search": {"steps": {"low": 1.2, "high": 1.8, "integer": True}}}, "no whole number"),
        ({"grid": {name: list(range(100)) for name in "abc"}}, "1,000,000 trials"),
        ({"game": "chase", "goal": "wins"}, "nobody wins"),
    ],
)
def test_a_faulty_sweep_is_refused_before_any_trial(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        sweep(TABULAR | changes, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_the_cores_are_divided_between_the_trials(monkeypatch):
    monkeypatch.setattr("sparring.system.processes.child.cores", lambda: 8)
    monkeypatch.setattr("sparring.system.processes.child.total_memory", lambda: 16 * 10**9)
    cases = [({"seeds": 20}, None), ({"seeds": 2}, None), ({"seeds": 20}, 3), ({"seeds": 20, "cpus": 4}, None)]
    found = [shares_of_cores(SweepConfig.parse(TABULAR | more, "plan"), slots) for more, slots in cases]
    assert found == [(8, 1), (2, 4), (3, 2), (2, 4)]


def test_a_run_that_is_behind_the_median_is_pruned_and_one_ahead_is_not(tmp_path):
    def result(level):
        rivals = [optuna.create_trial(value=level, intermediate_values=dict.fromkeys(range(6), level))] * 3
        config = {"game": "gridworld", "tabular": {}, "steps": 60_000, "evaluation": {"times": 5, "frames": 0}}
        return run_trial(Trial(config, SweepConfig.parse(TABULAR, "plan"), tmp_path / str(level), rivals=rivals))

    behind, ahead = result(2), result(0)
    assert (behind.value, len(behind.curve), len(ahead.curve)) == (None, 3, 6) and ahead.value > 0.5


def test_a_search_goes_on_after_a_kill_and_survives_a_crashed_trial(tmp_path):
    search = {"tabular.learning_rate": {"low": 1e-2, "high": 0.5, "log": True}}
    plan = TABULAR | {"search": search, "trials": 3, "set": QUICK | {"steps": 3_000_000}}
    (file := tmp_path / "search.yaml").write_text(json.dumps(plan))
    words = [sys.executable, "-m", "sparring", "sweep", file, "--out", out := tmp_path / "out", "--workers", "1"]
    process = subprocess.Popen(words, stderr=subprocess.DEVNULL)

    def worker(trial):
        wait_for((out / f"trials/{trial}/resume.safetensors").exists)
        return next(child for child in psutil.Process(process.pid).children() if "_serve" in str(child.cmdline()))

    try:
        worker(0).kill()
        orphan = worker(1)
    finally:
        process.kill()
    wait_for(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)
    begun = Run(out / "trials/1").header.config["tabular"]["learning_rate"]
    findings = sweep(file, "trials=4", "set.evaluation.frames=0", out=out, workers=1)
    assert states(findings) == ["complete"] * 4
    attempts = optuna.load_study(study_name="sweep", storage=f"sqlite:///{out}/sweep.db").trials
    assert [(each.user_attrs["number"], each.state.name) for each in attempts[:3:2]] == [(0, "FAIL"), (0, "COMPLETE")]
    rates = [trial.params["tabular.learning_rate"] for trial in findings.trials]
    assert rates[1] == begun and len(set(rates)) == 4


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A folder with a maze, in which sweeps run without processes."""
    monkeypatch.chdir(tmp_path)
    Path("m.lay").write_text(MAZE)
    run_trials_inline(monkeypatch)


def test_an_agents_options_may_be_longer_than_a_files_name(here):
    search = {
        key: {"low": 0, "high": 1}
        for key in ["attack", "shoot", "kill_infected", "eat", "pickup_ammo", "avoid", "fear"]
    }
    search |= {key: {"low": 1e-9, "high": 2e-9} for key in ("save_ammo", "stay")}
    plan = {"agent": "goal:weights=initial", "game": "zombies:max_steps=2", "search": search, "trials": 1}
    findings = sweep(plan | {"episodes": 1, "confirm": 2}, out="out")
    assert states(findings) == ["complete"] and len(findings.confirmation.agents[1].name) > 255


def test_a_sweep_stops_when_its_maze_is_replaced_and_goes_on_only_with_the_old_one(here, monkeypatch):
    def replace_maze(trial):
        if trial.folder.name == "1":
            Path("m.lay").write_text(MAZE.replace("  .", "..."))

    with monkeypatch.context() as editor:
        run_trials_inline(editor, replace_maze)
        for _ in ("while it runs", "after it has stopped"):
            with pytest.raises(UserError, match=r"the game pacman:layout=m\.lay has changed"):
                sweep(SEEDS, out="out", workers=1)
    Path("m.lay").write_text(MAZE.replace("\n", " \r\n"))
    values = [[trial.value for trial in sweep(SEEDS, out=out).trials] for out in ("out", "undisturbed")]
    assert values[0] == values[1]


@pytest.mark.parametrize(
    ("plan", "name", "other"),
    [
        ({"agent": "mine.safetensors"}, "mine.safetensors", "ppo/checkpoints/clone.safetensors"),
        (
            {"agent": "expectimax", "grid": {"guide": ["pretrained", "mine.safetensors"]}},
            "mine.safetensors",
            "league/checkpoints/last.safetensors",
        ),
        (
            {"agent": "random", "opponent": "ghosts.safetensors"},
            "ghosts.safetensors",
            "league/checkpoints/ghosts-start.safetensors",
        ),
        (
            {"train": "pacman-ppo", "set": {"start": "mine.safetensors"}},
            "mine.safetensors",
            "ppo/checkpoints/clone.safetensors",
        ),
        ({"train": "pacman-clone", "set": {"traces": "traces"}}, "traces/traces.json", "ppo/traces/traces.json"),
        ({"agent": "htn:domain=mine.yaml"}, "mine.yaml", DOMAINS / "anticlockwise.yaml"),
        (
            {"train": "pacman-clone", "set": {"record.expert": "htn:domain=mine.yaml"}},
            "mine.yaml",
            DOMAINS / "anticlockwise.yaml",
        ),
        ({"agent": "random", "game": "walk.py:Walk"}, "walk.py", None),
    ],
    ids=["agent", "guide", "opponent", "start", "traces", "domain", "expert", "code"],
)
def test_a_sweep_does_not_go_on_after_any_file_that_it_reads_has_changed(here, monkeypatch, plan, name, other):
    shutil.copy(FIXTURES / "ppo/checkpoints/last.safetensors", "mine.safetensors")
    shutil.copy(FIXTURES / "league/checkpoints/ghosts-main.safetensors", "ghosts.safetensors")
    shutil.copy(DOMAINS / "clockwise.yaml", "mine.yaml")
    shutil.copy(FIXTURES / "walk.py", "walk.py")
    shutil.copytree(FIXTURES / "traces", "traces")
    monkeypatch.setattr(Trial, "check", lambda trial: None)

    def begin():
        arguments = (Path("out"), SweepConfig.parse({"game": "pacman:layout=tiny"} | plan, "plan"))
        SweepHeader.settled(*arguments, load_config(plan.get("train", {})), {}).write_json(Path("out/sweep.json"))

    begin()
    Path("walk.py").write_text(Path("walk.py").read_text() + "# a comment\n")
    begin()
    Path(name).write_bytes((FIXTURES / other).read_bytes() if other else Path(name).read_bytes().replace(b"10.", b"9."))
    with pytest.raises(UserError, match=f"{Path(name).parts[0]}.* has changed since this sweep began"):
        begin()


def test_a_sweep_does_not_go_on_without_a_key_that_its_config_had(here):
    Path("mine.yaml").write_text("extends: gridworld-tabular\nreward: {discount: 0.5}\n")
    plan = TABULAR | {"train": "mine.yaml", "set": QUICK | {"steps": 100}}
    sweep(plan, out="out")
    Path("mine.yaml").write_text("extends: gridworld-tabular\n")
    with pytest.raises(UserError, match="other than this sweep"):
        sweep(plan, out="out")


def test_a_damaged_database_gets_one_message_and_is_left_alone(here):
    sweep(SEEDS, out="out")
    whole = (path := Path("out/sweep.db")).read_bytes()
    for content in (b"", whole[:50], whole[:8192], whole[:-1], whole[:-20_000] + bytes(20_000)):
        path.write_bytes(content)
        with pytest.raises(UserError, match=r"sweep\.db is missing, cut short or damaged"):
            sweep(SEEDS, out="out")
        assert path.read_bytes() == content


@pytest.mark.parametrize("moment", ["creating", "recording", "logging"])
def test_a_full_disk_stops_a_sweep_with_one_message_and_it_goes_on(here, monkeypatch, moment):
    usual, whole = resource.getrlimit(resource.RLIMIT_FSIZE), sweep(SEEDS, out="whole").to_dict()["trials"]

    def fill(trial=None):
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, usual[1]))

    def no_space(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as disk, pytest.raises(UserError, match=r"can't write .*out.* intact"):
        if moment == "creating":
            disk.setattr("sparring.experiments.sweeps.study.open_study", lambda *given: fill() or open_study(*given))
        elif moment == "recording":
            run_trials_inline(disk, fill)
        else:
            disk.setattr("sparring.train.pipeline.tensorboard.EventFile.add_event", no_space)
        try:
            sweep(SEEDS, out="out")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert sweep(SEEDS, out="out").to_dict()["trials"] == whole


@pytest.fixture
def cluster(monkeypatch, tmp_path):
    """Two Ray nodes on loopback, whose processes start in a folder of their own."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # or it finds its address by way of a public one
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or its workers starve on a busy machine
    from ray._private import ray_constants
    from ray.cluster_utils import Cluster as Nodes

    assert not ray_constants.ENABLE_RAY_CLUSTER
    # Even with statistics off, this server asks the clouds' metadata addresses where it runs.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *arguments, **keywords: None)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    node = {"num_cpus": 1, "num_gpus": 1, "object_store_memory": 80 * 2**20, "node_ip_address": "127.0.0.1"}
    quick = {"health_check_period_ms": 500, "health_check_failure_threshold": 8, "health_check_initial_delay_ms": 0}
    nodes = Nodes(initialize_head=True, head_node_args=node | {"include_dashboard": False, "_system_config": quick})
    yield nodes, nodes.add_node(**node)
    nodes.shutdown()


def test_the_same_file_runs_on_two_ray_nodes_without_a_shared_disk_when_one_is_killed(cluster, tmp_path, monkeypatch):
    (nodes, second), here = cluster, tmp_path / "here"
    here.mkdir()
    monkeypatch.chdir(here)
    shutil.copy(GRIDS["bookgrid"], "mine.grid")
    (raylet,) = (psutil.Process(each.process.pid) for each in second.all_processes["raylet"])
    interrupted = []

    def busy():
        return [child for child in raylet.children(True) if Path(f"/proc/{child.pid}/cwd/run/run.json").exists()]

    def kill_the_second_node():
        interrupted.extend(wait_for(busy))
        for process in (raylet, *interrupted):
            process.kill()

    killer = threading.Thread(target=kill_the_second_node)
    killer.start()
    plan = TABULAR | {"game": "gridworld:grid=mine.grid", "seeds": 3, "gpus": 0.5, "set": QUICK | {"steps": 2_000_000}}
    findings = sweep(plan, out="out", ray=nodes.address)
    killer.join()
    assert interrupted and states(findings) == ["complete"] * 3
    assert evaluate("gridworld", [Path("out/trials/2")], 100).agents[0].win_rate.value > 0.8
    assert len(findings.confirmation.groups[0].agents) == 3
    with pytest.raises(UserError, match="no node of the cluster has"):
        sweep(plan | {"gpus": 2}, out="out", ray=nodes.address)


def test_a_run_of_a_comparison_trains_on_between_ray_nodes_and_a_hung_call_is_killed(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(GRIDS["bookgrid"], "mine.grid")
    shared = {"token": "", "recipe": "gridworld:grid=mine.grid", "module": None, "bots": [], "limit": None}
    config = {"game": shared["recipe"], "tabular": {}, "evaluation": {"times": 1, "episodes": 2, "frames": 0}}
    with closing(Cluster(cluster[0].address, None)) as workers:
        for steps in (1000, 2000):
            inputs = shared | {"config": config | {"steps": steps}}
            call = Call(partial(tasks.attempt, tasks.learn), inputs, Path("run"), reads_folder=True, seconds=120)
            trained = workers.submit(call).result()
        assert [point.steps for point in trained.curve] == [0, 1000, 2000]
        assert Run(Path("run")).evaluations() == trained.curve
        with pytest.raises(ChildTimedOut):
            workers.submit(Call(partial(time.sleep, 100), {}, seconds=0.2)).result()


def test_a_trial_in_a_turn_based_game_is_judged_against_a_fixed_opponent(tmp_path):
    plan = SweepConfig.parse({"agent": "alphabeta", "game": "connect4", "grid": {"depth": [4]}, "episodes": 40}, "plan")
    assert run_trial(Trial.of(plan, {}, {"depth": 4}, tmp_path)).value > 0.9  # against itself it would score about 0
    plan = SweepConfig.parse({"train": "selfplay", "game": "connect4", "seeds": 2}, "plan")
    assert Trial.of(plan, load_config("selfplay"), {}, tmp_path).opponent() == "mcts:simulations=100"


def test_self_play_at_a_small_hidden_game_is_judged_by_exploitability(tmp_path, monkeypatch):
    run_trials_inline(monkeypatch)
    plan = {"train": "tabular", "game": "leduc", "set": QUICK, "grid": {"steps": [2000, 40_000]}, "confirm": 20}
    found = sweep(plan, out=tmp_path)
    best, worst = (same[0].value for same in found.ranking)
    assert found.plan.goal == "exploitability" and best < worst
    assert found.confirmation.agents[0].exploitability.value == pytest.approx(best)
    assert sweep(plan, out=tmp_path).plan == found.plan
    with pytest.raises(UserError, match="takes no opponent"):
        sweep(plan | {"goal": "exploitability", "opponent": "random"}, out=tmp_path / "opposed")
