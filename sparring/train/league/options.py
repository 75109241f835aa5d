"""A league's settings, and those that suit a game."""

from typing import Literal

from pydantic import Field

from sparring.configs.options import Options
from sparring.envs.core.interface.env import Env
from sparring.models.options import NetworkOptions
from sparring.train.algorithms.vtrace import VTraceOptions
from sparring.train.league.matchmaking import MatchmakingOptions
from sparring.train.league.referee import are_partners, small_tree, stakes_vary
from sparring.train.league.roster import Measure
from sparring.train.learner import Config

# A mixture needs many different snapshots. So its players learn fast, in short turns, and never settle.
FOR_MIXTURE: Config = {
    "answer": "mixture",
    "rollouts": 2,
    "main_turns": 1,
    "matchmaking": {"equilibrium": 0.9},
    "learner": {
        "n_envs": 256,
        "n_steps": 8,
        "n_epochs": 1,
        "batch_size": 512,
        "learning_rate": 1e-2,
        "final_learning_rate": 1e-2,
        "ent_coef": 0.3,
        "ent_fraction": 1.5,
        "upgo_coef": 0.0,
    },
}
MOST_SNAPSHOTS = 300  # of a run in a small game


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
    measure: Measure = "wins"
    """What payoffs, the mixture and matchmaking go by. Unset, it is score where wins are not all worth the same."""
    answer: Literal["main", "mixture"] = "main"
    """What the run stands for on each side: its newest main agent, or a network that plays as its snapshots' mixture.
    Unset, it is mixture for opponents in a small game. That needs sides of one unit, and with an LSTM it is main."""
    main_exploiters: int = Field(1, ge=0, le=16)
    """On each side, besides its main agent. Unset, partners have none."""
    league_exploiters: int = Field(1, ge=0, le=16)
    """Likewise."""
    matchmaking: MatchmakingOptions = MatchmakingOptions()
    """Whom the main agents play."""
    rollouts: int = Field(4, ge=1)
    """In a player's turn. Its opponent for new games is drawn before each turn."""
    main_turns: int = Field(2, ge=1, le=100)
    """A main agent's turns for each of an exploiter's."""
    snapshot_steps: int = Field(1_000_000, ge=1)
    """A player's own steps between snapshots: this many if it beats all its targets by then, and at most twice.
    For a mixture, always this many. Unset in a small game, it is fitted to the run's steps."""
    payoff_episodes: int = Field(100, ge=1, le=100_000)
    """Games that a new snapshot plays against each of the other side's, and against the game's script."""
    learner: VTraceOptions = VTraceOptions()
    """How every player learns. Its `events` pay only the run's own side."""


def suited_to(game: Env, steps: int) -> Config:
    settings: Config = {"measure": "score"} if stakes_vary(game) else {}
    if are_partners(game):
        return settings | {"main_exploiters": 0, "league_exploiters": 0}
    if small_tree(game):
        return settings | FOR_MIXTURE | {"snapshot_steps": max(1, steps // MOST_SNAPSHOTS)}
    return settings
