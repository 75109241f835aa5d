"""How Gymnasium environments are built, seeded, limited and blamed."""

import random

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import sparring
from sparring.checkpoints.traces import Shard
from sparring.envs.core.dice import Purpose
from sparring.evaluate import evaluate
from sparring.train import record, resume, train
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.preflight import prepared
from sparring.train.pipeline.run_evaluator import RunEvaluator
from tests.cues import ONE_HOT, Cue, bent, game_of, registered, scores

QUICK = ("ppo.n_envs=4", "ppo.batch_size=64", "device=cpu")


class Levels(gymnasium.Env):
    """Each reset moves on through ten levels, and level k pays k."""

    observation_space, action_space, level = spaces.Discrete(1), spaces.Discrete(2), -1

    def reset(self, *, seed=None, options=None):
        self.level += 1
        return 0, {}

    def step(self, action):
        return 0, self.level % 10, True, False, {}


class Rewinding(Levels):
    def reset(self, *, seed=None, options=None):
        self.level = self.level if seed is None else -1
        return super().reset()


class SlowLevels(Levels):
    def step(self, action):
        return 0, self.level // 7, True, False, {}


class OwnSeed(Cue):
    def __init__(self):
        super().__init__()
        self.own = np.random.default_rng(42)

    def draw(self):
        return int(self.own.integers(3))


class SharedCue(Cue):
    """All instances keep their cue in one place."""

    cue = property(lambda self: SharedCue.kept, lambda self, cue: setattr(SharedCue, "kept", cue))


@pytest.mark.parametrize("kind", [Levels, Rewinding, SlowLevels, OwnSeed])
def test_an_environment_that_remembers_gives_every_agent_the_episodes_of_a_plain_loop(kind):
    env, expected = kind(), []
    for episode in range(70):
        env.reset(seed=None if episode else 0)
        steps = [env.step(0)]
        while not steps[-1][2]:
            steps.append(env.step(0))
        expected.append(sum(step[1] for step in steps))
    for agent in evaluate(game_of(kind), [lambda seen: 0, lambda seen: 0], 70, quiet=True).agents:
        assert agent.episodes.scores.tolist() == expected


def test_instances_that_share_state_are_not_evaluated_side_by_side():
    assert scores(game_of(SharedCue), lambda seen: seen.argmax()) == [10] * 20


def test_a_resumed_recording_goes_on_through_the_levels(tmp_path):
    traces = record(registered(Levels), "random", 6, tmp_path, quiet=True)
    for path in list(traces.written())[3:]:
        path.unlink()
    assert resume(tmp_path, quiet=True)
    assert [Shard.load(path).rewards.sum() for path in traces.written()] == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(("kind", "most"), [(Cue, 100), (Levels, 20)])
def test_a_run_builds_few_environments(kind, most, tmp_path):
    built = []
    game = registered(lambda: built.append(kind()) or built[-1])
    train(
        "ppo",
        f"game={game}",
        "steps=1000",
        "evaluation.times=3",
        "evaluation.episodes=130",
        *QUICK,
        out=tmp_path,
        quiet=True,
    )
    assert len(built) <= most


def test_a_run_evaluates_fewer_episodes_where_they_must_be_played_one_by_one():
    configs = (TrainConfig(game=registered(kind), ppo={}) for kind in (Cue, Levels))
    runs = (prepared(config, ()) for config in configs)
    assert [RunEvaluator(job, config.evaluation).episodes for config, job in runs] == [500, 50]


def test_evaluations_leave_the_training_instances_alone():
    game, paid = game_of(Levels), []
    batch = game.batch(2)
    batch.start(0, Purpose.TRAIN)
    for _ in range(3):
        batch.step(np.zeros(2))
        paid.append(batch.rewards.tolist())
        assert scores(game, episodes=4) == [0, 1, 2, 3]
        batch.restart()
    assert paid == [[0, 0], [1, 1], [2, 2]]


DRAWS = {
    "random": lambda env: random.randrange(3),
    "numpy": lambda env: int(9 * np.random.normal()) % 3,
    "torch": lambda env: int(torch.randint(3, ())),
    "a space": lambda env: env.action_space.sample(),
}


class SeedingNumpy(Cue):
    draw = DRAWS["numpy"]

    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return super().reset()


@pytest.mark.parametrize("kind", [SeedingNumpy, *(type(name, (Cue,), {"draw": draw}) for name, draw in DRAWS.items())])
def test_the_seed_decides_each_episode_whichever_generator_is_used(kind):
    name = registered(kind)
    wide, narrow = sparring.make_game(name), sparring.make_game(name)
    assert wide.batch_limit > 1
    narrow.batch_limit = 3
    assert scores(wide, lambda seen: 0) == scores(narrow, lambda seen: 0) != scores(wide, lambda seen: 0, seed=1)


def test_a_draw_that_only_good_play_reaches_is_seeded_too():
    class Jackpot(Cue):
        def step(self, action):
            self.streak = (self.streak if self.round else 0) + (action == self.cue)
            seen, _, *rest = super().step(action)
            return seen, random.random() + np.random.random() if self.streak == 10 else 0, *rest

    first, second = (scores(game_of(Jackpot), lambda seen: seen.argmax()) for _ in range(2))
    assert first == second and len(set(first)) == 20


def test_a_world_that_is_drawn_when_built_is_the_same_in_every_instance():
    def build():
        prize = random.random()
        return Cue(pay=lambda is_right: prize)

    assert len({*scores(game_of(build)), *scores(game_of(build))}) == 1


def test_the_callers_own_draws_go_on_undisturbed():
    class Greedy(Cue):
        def draw(self):
            random.seed(1)
            return sum(draw(self) for draw in DRAWS.values()) % 3

    def draws(between):
        random.seed(5), np.random.seed(5), torch.manual_seed(5)
        np.random.normal()  # leaves a spare one
        between()
        return random.random(), np.random.normal(), np.random.random(), torch.rand(1).item()

    assert draws(lambda: scores(game_of(Greedy))) == draws(lambda: None)


class SelfLimited(Cue):
    def __init__(self, max_steps=5):
        super().__init__()
        self.max_steps = max_steps

    def step(self, action):
        return *super().step(action)[:2], False, self.round == self.max_steps, {}


@pytest.mark.parametrize(
    "name",
    [
        "gym:MountainCar-v0",
        registered(lambda: gymnasium.wrappers.ClipReward(gymnasium.make("MountainCar-v0"), -1, 1)),
        registered(SelfLimited),
    ],
)
@pytest.mark.parametrize("limit", [3, 250])
def test_max_steps_replaces_the_environments_limit(name, limit):
    assert evaluate(f"{name},max_steps={limit}", ["random"], 2, quiet=True).agents[0].mean_steps == limit


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("windy=no", False), ("windy=ON", True), ("windy=False", False), ("mode=off", "off"), ("mode=None", None),
        ('mode="Big"', "Big"), ("mode=4x4", "4x4"), ("size=1e3", 1000), ("rate=.5", 0.5), ("rate=inf", np.inf),
    ],
)  # fmt: skip
def test_an_option_arrives_as_what_it_spells(typed, meant):
    given = {}

    def build(windy=True, mode="on", size=1, rate=0.1):
        given.update(windy=windy, mode=mode, size=size, rate=rate)
        return Cue()

    sparring.make_game(f"{registered(build)},{typed}")
    assert repr(given[typed.partition("=")[0]]) == repr(meant)


def test_a_function_returns_the_environments_own_actions():
    game = game_of(lambda: Cue(spaces.Discrete(3, start=5), lambda cue: cue + 5, start=-1))
    assert scores(game, lambda seen: seen - 6) == [10] * 20


class NothingAfterTheEnd(Cue):
    def action_masks(self):
        return [np.arange(3) == self.cue][self.round // 10]

    def step(self, action):
        seen, reward, ended, *_ = super().step(action)
        return None if ended else seen, np.array([reward]), ended, False, None


class NoMaskAfterATimeout(NothingAfterTheEnd):
    def step(self, action):
        seen, reward, ended, _, info = Cue.step(self, action)
        return seen, reward, False, ended, info


@pytest.mark.parametrize("kind", [NothingAfterTheEnd, NoMaskAfterATimeout])
def test_nothing_is_needed_of_an_episode_that_has_ended(kind):
    assert scores(game_of(kind)) == [10] * 20


ONLY_ONE, PICTURE = Cue(), spaces.Box(0, 255, (6, 8, 3), np.uint8)
FAULTS = {
    "has the shape (3,), and its space is Box(0.0, 1.0, (2,)": lambda: Cue(spaces.Box(0, 1, (2,))),
    "has the shape (1,)": lambda: Cue(show=lambda cue: [cue]),
    "has the shape (8, 6, 3)": lambda: Cue(PICTURE, lambda cue: np.zeros((8, 6, 3), np.uint8)),
    "float64 values from 0.5 to 0.5": lambda: Cue(PICTURE, lambda cue: np.full(PICTURE.shape, 0.5)),
    "int64 values from 300 to 300": lambda: Cue(PICTURE, lambda cue: np.full(PICTURE.shape, 300)),
    "observation is -1": lambda: Cue(spaces.Discrete(3), lambda cue: cue - 1),
    "observation is None": lambda: Cue(show=lambda cue: None),
    "observation['b'] is missing": lambda: Cue(spaces.Dict(b=spaces.Discrete(3)), lambda cue: {"a": cue}),
    "'features' is nan at [1]": lambda: Cue(show=lambda cue: ONE_HOT[cue] * [1, np.nan, 1]),
    "the reward None": lambda: Cue(pay=lambda is_right: None),
    "the reward [1, 2]": lambda: Cue(pay=lambda is_right: [1, 2]),
    "the reward nan": lambda: Cue(pay=lambda is_right: np.nan),
    "reset must be reset(self, *, seed=None": bent(reset=lambda self: ONE_HOT[0]),
    "return (observation, info), not array": bent(reset=lambda self, seed, options: ONE_HOT[0]),
    "step must return five values": bent(step=lambda self, action: (ONE_HOT[0], 0, False, {})),
    "allows no action": bent(action_masks=lambda self: [self.round < 5] * 3),
    "the action mask is [0, 1, 2]": bent(action_masks=lambda self: [0, 1, 2]),
    "the same object every time": lambda: ONLY_ONE,
}


@pytest.mark.parametrize("limit", [None, 50])
@pytest.mark.parametrize("message", FAULTS)
def test_a_broken_interface_gives_one_message_before_a_run_begins(message, limit, tmp_path):
    game = registered(FAULTS[message], max_episode_steps=limit)
    with pytest.raises(sparring.UserError) as caught:
        train("ppo", f"game={game}", "steps=100", *QUICK, out=tmp_path / "run", quiet=True)
    assert message in str(caught.value) and not (tmp_path / "run").exists()


@pytest.mark.parametrize("method", ["__init__", "reset", "step", "action_masks"])
def test_an_exception_gives_the_users_line(method, cli):
    def broken(*arguments, **keywords):
        return len(3)

    code, _, err = cli("evaluate", registered(bent(**{method: broken})), "random")
    assert code == 2 and f"line {broken.__code__.co_firstlineno + 1}: TypeError" in " ".join(err.split())
