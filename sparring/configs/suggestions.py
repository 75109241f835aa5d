"""The key that someone meant."""

from collections.abc import Collection
from difflib import get_close_matches

from sparring.errors import UserError

# What Stable-Baselines3, its zoo, CleanRL and the textbooks call our options.
OTHER_NAMES = {
    "activation": ("activation_fn",),
    "batch_size": ("minibatch_size",),
    "clip_range": ("clip_coef",),
    "discount": ("gamma",),
    "episodes": ("n_eval_episodes", "n_episodes"),
    "epochs": ("n_epochs",),
    "exploration": ("epsilon", "eps"),
    "exploration_final_eps": ("epsilon", "eps", "end_e"),
    "gae_lambda": ("lambda", "lam"),
    "game": ("env", "env_id"),
    "hidden": ("net_arch", "policy_kwargs"),
    "learning_rate": ("lr", "alpha"),
    "lstm": ("lstm_hidden_size",),
    "max_steps": ("max_episode_steps",),
    "n_envs": ("num_envs",),
    "n_epochs": ("epochs", "update_epochs"),
    "n_steps": ("num_steps",),
    "observation": ("policy",),
    "seconds": ("save_freq",),
    "steps": ("total_timesteps", "n_timesteps", "num_timesteps", "timesteps"),
    "times": ("eval_freq",),
}


def unknown_key(key: str, known: Collection[str]) -> UserError:
    """The error for a dotted key. It suggests our name or section for the option, or else a respelling."""
    section, _, name = key.lower().rpartition(".")
    places = [each.rpartition(".") for each in known]
    beside = [last for first, _, last in places if first == section]
    meant = (
        [last for _, _, last in places if name in (last, *OTHER_NAMES.get(last, ()))]
        or get_close_matches(name, beside, n=1)
        or get_close_matches(name, [last for _, _, last in places], n=1, cutoff=0.8)
    )
    if found := ["".join(place) for place in places if place[2] in meant]:
        nearest = min(found, key=lambda each: (each.rpartition(".")[0] != section, each.count(".")))
        return UserError(f"unknown key {key!r}; did you mean {nearest!r}?")
    choices = f"choose from {', '.join(sorted(beside))}" if beside else "there are none"
    return UserError(f"unknown key {key!r}; {choices}")
