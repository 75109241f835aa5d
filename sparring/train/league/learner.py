"""The league as one learner of a run, whose players take turns to train."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from pydantic import BaseModel

from sparring.agents.exact.histories import listable
from sparring.agents.network import NetworkAgent, PlayOptions
from sparring.agents.opponent import AgentOpponent
from sparring.agents.registry import find_checkpoint
from sparring.checkpoints.checkpoint import MAIN, Checkpoint, CheckpointHeader, checkpoint_path
from sparring.checkpoints.files import Arrays, prefixed, under
from sparring.checkpoints.networks import load_network, network_checkpoint
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.needs import require, rules
from sparring.evaluate.matches.episodes import play
from sparring.models.network import Network
from sparring.train.algorithms.deep_learner import initial_network
from sparring.train.algorithms.vtrace import VTrace
from sparring.train.job import Job
from sparring.train.league.distilling import distilled
from sparring.train.league.matchmaking import is_due_for_snapshot, pick_opponent
from sparring.train.league.opponents import OpponentPool, ResultRecorder
from sparring.train.league.options import LeagueOptions, OtherSideOptions, suited_to
from sparring.train.league.referee import are_partners, referee_for
from sparring.train.league.roster import EQUILIBRIUM, Member, Role, Roster
from sparring.train.league.standings import LeagueTable
from sparring.train.learner import Config, Learner

RESET_CHANCES = {"main-exploiter": 1.0, "league-exploiter": 0.25}
ANSWERS = 10  # how often a mixture is distilled, besides early in a run
STEPS_PER_UPDATE = 4000  # of the league so far, for each update of a distillation
FEWEST_UPDATES, MOST_UPDATES = 50, 2000


def _two_sides(game: Env) -> str | None:
    if game.players:
        return f"is for sides that choose at once; for {game.name}, use the preset selfplay"
    if len(game.simulator.definition.sides) < 2:
        return f"needs two sides, and {game.name} has no other side for an opponent to play"
    return None


def _opponents(game: Env) -> str | None:
    return f"needs opponents, and the sides of {game.name} are partners" if are_partners(game) else None


class League(Learner):
    """Its checkpoint is the answer of the run's own side. Its steps are those of all players together."""

    name = "league"
    summary = "a league of both sides' players."
    Options = LeagueOptions
    needs = (rules, _two_sides)
    must_sample = True  # as its players do when they are trained and rated: a predictable one is easily exploited

    @classmethod
    def defaults(cls, game: Env, steps: int, options: LeagueOptions) -> Config:
        return {cls.name: suited_to(game, steps)}

    @classmethod
    def check(cls, job: Job, options: LeagueOptions) -> None:
        super().check(job, options)
        if options.answer == "mixture" or options.matchmaking.equilibrium:
            require(job.game, "a league's mixture", listable, _opponents)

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
        self.mixes = options.answer == "mixture" and not any(each.header.options.get("lstm") for each in self.starts)
        self.roster = Roster(measure=options.measure, are_partners=are_partners(own))
        self.agents: dict[int, NetworkAgent] = {}
        self.referee = referee_for(self.games, self.agents, options.payoff_episodes, job.seed)
        self.equilibria: dict[int, dict[int, float]] = {}  # by side, until the next snapshot
        self._set_answers(self.starts)
        self.answered_at = 0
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
        if self.roster.are_partners:
            self.partner = self.agents[self._mains()[1]]

    def _enrol(self, member: Member, job: Job) -> None:
        number = len(self.roster.members)
        other = 1 - member.side
        self.roster.members.append(member)
        like = self._agent(other, self.starts[other])
        pool = OpponentPool(self.games[other], lambda: self._opponents_of(number), self.agents.__getitem__, like)
        game = self.games[member.side].against(ResultRecorder(pool, lambda: self.roster, number))
        seed = int(np.random.SeedSequence([job.seed, number]).generate_state(1)[0])
        options = self.options.learner.model_copy(update={"events": {}} if member.side else {})
        learner = VTrace(replace(job, game=game, start=self.starts[member.side], seed=seed), options)
        self.learners[number] = learner
        self.agents[number] = agent = self._agent(member.side, self.starts[member.side])
        agent.network = learner.network  # so that it plays as it now stands

    def _opponents_of(self, number: int) -> dict[int, float]:
        member = self.roster.members[number]
        if member.opponent != EQUILIBRIUM:
            return {member.opponent: 1.0}
        if (other := 1 - member.side) not in self.equilibria:
            self.equilibria[other] = _fielded(self.roster.mixture(other))
        return self.equilibria[other]

    def _agent(self, side: int, checkpoint: Checkpoint) -> NetworkAgent:
        job = self.job
        return NetworkAgent(self.games[side], PlayOptions(sample=True), job.threads, checkpoint, job.device.type)

    def _iterations(self, total: int) -> Iterator[None]:
        if not self.num_timesteps:
            self._freeze_starts()
        while self.num_timesteps < total:
            number = self.schedule[self.turn % len(self.schedule)]
            random = np.random.default_rng([self.job.seed, self.turn])
            member = self.roster.members[number]
            learner = self.learners[number]
            member.opponent = pick_opponent(self.roster, number, self.options.matchmaking, random)
            for _ in range(self.options.rollouts):
                learner.train_iteration(remaining=1 - self.num_timesteps / total)
            member.steps = learner.num_timesteps
            self.turn = self.turn + 1
            self.num_timesteps = sum(each.num_timesteps for each in self.learners.values())
            if is_due_for_snapshot(self.roster, number, self.options.snapshot_steps, waits=not self.mixes):
                self._snapshot(number)
                if random.random() < RESET_CHANCES.get(member.role, 0):
                    learner.optimiser.reset(load_network(self.starts[member.side]))
                    learner.rescale_start()
                    self.roster.forget(number)
            if self.num_timesteps >= total:
                self._last_snapshots()
            if self.mixes and self._is_due_for_answers(total):
                mixtures = self._mixtures()
                self._publish([self._distilled(side, mixtures) for side in (0, 1)], mixtures)
            yield

    def _freeze_starts(self) -> None:
        for side, start in enumerate(self.starts):
            self._freeze(Member(name=f"{self.games[side].side}-start", side=side, role="start", is_frozen=True), start)
            self._store(start, MAIN.format(side=self.games[side].side))

    def _last_snapshots(self) -> None:
        """Of each main agent that has trained since its latest."""
        for main in self._mains():
            if self.roster.members[main].steps > self.roster.members[main].snapshot_at:
                self._snapshot(main)

    @property
    def network(self) -> Network:
        """The main agent's, which callbacks play."""
        return self.learners[self._mains()[0]].network

    def _mains(self) -> list[int]:
        return [number for side in (0, 1) for number in self.roster.find(side, False, "main")]

    def _snapshot(self, number: int) -> None:
        member = self.roster.members[number]
        checkpoint = self.learners[number].checkpoint()
        member.snapshot_at = member.steps
        earlier = sum(each.name.rpartition("-")[0] == member.name for each in self.roster.members if each.is_frozen)
        snapshot = member.model_copy(update={"name": f"{member.name}-{earlier + 1}", "is_frozen": True})
        self._log(self._freeze(snapshot, checkpoint), member.name)
        if member.role == "main" and not self.mixes:
            answers = [checkpoint if side == member.side else self.answers[side] for side in (0, 1)]
            self._publish(answers, self._mixtures())

    def _log(self, snapshot: int, player: str) -> None:
        roster = self.roster
        side = self.roster.members[snapshot].side
        episodes = self.options.payoff_episodes
        scripted = play(self.games[side], self.agents[snapshot], episodes, self.job.seed, Purpose.SELECT)
        others = roster.find(1 - side, True)
        word = "with" if roster.are_partners else "against"
        self.metrics.record(f"{word}_script/{player}", roster.worth(scripted.results, scripted.scores).mean())
        self.metrics.record(f"{word}_start/{player}", roster.payoff(snapshot, others[0]))
        if roster.are_partners:
            self.metrics.record(f"joint_{roster.measure}/{player}", roster.payoff(snapshot, others[-1]))
        elif roster.measure == "score":
            self.metrics.record(f"worst_score/{player}", min(roster.payoff(snapshot, other) for other in others))
        else:
            self.metrics.record(f"rating/{player}", roster.ratings()[snapshot])

    def _is_due_for_answers(self, total: int) -> bool:
        """At even steps of the run, and whenever its steps have grown fourfold, since it may be stopped early."""
        before = self.answered_at
        steps = self.num_timesteps
        has_news = any(member.is_frozen and member.steps for member in self.roster.members)
        return has_news and (steps * ANSWERS // total > before * ANSWERS // total or steps >= 4 * before)

    def _mixtures(self) -> list[dict[int, float]]:
        return [] if self.roster.are_partners else [self.referee.mixture(self.roster, side) for side in (0, 1)]

    def _distilled(self, side: int, mixtures: list[dict[int, float]]) -> Checkpoint:
        other = 1 - side
        # In half of the games the other side's start leads it off the usual lines, where an exploiter would go.
        start = self.roster.find(other, True)[0]
        rivals = _fielded(mixtures[other]) | {start: 1 + mixtures[other][start]}
        pool = OpponentPool(self.games[other], lambda: rivals, self.agents.__getitem__, self.agents[start])
        game = self.games[side].against(AgentOpponent(pool))
        teachers = [(self.agents[number], chance) for number, chance in _fielded(mixtures[side]).items()]
        updates = min(max(self.num_timesteps // STEPS_PER_UPDATE, FEWEST_UPDATES), MOST_UPDATES)
        main = self.learners[self._mains()[side]].checkpoint().with_header(learner=self.name, steps=self.num_timesteps)
        return distilled(game, teachers, main, updates, self.job.seed)

    def _set_answers(self, answers: list[Checkpoint]) -> None:
        self.answers = answers
        self.exploitability = self.referee.exploitability([self._agent(*each) for each in enumerate(answers)])

    def _publish(self, answers: list[Checkpoint], mixtures: list[dict[int, float]]) -> None:
        """Makes the run's folder stand for these."""
        self._set_answers(answers)
        self.answered_at = self.num_timesteps
        sides = [game.side for game in self.games]
        for side, answer in zip(sides, answers, strict=True):
            self._store(answer, MAIN.format(side=side))
        LeagueTable.of(self.roster, sides, mixtures, self.exploitability).save(self.job.folder)

    def _freeze(self, member: Member, checkpoint: Checkpoint) -> int:
        """Adds a snapshot, and plays it against each of the other side's."""
        number = len(self.roster.members)
        self._store(checkpoint, member.name)
        self.roster.members.append(member)
        self.agents[number] = self._agent(member.side, checkpoint)
        for other, total in self.referee.results(self.roster, number):
            self.roster.add(number, other, total, self.options.payoff_episodes)
        self.equilibria.clear()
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
        answer = self.answers[0] if self.mixes else self.learners[self._mains()[0]].checkpoint()
        return answer.with_header(steps=self.num_timesteps)

    def arrays(self) -> Arrays:
        arrays = {"roster": _as_array(self.roster), "turn": np.array([self.turn])}
        arrays["answered_at"] = np.array([self.answered_at])
        for side, answer in enumerate(self.answers):
            arrays |= prefixed(f"answer{side}", answer.arrays) | {f"header{side}": _as_array(answer.header)}
        for number, learner in self.learners.items():
            arrays |= prefixed(f"player{number}", learner.arrays())
        return arrays

    def restore(self, arrays: Arrays, steps: int) -> None:
        self.num_timesteps = steps
        self.turn = int(arrays["turn"][0])
        self.answered_at = int(arrays.get("answered_at", [0])[0])
        self.roster = Roster.model_validate_json(arrays["roster"].tobytes())
        self.roster.are_partners = are_partners(self.games[0])  # which an older run has not stored
        self._set_answers([self._stored_answer(arrays, side) for side in (0, 1)])
        for number, member in enumerate(self.roster.members):
            if member.is_frozen:
                snapshot = Checkpoint.load(checkpoint_path(self.job.folder, member.name))
                self.agents[number] = self._agent(member.side, snapshot)
            else:
                self.learners[number].restore(under(f"player{number}", arrays), member.steps)

    def _stored_answer(self, arrays: Arrays, side: int) -> Checkpoint:
        if (header := arrays.get(f"header{side}")) is not None:
            weights = {name: arrays[f"answer{side}.{name}"] for name in self.starts[side].arrays}
            return Checkpoint(CheckpointHeader.model_validate_json(header.tobytes()), weights)
        main = checkpoint_path(self.job.folder, MAIN.format(side=self.games[side].side))  # all that an older run has
        return Checkpoint.load(main) if main.exists() else self.starts[side]


def _as_array(model: BaseModel) -> np.ndarray:
    return np.frombuffer(model.model_dump_json().encode(), np.uint8)


def _fielded(mixture: dict[int, float]) -> dict[int, float]:
    return {number: chance for number, chance in mixture.items() if chance}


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
