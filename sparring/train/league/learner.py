"""The league as one learner of a run, whose players take turns to train."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from pydantic import Field

from sparring.agents.agent import Agent
from sparring.agents.network import NetworkAgent, PlayOptions
from sparring.agents.opponent import AgentOpponent
from sparring.agents.registry import find_checkpoint
from sparring.checkpoints.checkpoint import MAIN, Checkpoint, checkpoint_path
from sparring.checkpoints.files import Arrays, prefixed, under
from sparring.checkpoints.networks import load_network, network_checkpoint
from sparring.configs.options import Options
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.needs import rules
from sparring.evaluate.matches.episodes import play
from sparring.models.network import Network
from sparring.models.options import NetworkOptions
from sparring.train.algorithms.deep_learner import initial_network
from sparring.train.algorithms.vtrace import VTrace, VTraceOptions
from sparring.train.job import Job
from sparring.train.league.matchmaking import MatchmakingOptions, is_due_for_snapshot, pick_opponent
from sparring.train.league.opponents import OpponentPool, ResultRecorder, points
from sparring.train.league.roster import Member, Role, Roster
from sparring.train.league.standings import LeagueTable
from sparring.train.learner import Learner

RESET_CHANCES = {"main-exploiter": 1.0, "league-exploiter": 0.25}


class OtherSideOptions(Options):
    expert: str | None = None
    """The agent that is recorded and cloned for its start, as the run's `record` and `clone` say. By default none."""
    start: str | None = None
    """A checkpoint or run to start from instead."""
    network: NetworkOptions = NetworkOptions()
    """The shape of its networks."""
    win: float = 0.0
    """Its reward.win. It shares the run's scale and discount."""
    loss: float = 0.0
    """Its reward.loss."""


class LeagueOptions(Options):
    other: OtherSideOptions = OtherSideOptions()
    """The side that the run's game does not name."""
    main_exploiters: int = Field(1, ge=0, le=16)
    """On each side, besides its main agent."""
    league_exploiters: int = Field(1, ge=0, le=16)
    """Likewise."""
    matchmaking: MatchmakingOptions = MatchmakingOptions()
    """Whom the main agents play."""
    rollouts: int = Field(4, ge=1)
    """In a player's turn. Its opponent for new games is drawn before each turn."""
    main_turns: int = Field(2, ge=1, le=100)
    """A main agent's turns for each of an exploiter's."""
    snapshot_steps: int = Field(1_000_000, ge=1)
    """A player's own steps between snapshots: this many if it beats all its targets by then, and at most twice."""
    payoff_episodes: int = Field(100, ge=1, le=100_000)
    """Games that a new snapshot plays against each of the other side's, and against the game's script."""
    learner: VTraceOptions = VTraceOptions()
    """How every player learns. Its `events` pay only the run's own side."""


def _two_sides(game: Env) -> str | None:
    if game.players:
        return f"is for sides that choose at once; for {game.name}, use the preset selfplay"
    if len(game.simulator.definition.sides) < 2:
        return f"needs two sides, and {game.name} has no other side for an opponent to play"
    return None


class League(Learner):
    """Its checkpoint is the main agent of the run's own side. Its steps are those of all players together."""

    name = "league"
    summary = "a league of both sides' players."
    Options = LeagueOptions
    needs = (rules, _two_sides)
    must_sample = True  # as its players do when they are trained and rated: a predictable one is easily exploited

    @classmethod
    def check_config(cls, config: Any) -> None:
        options = config.stages[cls.name]
        has_starts = config.has_first_policy and (options.other.expert or options.other.start)
        if options.learner.kl_coef and not has_starts:
            raise ValueError("league.learner.kl_coef needs a start for both sides to stay near")
        if config.opponent or config.rounds > 1 or config.last_stage != cls.name:
            raise ValueError(
                "a league is the last stage and finds its own opponents; remove opponent, rounds and any later stage"
            )
        if config.evaluation.regret:
            raise ValueError(
                "the optimum is that against the game's own script, so evaluation.regret takes no opponent"
            )

    @classmethod
    def named_agents(cls, game: Env, options: LeagueOptions) -> list[tuple[str, Env, str]]:
        other = options.other
        return [("league.other", game.other_side(), spec) for spec in (other.start, other.expert) if spec]

    @classmethod
    def with_absolute_paths(cls, options: LeagueOptions) -> LeagueOptions:
        return options.model_copy(update={"other": options.other.with_absolute_paths("start", "expert")})

    @classmethod
    def for_trial(cls, options: LeagueOptions) -> tuple[type[Learner], Any]:
        return VTrace.for_trial(options.learner)

    def __init__(self, job: Job, options: LeagueOptions) -> None:
        super().__init__(job, options)
        self.turn = 0
        own = job.game.simulator
        self.games = (own, own.other_side())
        reward = job.reward.model_copy(update={"win": options.other.win, "loss": options.other.loss})
        other = replace(job, game=self.games[1], network=options.other.network, reward=reward, start=None)
        other = replace(other, start=_other_start(other, self.games[1].side, options.other))
        self.starts = [_start_of(each) for each in (job, other)]
        self.roster = Roster()
        self.agents: dict[int, Agent] = {}
        self.learners: dict[int, VTrace] = {}
        counts: dict[Role, int] = {
            "main": 1,
            "main-exploiter": options.main_exploiters,
            "league-exploiter": options.league_exploiters,
        }
        for (side, each), (role, count) in product(enumerate((job, other)), counts.items()):
            for number in range(count):
                name = f"{self.games[side].side}-{role}{number + 1 if count > 1 else ''}"
                self._enrol(Member(name=name, side=side, role=role, is_frozen=False), each)
        self.schedule = [
            number
            for turn in range(options.main_turns)
            for number in self.learners
            if not turn or self.roster.members[number].role == "main"
        ]

    def _enrol(self, member: Member, job: Job) -> None:
        number, other = len(self.roster.members), 1 - member.side
        self.roster.members.append(member)
        like = self._agent(other, self.starts[other])
        pool = OpponentPool(
            self.games[other], lambda: self.roster.members[number].opponent, self.agents.__getitem__, like
        )
        game = self.games[member.side].against(ResultRecorder(pool, lambda *result: self.roster.add(number, *result)))
        seed = int(np.random.SeedSequence([job.seed, number]).generate_state(1)[0])
        options = self.options.learner.model_copy(update={"events": {}} if member.side else {})
        learner = VTrace(replace(job, game=game, start=self.starts[member.side], seed=seed), options)
        self.learners[number] = learner
        self.agents[number] = agent = self._agent(member.side, self.starts[member.side])
        agent.network = learner.network  # so that it plays as it now stands

    def _agent(self, side: int, checkpoint: Checkpoint) -> NetworkAgent:
        job = self.job
        return NetworkAgent(self.games[side], PlayOptions(sample=True), job.threads, checkpoint, job.device.type)

    def _iterations(self, total: int) -> Iterator[None]:
        for side, start in enumerate(() if self.num_timesteps else self.starts):
            self._freeze(Member(name=f"{self.games[side].side}-start", side=side, role="start", is_frozen=True), start)
            self._store(start, MAIN.format(side=self.games[side].side))
        while self.num_timesteps < total:
            number = self.schedule[self.turn % len(self.schedule)]
            random = np.random.default_rng([self.job.seed, self.turn])
            member, learner = self.roster.members[number], self.learners[number]
            member.opponent = pick_opponent(self.roster, number, self.options.matchmaking, random)
            for _ in range(self.options.rollouts):
                learner.train_iteration(remaining=1 - self.num_timesteps / total)
            member.steps, self.turn = learner.num_timesteps, self.turn + 1
            self.num_timesteps = sum(each.num_timesteps for each in self.learners.values())
            if is_due_for_snapshot(self.roster, number, self.options.snapshot_steps):
                self._snapshot(number)
                if random.random() < RESET_CHANCES.get(member.role, 0):
                    learner.optimiser.reset(load_network(self.starts[member.side]))
                    learner.rescale_start()
                    self.roster.forget(number)
            for main in self._mains() if self.num_timesteps >= total else ():
                if self.roster.members[main].steps > self.roster.members[main].snapshot_at:
                    self._snapshot(main)
            yield

    @property
    def network(self) -> Network:
        """The main agent's, which callbacks play."""
        return self.learners[self._mains()[0]].network

    def _mains(self) -> list[int]:
        return [number for side in (0, 1) for number in self.roster.find(side, False, "main")]

    def _snapshot(self, number: int) -> None:
        member, checkpoint = self.roster.members[number], self.learners[number].checkpoint()
        member.snapshot_at = member.steps
        earlier = sum(each.name.rpartition("-")[0] == member.name for each in self.roster.members if each.is_frozen)
        snapshot = member.model_copy(update={"name": f"{member.name}-{earlier + 1}", "is_frozen": True})
        frozen, start = self._freeze(snapshot, checkpoint), self.roster.find(1 - member.side, True)[0]
        game, episodes = self.games[member.side], self.options.payoff_episodes
        results = play(game, self.agents[frozen], episodes, self.job.seed, Purpose.SELECT).results
        self.metrics.record(f"against_script/{member.name}", points(results).mean())
        self.metrics.record(f"against_start/{member.name}", self.roster.win_rate(frozen, start))
        self.metrics.record(f"rating/{member.name}", self.roster.ratings()[frozen])
        if member.role == "main":
            self._store(checkpoint, MAIN.format(side=game.side))
            LeagueTable.of(self.roster, [each.side for each in self.games]).save(self.job.folder)

    def _freeze(self, member: Member, checkpoint: Checkpoint) -> int:
        """Adds a snapshot, and plays it against each of the other side's."""
        number, episodes = len(self.roster.members), self.options.payoff_episodes
        self._store(checkpoint, member.name)
        self.roster.members.append(member)
        self.agents[number] = self._agent(member.side, checkpoint)
        for other in self.roster.find(1 - member.side, True):
            game = self.games[member.side].against(AgentOpponent(self.agents[other]))
            results = play(game, self.agents[number], episodes, self.job.seed, Purpose.SELECT).results
            self.roster.add(number, other, float(points(results).sum()), episodes)
        return number

    def _store(self, checkpoint: Checkpoint, name: str) -> None:
        checkpoint.with_header(sample=True).save(checkpoint_path(self.job.folder, name))

    def drain_metrics(self) -> dict[str, float]:
        by_player = {}
        for number, learner in self.learners.items():
            metrics = learner.drain_metrics()
            for tag in metrics.keys() & {"rollout/win_rate", "train/entropy", "train/anchor_kl"}:
                by_player[f"{tag.partition('/')[2]}/{self.roster.members[number].name}"] = metrics[tag]
        return by_player

    def checkpoint(self) -> Checkpoint:
        return self.learners[self._mains()[0]].checkpoint().with_header(steps=self.num_timesteps)

    def arrays(self) -> Arrays:
        roster = np.frombuffer(self.roster.model_dump_json().encode(), np.uint8)
        arrays = {"roster": roster, "turn": np.array([self.turn])}
        for number, learner in self.learners.items():
            arrays |= prefixed(f"player{number}", learner.arrays())
        return arrays

    def restore(self, arrays: Arrays, steps: int) -> None:
        self.num_timesteps, self.turn = steps, int(arrays["turn"][0])
        self.roster = Roster.model_validate_json(arrays["roster"].tobytes())
        for number, member in enumerate(self.roster.members):
            if member.is_frozen:
                snapshot = Checkpoint.load(checkpoint_path(self.job.folder, member.name))
                self.agents[number] = self._agent(member.side, snapshot)
            else:
                self.learners[number].restore(under(f"player{number}", arrays), member.steps)


def _start_of(job: Job) -> Checkpoint:
    return job.start or network_checkpoint(initial_network(job), job.game, job.reward, learner="league", steps=0)


def _other_start(job: Job, side: str, options: OtherSideOptions) -> Checkpoint | None:
    if not job.clone_expert:  # a dry run, which has no folder
        return None
    if (kept := checkpoint_path(job.folder, f"{side}-start")).exists():
        return Checkpoint.load(kept)
    if options.start:
        return find_checkpoint(options.start, job.game)
    return job.clone_expert(job, options.expert) if options.expert else None
