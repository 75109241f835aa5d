"""Tells how a league's snapshots fare against each other: by games or, where the game's tree is small, exactly."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sparring.agents.agent import Agent
from sparring.agents.exact import cfr
from sparring.agents.exact.exploitability import exploitability, policy_of
from sparring.agents.exact.game_tree import GameTree, cheap_tree
from sparring.agents.opponent import AgentOpponent
from sparring.agents.scripted import Random
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.evaluate.matches.episodes import play
from sparring.train.league.mixtures import least_exploitable
from sparring.train.league.roster import Roster, points

TRIALS = 1000  # games of random play, which are fewer with many units
FEWEST_TRIALS = 4
MOST_SEQUENCES = 20_000  # of a small tree, since each snapshot has a number for each in a linear program


def are_partners(game: Env) -> bool:
    return game.simulator.seat.opposes == game.other_side().simulator.seat.opposes


def stakes_vary(game: Env) -> bool:
    """Whether the scores of random play say more than who won. Partners' scores count if they vary at all."""
    trials = play(game, Random(game), max(FEWEST_TRIALS, TRIALS // game.units**2), 0, Purpose.SELECT)
    line = np.vander(points(trials.results), 1 if are_partners(game) else 2)
    return not np.allclose(line @ np.linalg.lstsq(line, trials.scores)[0], trials.scores)


def small_tree(game: Env) -> GameTree | None:
    tree = _tree_of_opponents(game)
    return tree if tree and len(tree.actions) <= MOST_SEQUENCES else None


def _tree_of_opponents(game: Env) -> GameTree | None:
    """Partners have no exploitability that matters, since poor play may be an equilibrium too."""
    return None if are_partners(game) else cheap_tree(game)


class Referee:
    """`agents` has one for each member of the roster that it is shown."""

    def __init__(self, games: Sequence[Env], agents: Mapping[int, Agent], episodes: int, seed: int) -> None:
        self.games = games
        self.agents = agents
        self.episodes = episodes
        self.seed = seed
        self.cheap_tree = _tree_of_opponents(games[0])
        self.players = [int(not game.is_lone_player) for game in games]  # each side's in the tree, and the reverse

    def results(self, roster: Roster, snapshot: int) -> Iterator[tuple[int, float]]:
        """Its total in `episodes` games against each of the other side's snapshots."""
        side = roster.members[snapshot].side
        for other in roster.find(1 - side, True):
            game = self.games[side].against(AgentOpponent(self.agents[other]))
            episodes = play(game, self.agents[snapshot], self.episodes, self.seed, Purpose.SELECT)
            yield other, float(roster.worth(episodes.results, episodes.scores).sum())

    def mixture(self, roster: Roster, side: int) -> dict[int, float]:
        """The chances with which to field a side's snapshots."""
        return roster.mixture(side)

    def exploitability(self, agents: Sequence[Agent]) -> float | None:
        """Of an agent for each side, where the tree is cheap."""
        if not self.cheap_tree:
            return None
        return exploitability(self.cheap_tree, [agents[side] for side in self.players]).value


class ExactReferee(Referee):
    """Its payoffs have no luck in them, and its mixtures are safe from every policy, not just from snapshots."""

    def __init__(
        self, games: Sequence[Env], agents: Mapping[int, Agent], episodes: int, seed: int, tree: GameTree
    ) -> None:
        super().__init__(games, agents, episodes, seed)
        self.tree = tree
        self.plans: dict[int, np.ndarray] = {}  # of the snapshots

    def results(self, roster: Roster, snapshot: int) -> Iterator[tuple[int, float]]:
        gains = self._gains(roster, snapshot)
        even = 0.0 if roster.measure == "score" else 0.5
        for other in roster.find(1 - roster.members[snapshot].side, True):
            yield other, self.episodes * (even - float(gains @ self._plan(roster, other)))

    def mixture(self, roster: Roster, side: int) -> dict[int, float]:
        snapshots = roster.find(side, True)
        gains = np.column_stack([self._gains(roster, snapshot) for snapshot in snapshots])
        chances = least_exploitable(self.tree, self.players[1 - side], gains)
        return dict(zip(snapshots, chances.tolist(), strict=True))

    def _gains(self, roster: Roster, snapshot: int) -> np.ndarray:
        """For each of its rival's sequences, what the leaves that follow at once are worth above an even game."""
        form = self.tree.form
        wins = self.tree.wins
        own = self.players[roster.members[snapshot].side]
        # As in a match, a seat scores what the other side loses.
        leads = form.payoffs[0] if roster.measure == "score" else (wins[0] - wins[1]) / 2
        reached = self._plan(roster, snapshot)[form.leaves[own]]
        return np.bincount(form.leaves[1 - own], reached * (leads if own else -leads), len(self.tree.actions))

    def _plan(self, roster: Roster, snapshot: int) -> np.ndarray:
        if snapshot not in self.plans:
            side = roster.members[snapshot].side
            pair = {side: self.agents[snapshot], 1 - side: Random(self.games[1 - side])}
            policy = policy_of(self.tree, [pair[each] for each in self.players])
            self.plans[snapshot] = cfr.plan_of(self.tree.form, policy)
        return self.plans[snapshot]


def referee_for(games: Sequence[Env], agents: Mapping[int, Agent], episodes: int, seed: int) -> Referee:
    tree = small_tree(games[0])
    return ExactReferee(games, agents, episodes, seed, tree) if tree else Referee(games, agents, episodes, seed)
