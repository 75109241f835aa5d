"""Work goes on only with the game that it began with: the same code, and options that mean the same."""

import json
import sys
from importlib import import_module, invalidate_caches

import gymnasium
import pytest

import sparring
from sparring.envs.core.interface.record import GameRecord, Use
from sparring.envs.restoring import restore_game, resume_game
from sparring.experiments.compare import compare
from sparring.experiments.compare.plan import Plan
from sparring.train import record, resume, sweep, train
from tests.cues import Cue, registered
from tests.trials import run_trials_inline

QUICK = ("steps=64", "ppo.n_envs=4", "ppo.n_steps=16", "evaluation.times=1", "evaluation.episodes=2")
QUICK += ("evaluation.frames=0", "device=cpu", "threads=1")
GAME = "gym:homemade:Homemade-v0"
FILES = {
    "__init__.py": "import gymnasium\ngymnasium.register('Homemade-v0', 'homemade.env:Homemade')\n",
    "prizes.py": "PRIZE = 1\n",
    "env.py": """
from tests.cues import Cue
from .prizes import PRIZE

class Homemade(Cue):
    def __init__(self):
        super().__init__(pay=lambda is_right: PRIZE * is_right)
""",
    "rules.py": "from sparring.envs.registry import game_class\nclass Rules(game_class('battle')):\n    pass\n",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "homemade"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    invalidate_caches()
    yield folder
    gymnasium.registry.pop("Homemade-v0", None)
    for name in [name for name in sys.modules if name.startswith("homemade")]:
        del sys.modules[name]


def edit(file, addition="PRIZE = -1\n"):
    file.write_text(file.read_text() + addition)


def as_in_format_2(game):
    return GameRecord.model_validate_json(game.record().model_dump_json(exclude={"modules", "keeps_text"}))


def test_a_run_resumes_after_a_comment_but_not_after_a_change(package):
    train("ppo", *QUICK, game=GAME, out="run", quiet=True)
    edit(package / "env.py", "# a comment\n")
    assert resume("run", "steps=128", game=GAME, quiet=True)
    edit(package / "prizes.py")
    with pytest.raises(sparring.UserError, match=r"has changed since, in the module homemade\.prizes"):
        resume("run", "steps=256", game=GAME)


@pytest.mark.parametrize("file", ["__init__.py", "env.py", "prizes.py"])
@pytest.mark.parametrize("form", ["id", "class", "object", "function"])
def test_every_module_counts_however_the_game_is_given(package, file, form):
    kind = import_module("homemade.env").Homemade
    game = {"id": GAME, "class": kind, "object": kind(), "function": lambda: gymnasium.make("Homemade-v0")}[form]
    began = sparring.make_game(game).record()
    assert resume_game(began, game).record() == began
    edit(package / file)
    with pytest.raises(sparring.UserError, match="has changed"):
        resume_game(began, game)


def test_the_module_of_a_game_with_rules_counts_too(package):
    kind = import_module("homemade.rules").Rules
    began = sparring.envs.registry.untested_game(kind).record()
    edit(package / "rules.py")
    now = sparring.envs.registry.untested_game(kind).record()
    assert began.incompatibility(now, Use.RESUME).endswith("in the module homemade.rules")


def test_a_recording_and_a_comparison_do_not_go_on_after_a_change(package):
    traces = record(GAME, "random", 2, "traces", quiet=True)
    next(iter(traces.written())).unlink()
    Plan(game=traces.header.game, minutes=1, overrides=[]).save(package.parent / "compared")
    edit(package / "prizes.py")
    with pytest.raises(sparring.UserError, match="has changed"):
        resume("traces", game=GAME)
    with pytest.raises(sparring.UserError, match="already holds something else"):
        record(GAME, "random", 2, "traces")
    with pytest.raises(sparring.UserError, match="has changed"):
        compare(GAME, minutes=1, out="compared")


def test_a_record_without_hashes_goes_on(package):
    began = as_in_format_2(sparring.make_game(GAME))
    edit(package / "prizes.py")
    assert resume_game(began, GAME).record() == began


def test_an_installed_library_may_be_upgraded(package):
    assert not sparring.make_game("gym:CartPole-v1").record().modules
    listing = package.parent / "homemade-1.0.dist-info"
    listing.mkdir()
    (listing / "RECORD").write_text("".join(f"homemade/{name},,\n" for name in FILES))
    began = sparring.make_game(GAME).record()
    edit(package / "prizes.py")
    assert resume_game(began, GAME).record() == began


def texts(version="1.0", code="abc", mode="fast"):
    return Cue()


def test_text_stays_text_through_a_stored_run(tmp_path):
    game = f"{registered(texts)},version=1.10,code=1e3,mode=none"
    run = train("ppo", *QUICK, game=game, out=tmp_path, quiet=True)
    assert resume_game(run.header.game, game).keywords == {"version": "1.10", "code": "1e3", "mode": "none"}


def test_an_older_run_goes_on_with_what_its_options_meant_then():
    game = f"{registered(texts)},version=1.10,mode=none"
    resumed = resume_game(as_in_format_2(sparring.make_game(game)), game)
    assert resumed.keywords == resumed.recipe()().keywords == {"version": 1.1, "mode": None}
    assert json.loads(resumed.record().model_dump_json())["options"] == {"version": "1.10", "mode": "none"}


def test_a_game_with_rules_gets_its_text_back_from_a_record(tmp_path, monkeypatch):
    monkeypatch.setattr("sparring.envs.restoring.validated", lambda game: game)  # it would compile the rules
    battle = sparring.envs.registry.game_class("battle")

    class Named(battle):
        class Options(battle.Options):
            mode: str | None = "none"

    game = sparring.envs.registry.untested_game(Named)
    assert restore_game(game.record(), game).options.mode == "none"
    assert sparring.envs.registry.recipe_for(game)().options.mode == "none"


def test_a_sweep_does_not_go_on_after_a_change(package, monkeypatch):
    run_trials_inline(monkeypatch)
    plan = package.parent / "plan.yaml"
    plan.write_text(f"game: {GAME}\nagent: random\nseeds: 1\nepisodes: 2\nconfirm: 2\n")
    sweep(plan, out="swept")
    edit(package / "prizes.py")
    with pytest.raises(sparring.UserError, match=r"the module homemade\.prizes .* has changed"):
        sweep(plan, out="swept")
