"""PPO's defaults for self-play. Those for hidden games were tuned on Kuhn and Leduc poker."""

from sparring.agents.exact.game_tree import cheap_tree
from sparring.envs.core.interface.env import Env
from sparring.train.algorithms import defaults
from sparring.train.learner import Config

SELF_PLAY = {
    "n_envs": 1024, "n_steps": 12, "batch_size": 4096, "n_epochs": 1, "optimiser": "muon", "learning_rate": 1.2e-2,
    "gae_lambda": 0.75, "vf_coef": 0.25, "past_share": 0.2, "random_opening": 6,
    "ent_coef": 0.25,  # far more than one player needs: an opponent looks for whatever was never practised
}  # fmt: skip
SELF_PLAY_STEPS = 14_000_000
STEPS_FOR_A_STATE = 30_000  # in a hidden game that can be listed
FEWEST_STEPS, MOST_STEPS = 4_000_000, 30_000_000
FEW_STATES = 100
WIDE_NETWORK = {"hidden": (128, 128)}
# A player waits longer for its next turn. And random or outdated partners would teach it to play beside those.
AT_A_TABLE = {"n_steps": 48, "final_ent_coef": 0.02, "past_share": 0.0, "random_opening": 0}
# Random openings and past versions would teach it false odds of what the others hold.
HIDDEN = {
    "n_envs": 256, "n_steps": 32, "batch_size": 2048, "n_epochs": 1, "optimiser": "muon", "momentum": False,
    "learning_rate": 1e-2, "gae_lambda": 0.9, "vf_coef": 0.25, "ent_coef": 0.04, "final_ent_coef": 0.007,
    "barrier": 0.2, "magnet_coef": 0.2, "magnet_rate": 0.05,
}  # fmt: skip
# What is left to exploit in a small game is its rare bluffs, which a clip would be slow to bring back.
SMALL_AND_HIDDEN = {"barrier": 1.0, "clip_range": 10.0, "average": True}
TINY_AND_HIDDEN = {"barrier": 0.3, "final_ent_coef": 0.003, "learning_rate": 5e-3}  # where nothing is rare
HIDDEN_IN_PYTHON = {"n_envs": 64, "batch_size": 512}


def in_open_game(game: Env) -> Config:
    at_a_table = AT_A_TABLE | {"n_envs": 256} if game.has_general_payoffs else {}
    return {"ppo": SELF_PLAY | at_a_table, "network": WIDE_NETWORK}


def towards_equilibrium(game: Env) -> Config:
    """In a small game, learning soon ends and circling begins. In a large one, an average would only lag behind."""
    settings = HIDDEN | ({} if defaults.is_compiled(game) else HIDDEN_IN_PYTHON)
    if (tree := cheap_tree(game)) and tree.is_rivalry:
        settings |= SMALL_AND_HIDDEN
    if tree and sum(tree.information_states) < FEW_STATES:
        return {"ppo": settings | TINY_AND_HIDDEN}
    return {"ppo": settings, "network": WIDE_NETWORK}


def usual_steps(game: Env) -> int:
    if not (tree := game.hidden and cheap_tree(game)):
        return SELF_PLAY_STEPS
    steps = min(max(STEPS_FOR_A_STATE * sum(tree.information_states), FEWEST_STEPS), MOST_STEPS)
    return steps if defaults.is_compiled(game) else steps // 4
