"""The methods that may suit a game. Whether they do is found by trying them."""

from typing import Any

from sparring.configs.loader import load_config, merged
from sparring.envs.core.interface.env import Env
from sparring.envs.core.side import Side

Config = dict[str, Any]

RANDOM, OPTIMAL = "random", "optimal"
PPO, SELF_PLAY, FINE_TUNED = "PPO", "PPO by self-play", "PPO from a clone"
TABULAR, APPROXIMATE = "Tabular Q", "Approximate Q"


def _can_search(game: Env) -> bool:
    return isinstance(game, Side) and game.is_lone_player and not game.hidden


def unfit(game: Env) -> dict[str, str]:
    """The methods that can't apply to this kind of game, and why."""
    found = {} if game.action_space.is_discrete else {"DQN": "it needs a single choice among a list of actions"}
    everything = "searches, the optimum, AlphaZero, tabular and approximate Q"
    if not isinstance(game, Side):
        return found | {
            f"{everything}, and cloning": "they need the game's rules, and an environment can only be played"
        }
    if not game.is_lone_player:
        return {everything: "they need a side of one unit"}
    return {"searches, the optimum and AlphaZero": "they would see what the game hides"} if game.hidden else {}


def sparring_partner(game: Env) -> str | None:
    """In a turn-based game, the opponent of the survey and of each run's own evaluations."""
    return ("mcts:simulations=30" if _can_search(game) else RANDOM) if game.lineup.is_self_play else None


def ladders(game: Env) -> dict[str, list[str]]:
    """The agents that need no training, by kind, from the cheapest up. Once one is too slow, so are the rest."""
    found = {}
    if _can_search(game):
        search, depths = ("alphabeta", (2, 4, 6)) if game.players else ("expectimax", (1, 2, 3))
        found = {OPTIMAL: [OPTIMAL], search: [f"{search}:depth={depth}" for depth in depths]}
        found["mcts"] = [f"mcts:simulations={count}" for count in (30, 300)]
    scripts = (*game.scripts, *(game.tactics.domains if game.tactics else ())) if isinstance(game, Side) else ()
    return found | {name: [name] for name in (*scripts, RANDOM)}


def learners(game: Env) -> dict[str, Config]:
    """Those that start from nothing, by their names in the table. PPO is the first."""
    preset = (
        "selfplay" if game.lineup.is_self_play and isinstance(game, Side) else "ppo"
    )  # which fits itself to PettingZoo
    configs = {SELF_PLAY if game.lineup.is_self_play else PPO: load_config(preset)}
    configs |= {"DQN": load_config("dqn")} if game.action_space.is_discrete else {}
    if isinstance(game, Side) and game.is_lone_player:
        rates = {"final_learning_rate": 0, "exploration": 0.3, "final_exploration": 0.02}
        # Features of each move suit a linear model far better than features of the position.
        per_move = [name for name, spec in game.observations.items() if spec.shape[:-1] == (game.action_space.size,)]
        linear = rates | {"learning_rate": 0.05, "exploration": 0.1, "features": per_move[-1] if per_move else None}
        configs[TABULAR] = {"tabular": rates | {"learning_rate": 0.3, "max_megabytes": 64}}
        configs[APPROXIMATE] = {"approx": linear, "network": {"standardise": True}}
        configs[APPROXIMATE] |= {"reward": {"discount": 0.8}} if per_move and not game.players else {}
    if _can_search(game):
        configs["AlphaZero"] = load_config("alphazero")
    return configs


def fine_tuned(ppo: Config, expert: str, episodes: int, epochs: int) -> Config:
    """From PPO's config with its defaults filled in: record, clone, and then the same PPO, more gently."""
    rates = {key: ppo["ppo"][key] / 3 for key in ("learning_rate", "ent_coef")}
    stages = {"record": {"expert": expert, "episodes": episodes, "noise": 0.02}, "clone": {"epochs": epochs}}
    return merged(ppo, stages | {"ppo": rates | {"kl_coef": 0.1, "kl_fraction": 0.3}})
