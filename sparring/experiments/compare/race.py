"""Finds each side's champion: searches climb, learners race, and the finalists train again with new seeds.

All of it plays episodes that the verdict never does.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import ceil, inf

from sparring.envs.core.dice import MAX_SEED
from sparring.errors import UserError
from sparring.experiments.compare.matches.climbing import JUDGED, Climb, Limits, climbed, trusted_rung
from sparring.experiments.compare.matches.referee import Pairing, Player, Referee, merits_of
from sparring.experiments.compare.methods import FINE_TUNED, OPTIMAL, RANDOM, SOLVERS, TRACES
from sparring.experiments.compare.plan import FEWEST_SEEDS, ROUNDS, Champion
from sparring.experiments.compare.roster import Roster
from sparring.experiments.compare.training import SHORTEST_ORDER, Trainer, common_level

# Each stage takes its part of the time that is left, so none passes an overrun on to a single other.
SHARES = {"climb": 10, "round 1": 16, "round 2": 8, "round 3": 8, "confirm": 36, "choose": 8, "judge": 14}
JUDGING = SHARES["judge"] / sum(SHARES.values())
RANKING = 0.15  # of a round
RACE_EPISODES = 1000
SHORTEST_START = 3.0  # seconds for a learner's trial and first run. Settings that wouldn't get them are not tried
KEPT = 1 / 3  # of the deep learners, from one round to the next
MOST_OF_A_FAMILY = 2
MOST_SEEDS = 20
CHAMPIONS_PART = 0.35  # of the judging, for each
# Of the time that a champion may think:
OPPONENTS_PART = 0.06  # everyone plays it
TEACHERS_PART = 0.03  # a clone needs many games
UNTRIED = "there was no time to try them"


class Race:
    def __init__(self, roster: Roster, trainer: Trainer, referee: Referee, say: Callable[[str], None]) -> None:
        self.roster = roster
        self.plan = roster.plan
        self.candidates = roster.methods.candidates
        self.trainer = trainer
        self.referee = referee
        self.scheduler = referee.scheduler
        self.say = say
        self.climbs: dict[str, Climb] = {}  # by family

    @property
    def limits(self) -> Limits:
        """By all the minutes, and not this pass's, since the learners too keep what they have had."""
        judging = 60 * self.plan.minutes * self.scheduler.slots * JUDGING
        contest = self.referee.contest
        seats = contest.rotation - 1 if contest.kind == "table" else 1  # that an agent fills against another
        return Limits(judging * CHAMPIONS_PART / JUDGED / seats, self.plan.ms)

    def run(self) -> None:
        """Skips whatever the plan says is done."""
        self.trainer.train_due()
        stages: dict[str, Callable[[float], None]] = {"climb": self.climb}
        stages |= {name: partial(self.round, number) for number, name in enumerate(ROUNDS, 1)}
        stages |= {"confirm": self.confirm, "choose": self.choose}
        for name, stage in stages.items():
            if name not in self.plan.done:
                shares = sum(share for other, share in SHARES.items() if other not in self.plan.done)
                stage(max(0.0, self.scheduler.left) * SHARES[name] / shares)
                self.plan.done.append(name)
                self.trainer.save()

    def any_has_recovered(self) -> bool:
        """Tries once more each method that has failed."""
        failed = list(self.plan.failures)
        self.say(f"Trying again: {', '.join(failed)}")
        self.trainer.try_failed_again()
        agents = [self.roster.agent(name) for name in failed if name in self.roster.families]
        opponent = self.roster.agent(RANDOM) if self.referee.contest.agents_meet else None
        self.referee.play([Pairing(agent, opponent, 2) for agent in agents], 0)
        return len(self.plan.failures) < len(failed) or any(self.referee.sample(each, opponent) for each in agents)

    def climb(self, seconds: float) -> None:
        plan = self.plan
        roster = self.roster
        deadline = self.scheduler.now() + seconds
        self.say(f"Trying the agents that need no training: {', '.join(roster.ladders)}")
        ladders = {family: list(map(roster.agent, specs)) for family, specs in roster.ladders.items()}
        random = ladders.pop(RANDOM)
        climbs = climbed(self.referee, {RANDOM: random}, {}, random[0], self.limits._replace(ms=None), 0)
        self._note(climbs)
        if not climbs[RANDOM].rungs:
            raise UserError(f"{self.trainer.game.name} can't be played: {plan.failures[RANDOM]}")
        half_rungs = {roster.agent(rung): roster.agent(half) for rung, half in roster.methods.half_rungs.items()}
        climbs |= climbed(self.referee, ladders, half_rungs, random[0], self.limits, 0.7 * seconds)
        self._note(climbs)
        plan.agents = {rung.name: probe for climb in climbs.values() for rung, probe in climb.rungs.items()}
        self._choose_rival(self._contenders(climbs), max(seconds / 4, deadline - self.scheduler.now()))
        samples = {agent: sample for agent in map(roster.agent, plan.agents) if (sample := self.referee.sample(agent))}
        for agent, merit in merits_of(samples).items():  # now with the playoff's episodes
            plan.agents[agent.name].score = merit
        if self.referee.contest.agents_meet and plan.opponent not in plan.agents:
            plan.opponent = (self._cheap_agents(OPPONENTS_PART) or [RANDOM])[-1]

    def _choose_rival(self, contenders: Sequence[Player], seconds: float) -> None:
        """The optimum, or else the rival of an earlier pass, keeps its place unless it is clearly beaten."""
        plan = self.plan
        favourites = [self.roster.agent(name) for name in (OPTIMAL, plan.rival) if name and name in plan.agents]
        classic = [each for each in dict.fromkeys([*contenders, *favourites]) if self._is_fair_classic(each.name)]
        plan.rival = self._playoff(classic, seconds, *favourites[:1]).name if classic else None
        if plan.rival:
            self.say(f"The best of them is {plan.rival}")

    def _playoff(self, players: Sequence[Player], seconds: float, favourite: Player | None = None) -> Player:
        winner = self.referee.best_of(players, seconds, favourite)
        climb = next((each for each in self.climbs.values() if winner in each.rungs), None)
        return trusted_rung(self.referee, climb, winner, players) if climb else winner

    def _is_fair_classic(self, name: str) -> bool:
        probe = self.plan.agents[name]
        return not (name == RANDOM or probe.is_deep or probe.is_bound)

    def _contenders(self, climbs: dict[str, Climb]) -> list[Player]:
        """For a playoff, the cheapest first. Where agents meet it is a round robin, and so must be small."""
        rungs = {rung: probe for climb in climbs.values() for rung, probe in climb.rungs.items()}
        if self.referee.contest.agents_meet:
            rungs = {rung: rungs[rung] for climb in climbs.values() for rung in climb.best_first[:2]}
        return sorted(rungs, key=lambda rung: rungs[rung].thinking)

    def _note(self, climbs: dict[str, Climb]) -> None:
        plan = self.plan
        self.climbs |= climbs
        for family, climb in climbs.items():
            failure = climb.failure
            if climb.rungs:
                if climb.limit and not climb.flat:
                    plan.limits[list(climb.rungs)[-1].name] = climb.limit
            elif failure and family == OPTIMAL and (failure.is_timeout or "too large" in failure.reason):
                plan.left_out[family] = "the game is too large to solve in this time"
            elif failure and (family == OPTIMAL or failure.is_refusal):
                plan.left_out[family] = failure.reason
            elif failure:
                plan.failures[climb.ladder[0].name] = failure.reason
            else:
                plan.left_out[family] = str(climb.refusal)

    def _cheap_agents(self, part: float) -> list[str]:
        """Those better than random play that need only that part of a champion's time, the best last."""
        agents = self.plan.agents
        cheap = [name for name, probe in agents.items() if probe.thinking <= part * self.limits.thinking]
        better = [name for name in cheap if agents[name].score > agents[RANDOM].score and name not in SOLVERS]
        return sorted(better, key=lambda name: (agents[name].score, -agents[name].thinking))

    def round(self, number: int, seconds: float) -> None:
        plan = self.plan
        deadline = self.scheduler.now() + seconds
        if number == 1:
            self._enter(seconds)
        elif self.trainer.fixed_steps:
            return
        is_last = number == len(ROUNDS) or bool(self.trainer.fixed_steps)
        if is_last:  # a clone is made once, so the user's teachers wait for the round with the most time
            plan.survivors = list(dict.fromkeys([*plan.survivors, *self._taught()]))
        if not plan.survivors:
            return
        runs = [plan.entries[name].race for name in plan.survivors]
        training = max(seconds / 2, deadline - self.scheduler.now() - RANKING * seconds)
        level = common_level([run.seconds for run in runs], training, self.scheduler.slots)
        if number == 1:
            level = max(level, SHORTEST_ORDER)
        runners = f"{len(runs)} learners and settings" if number == 1 else ", ".join(plan.survivors)
        self.say(f"Round {number} of the race, to about {level:.0f} s each: {runners}")
        for name, run in zip(plan.survivors, runs, strict=True):
            self.trainer.order(plan.entries[name], [run], level, f"round {number}")
        self.trainer.train_due(self.scheduler.now() + max(1.5 * training, self.scheduler.left / 3))
        self._require_a_deep_learner()
        self._narrow(self._ranked(RANKING * seconds, is_last), number, is_last)

    def _enter(self, seconds: float) -> None:
        """Every learner with its defaults, and as many other settings as there is time for."""
        plan = self.plan
        teachers = self._cheap_agents(TEACHERS_PART) or self._cheap_agents(10 * TEACHERS_PART)
        given = {each.teacher for each in self.candidates.values() if each.teacher}
        is_taught = FINE_TUNED in plan.entries or (teachers and teachers[-1] not in given)
        names = [name for name in self.candidates if name != FINE_TUNED or is_taught]
        names = [name for name in names if self.candidates[name].teacher in ("", TRACES, *plan.agents)]
        usual = [name for name in names if not self.candidates[name].setting]
        room = len(plan.entries) + int((1 - RANKING) * seconds * self.scheduler.slots / SHORTEST_START)
        began = self.scheduler.now()
        latest = began + (inf if self.trainer.fixed_steps else self.scheduler.left / 2)

        def in_time() -> Iterator[str]:
            for name in names[: max(room, len(usual))]:
                if self.scheduler.now() <= (latest if name in usual else began + seconds / 2):
                    yield name

        self.trainer.measure_speeds(in_time(), SHORTEST_START)
        plan.survivors = [name for name in names if name in plan.entries and plan.entries[name].speed]
        plan.survivors = [name for name in plan.survivors if name not in plan.failures]
        untried = [name for name in names if name not in {*plan.survivors, *plan.failures}]
        if missed := [name for name in untried if name in usual]:
            plan.left_out[", ".join(missed)] = UNTRIED
        if others := len(untried) - len(missed):
            plan.left_out[f"{others} of the further observations and settings"] = UNTRIED
        if FINE_TUNED in plan.survivors:
            entry = plan.entries[FINE_TUNED]
            entry.expert = entry.expert or teachers[-1]
            self.say(f"{FINE_TUNED} records games of {entry.expert}, clones it, and fine-tunes the clone")
        for name in plan.survivors:
            plan.entries[name].expert = self.candidates[name].teacher or plan.entries[name].expert
        self._require_a_deep_learner()
        plan.survivors = [name for name in plan.survivors if not self.candidates[name].teacher]

    def _taught(self) -> list[str]:
        plan = self.plan
        names = [name for name in plan.entries if self.candidates[name].teacher and name not in plan.failures]
        return [name for name in names if plan.entries[name].expert in (TRACES, *plan.agents)]

    def _require_a_deep_learner(self) -> None:
        plan = self.plan
        failed = [name for name in plan.failures if name in self.candidates and self.candidates[name].is_deep]
        if failed and not any(self.candidates[name].is_deep and name not in failed for name in plan.survivors):
            raise UserError(f"every deep learner failed. {failed[0]}: {plan.failures[failed[0]]}")

    def _ranked(self, seconds: float, is_last: bool) -> dict[str, float]:
        """The survivors and the classic rival, best first. A network counts by the best of its ways to play."""
        plan = self.plan
        roster = self.roster
        trained = [name for name in plan.survivors if plan.entries[name].race.curve and name not in plan.failures]
        if skipped := [name for name in plan.survivors if name not in {*trained, *plan.failures}]:
            plan.left_out[", ".join(skipped)] = UNTRIED
        players = {roster.learner(name): name for name in trained}
        for name in trained:
            if (is_last or self.candidates[name].learns_by_search) and (search := roster.race_search(name)):
                players[roster.learner(name, search)] = name
        if plan.rival:
            players[roster.agent(plan.rival)] = plan.rival
        scores: dict[str, float] = {}
        for player, sample in self.referee.standings(list(players), seconds, RACE_EPISODES, self._panel()).items():
            if refusal := self.limits.too_slow(self.referee.latencies.get(player, 0)):
                if player == roster.learner(players[player]):
                    plan.left_out[player.name] = refusal
            else:
                scores.setdefault(players[player], float(sample.values.mean()))
        for name in trained:
            if name not in scores and roster.learner(name).name not in plan.left_out:
                plan.failures[name] = self.referee.failure_of(roster.learner(name)).reason
        return scores

    def _panel(self) -> list[Player]:
        """Weak and strong opponents, so that learners of any strength differ against some."""
        cheap = self._cheap_agents(OPPONENTS_PART)
        names = [RANDOM, *cheap[len(cheap) // 2 :][:1], self.plan.opponent or RANDOM]
        return list(map(self.roster.agent, dict.fromkeys(names)))

    def _narrow(self, scores: dict[str, float], number: int, is_last: bool) -> None:
        plan = self.plan
        ranked = [name for name in scores if name in plan.entries]
        for name in ranked:
            plan.entries[name].scores[number - 1 :] = [scores[name]]
            plan.entries[name].round = number
        deep = self._varied([name for name in ranked if self.candidates[name].is_deep])
        classic = self._hopeful_classics(scores, is_early=number == 1 and not is_last)
        if is_last:
            plan.survivors = deep[:1] + classic[:1]
            return
        count = max(2, ceil(KEPT * len(deep)))
        count += -(count + len(classic)) % self.scheduler.slots  # which idle workers can train for nothing
        plan.survivors = deep[:count] + classic
        scratch = self.roster.methods.from_scratch(deep)
        if scratch and self._taught() and scratch not in plan.survivors:  # to show what pretraining gains
            plan.survivors.append(scratch)

    def _hopeful_classics(self, scores: dict[str, float], is_early: bool) -> list[str]:
        """The best of each family, if it can still become the classic champion. One round doesn't tell."""
        plan = self.plan
        if plan.rival == OPTIMAL and self.referee.contest.optimum_is_best:
            return []
        ranked = [name for name in scores if name in plan.entries and not self.candidates[name].is_deep]
        families = [self.candidates[name].family for name in ranked]
        best = [name for place, name in enumerate(ranked) if families[place] not in families[:place]]
        if is_early:
            return best
        reaches = {name: _reach(plan.entries[name].scores) for name in best}
        to_beat = scores.get(plan.rival or "", -inf)
        return [name for name in best if reaches[name] > to_beat and reaches[name] >= scores[best[0]]]

    def _varied(self, ranked: Sequence[str]) -> list[str]:
        """A short start favours some learners, so no one of them may fill the next round."""
        seen = Counter[str]()
        places = {}
        for name in ranked:
            seen[self.candidates[name].family] += 1
            places[name] = seen[self.candidates[name].family] > MOST_OF_A_FAMILY
        return sorted(ranked, key=places.__getitem__)

    def confirm(self, seconds: float) -> None:
        """The run that won the race was partly lucky, so it is not among the seeds."""
        plan = self.plan
        if not plan.survivors:
            return
        deadline = self.scheduler.now() + seconds
        entries = [plan.entries[name] for name in plan.survivors]
        if not any(run.ordered_in == f"{plan.passes}: confirm" for entry in entries for run in entry.seeds):
            count = self._seed_count(seconds)
            spent = [run.seconds for entry in entries for run in entry.seeds]
            spent += [0.0] * sum(max(0, count - len(entry.seeds)) for entry in entries)
            level = common_level(spent, seconds, self.scheduler.slots)
            if level < SHORTEST_ORDER and not self.trainer.fixed_steps:
                return
            if not any(entry.seeds for entry in entries):  # a longer run gets larger batches
                self.trainer.measure_speeds(plan.survivors, level)
                level = max(SHORTEST_ORDER, common_level(spent, deadline - self.scheduler.now(), self.scheduler.slots))
            for name, entry in zip(plan.survivors, entries, strict=True):
                for number in range(len(entry.seeds) + 1, count + 1):
                    seed = (1000 * (plan.seed + 1) + number) % MAX_SEED
                    entry.seeds.append(plan.new_training(f"{name} seed {number}", seed))
                self.trainer.order(entry, entry.seeds, level, "confirm")
            self.say(f"Training {' and '.join(plan.survivors)} with {count} new seeds, to about {level:.0f} s each")
        self.trainer.train_due()

    def _seed_count(self, seconds: float) -> int:
        """As many as keep all workers busy. A further pass adds seeds if they are what the verdict lacked."""
        plan = self.plan
        slots = self.scheduler.slots
        sides = len(plan.survivors)
        count = slots * ceil(max(FEWEST_SEEDS + 1, FEWEST_SEEDS * sides) / slots) // sides
        earlier = [plan.entries[name].seeds for name in plan.survivors]
        each = sum(max(run.seconds for run in seeds) for seeds in earlier if seeds)
        if each and (plan.lacks_seeds or self.trainer.fixed_steps):
            count = max(count, min(map(len, earlier)) + int(seconds * slots / each))
        return max(min(count, MOST_SEEDS), *map(len, earlier))

    def choose(self, seconds: float) -> None:
        plan = self.plan
        roster = self.roster
        deadline = self.scheduler.now() + seconds
        deep = {
            roster.agent(name): Champion(name)
            for name, probe in plan.agents.items()
            if probe.is_deep and not probe.is_bound
        }
        classic = {roster.agent(plan.rival): Champion(plan.rival)} if plan.rival else {}
        for name in plan.survivors:
            if self.candidates[name].is_deep:  # one seed is enough to choose between its ways to play
                deep[roster.learner(name, seeds=1)] = Champion(name)
            else:
                classic[roster.learner(name)] = Champion(name)
            if roster.race_search(name):
                deep |= self._guided(name, 0.6 * seconds)
        if classic:
            favourite = next((each for each in classic if each.name == OPTIMAL), None)
            plan.classic = classic[self.referee.best_of(list(classic), seconds / 4, favourite)]
        if deep:
            left = max(seconds / 4, deadline - self.scheduler.now())
            plan.deep = deep[self._playoff(list(deep), left)]
            if plan.deep.name in plan.entries:
                plan.deep_folder = roster.runs(plan.deep.name)[0].folder

    def _guided(self, name: str, seconds: float) -> dict[Player, Champion]:
        """The searches that the finalist's network should guide, as far as they are worth a playoff."""
        roster = self.roster
        self.say(f"Trying {name} as the guide of a search")
        families = [family for family in roster.methods.guided if family not in self.plan.left_out]
        players = {
            search: roster.learner(name, search, seeds=1)
            for search, family in roster.families.items()
            if family in families
        }
        searches = {player: search for search, player in players.items()}
        ladders = {f"{name} + {family}": [players[search] for search in roster.ladders[family]] for family in families}
        half_rungs = {
            players[rung]: players[half] for rung, half in roster.methods.half_rungs.items() if half in players
        }
        limits = self.limits._replace(thinking=self.limits.thinking / 2)  # its seeds will share the time
        climbs = climbed(self.referee, ladders, half_rungs, roster.learner(name, seeds=1), limits, seconds)
        self._note(climbs)
        self.plan.searches = [searches[rung] for climb in climbs.values() for rung in climb.rungs]
        return {rung: Champion(name, searches[rung]) for rung in self._contenders(climbs)}


def _reach(scores: Sequence[float]) -> float:
    """What a learner may come to, if longer training gains as much again as its last round did."""
    return scores[-1] + max(0.0, scores[-1] - scores[-2]) if len(scores) > 1 else scores[-1]
