"""The whole of `compare` on workers that only pretend: each method's true strength is known, and time is counted."""

import re
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np

from benchmarks.timing import print_table
from sparring import make_game
from sparring.agents.exact.exploitability import Exploitability
from sparring.checkpoints.run import Evaluation
from sparring.envs.core.contract import DRAW
from sparring.evaluate.matches.episodes import Episodes
from sparring.experiments.compare.methods import Candidate, Methods
from sparring.experiments.compare.plan import Plan
from sparring.experiments.compare.scheduler import Scheduler
from sparring.experiments.compare.session import Session
from sparring.experiments.compare.tasks import Block, Failure, Trained
from sparring.system.processes.child import ChildTimedOut

RANDOM_EXPLOITABILITY = 20.0  # from which a strength is taken off
SPEED = 1000  # steps a second
LEARNERS = [("Deep", "", True), ("Deep", "b", True), ("Deeper", "", True), ("Table", "", False)]
CANDIDATES = [Candidate(family, setting, {}, is_deep) for family, setting, is_deep in LEARNERS]


@cache
def shell(name):
    game = make_game(name)
    return game, game.record()


@dataclass
class World:
    """Strengths are functions of the seconds trained, or of the depth. Random play scores 0."""

    seed: int = 0
    deep: object = lambda seconds: 10.0
    table: object = lambda seconds: 10.0
    search: object = lambda depth: 10.0
    guided: float = 0.0  # what a search adds to a network
    training_luck: float = 1.0
    playing_luck: float = 3.0
    depths: int = 3
    half_rungs: dict = field(default_factory=dict)
    game: str = "battle"
    has_tree: bool = False
    is_cooperative: bool = False
    pot: float = 0.0  # what every seat at a table gets, however it plays
    bullying: float = 0.0  # what the learner Table gains in matches, but not in exploitability
    slots: int = 2
    busy: float = 1.0  # seconds by the clock for one of CPU time
    fails: object = lambda name, inputs, now: False
    hangs: object = lambda name, inputs: False
    now: float = 0.0
    trained: dict = field(default_factory=dict)  # by folder: its seconds, and its curve
    calls: list = field(default_factory=list)

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def submit(self, call):
        (function,) = call.function.args
        name = getattr(function, "func", function).__name__
        inputs = call.inputs | {"folder": call.folder}
        self.calls.append((name, inputs))
        future = Future()
        if self.hangs(name, inputs):
            self.now += call.seconds
            future.set_exception(ChildTimedOut("it took too long"))
        elif self.fails(name, inputs, self.now):
            future.set_result(Failure("it is down"))
        else:
            future.set_result(getattr(self, name)(**inputs))
        return future

    def _spend(self, seconds):
        self.now += self.busy * seconds / self.slots
        return self.busy * seconds

    def _luck(self, *key):
        return np.random.default_rng([self.seed, crc32(repr(key).encode())])

    def survey(self, **_):
        ladders = {"random": ["random"], "expectimax": [f"expectimax:depth={1 + n}" for n in range(self.depths)]}
        kind = self.is_cooperative, self.has_tree
        return Methods(ladders, ["expectimax"], {each.name: each for each in CANDIDATES}, {}, *kind, self.half_rungs)

    def measure_speed(self, trial, **_):
        self._spend(trial)
        return SPEED / self.busy

    def _learnt(self, folder, seconds):
        strength = self.table if folder.startswith("table") else self.deep
        return strength(seconds) + self.training_luck * self._luck(folder).normal()

    def learn(self, config, folder, **_):
        before, curve = self.trained.get(folder.name, (0.0, []))
        after = config["steps"] / SPEED
        for seconds in np.linspace(before, after, 5)[bool(curve) :].tolist():
            figures = {"steps": round(seconds * SPEED), "seconds": seconds, "cpu_seconds": seconds, "win_rate": None}
            strength = self._learnt(folder.name, seconds)
            figures |= {"mean_score": strength, "exploitability": RANDOM_EXPLOITABILITY - strength}
            curve = [*curve, Evaluation(stage="ppo", **figures)]
        self.trained[folder.name] = after, curve
        return Trained(self._spend(after - before), after - before, curve, can_guide="deep" in folder.name)

    def _strength(self, spec):
        """And its seconds for an episode."""
        depth = float(found[1]) if (found := re.search(r"depth=([\d.]+)", spec)) else 0
        cost = 0.02 * 2**depth
        if spec.endswith(".safetensors"):
            folder = Path(spec).parts[-3]
            return self._learnt(folder, self.trained[folder][0]) + self.guided * bool(depth), cost
        return self.search(depth) if depth else 0.0, cost

    def _in_matches(self, spec):
        return self._strength(spec)[0] + self.bullying * ("table" in spec)

    def play_block(self, specs, episodes, purpose, sampling, **_):
        strength, cost = self._strength(specs[0])
        mean = self._in_matches(specs[0]) - sum(map(self._in_matches, specs[1:]))
        count = len(episodes)
        scores = mean + self.playing_luck * self._luck(specs, purpose, episodes.start).normal(size=count)
        played = Episodes(np.full(count, DRAW), scores, np.full(count, 10), cost * count, None, moves=10 * count)
        found = Exploitability(RANDOM_EXPLOITABILITY - strength) if sampling else None
        block = Block(self._seated(played, episodes, bool(specs[1:])), self._spend(cost * count), latency_ms=100 * cost)
        return block._replace(cpu_share=1 / self.busy, exploitability=found)

    def _seated(self, played, episodes, has_opponent):
        game, _ = shell(self.game)
        if not (players := len(game.players)):
            return played
        rotation = players if has_opponent else 1
        colours = np.array(episodes) % rotation
        played = replace(played, colours=colours, rotation=rotation)
        if not game.has_general_payoffs:
            return played
        is_own = (colours[:, None] == np.arange(players)) | self.is_cooperative
        scores = self.pot + played.scores[:, None] * np.where(is_own, 1, -1 / (players - 1))
        seats = {"seat_scores": scores, "seat_results": np.full(scores.shape, DRAW)}
        return replace(played, scores=self.pot + played.scores, has_general_payoffs=True, **seats)

    def compare(self, minutes=10, plan=None, ms=None, by=None):
        """With a plan and more minutes, it builds on that."""
        game, record = shell(self.game)
        self.plan = plan = plan or Plan(game=record, minutes=0, overrides=[], ms=ms, by=by)
        if minutes > plan.minutes:
            plan.begin_pass(60 * max(minutes - plan.minutes, minutes / 2))
            plan.minutes = minutes
        scheduler = Scheduler(self, {}, plan.seconds, plan.seconds - plan.spent, self.now, clock=self)
        session = Session(game, "the game", plan, scheduler, Path("runs"), lambda text: None)
        session.save = lambda: None
        return session.run()


TABLE = {"game": "pig:players=3", "pot": 100.0}
TEAM = {"game": "pig:players=3", "is_cooperative": True}
POKER = {"game": "leduc", "has_tree": True}


def error_rates(runs, truth, **world):
    """How often it names a winner, and how often its interval holds the true difference."""
    verdicts = [World(seed, **world).compare().verdict for seed in range(runs)]
    holds = [each.difference.interval[0] <= truth <= each.difference.interval[1] for each in verdicts]
    return np.mean([bool(each.winner) for each in verdicts]), np.mean(holds)


if __name__ == "__main__":
    weak = {"search": lambda depth: 5.0}
    worlds = {
        "One player": {},
        "One player, and little luck in training": {"training_luck": 0.05},
        "One player, and weaker searches": weak,
        "Two players": {"game": "connect4"},
        "Three players": TABLE,
        "A team": TEAM,
        "Poker": POKER,
        "Poker, and weaker searches": POKER | weak,
    }
    rows = ([name, *(f"{rate:.1%}" for rate in error_rates(400, 0, **world))] for name, world in worlds.items())
    print_table(["The simulated game", "It names a winner", "Its interval holds the truth"], rows)
