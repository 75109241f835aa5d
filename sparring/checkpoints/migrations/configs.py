"""Training configs of earlier formats, rewritten so that they mean today what they meant then."""

from collections.abc import Callable, Sequence
from typing import Any

from sparring.configs.loader import merged
from sparring.configs.options import NULLS

Values = dict[str, Any]

# In a sweep's `base`: its trials' configs are those of version 2, and still lack their defaults.
VERSION_2_MARK = "format 2"
REPLAY_KEYS = {
    "buffer_size", "learning_starts", "target_update_interval", "double", "dueling", "prioritised_alpha",
    "prioritised_beta", "exploration_initial_eps", "exploration_final_eps", "exploration_fraction",
}  # fmt: skip
SOFT_Q_KEYS = {"td_lambda", "temperature"}
USUAL_BATCH = 512
USUAL_STEPS = 1_000_000
SUPERVISED = ("clone", "finetune")
REINFORCED = ("ppo", "vtrace", "alphazero", "league", "soft_q", "dqn")


def from_version_1(config: Values) -> Values:
    """It says what version 1 did unasked, where later defaults differ."""
    raw_inputs = {"network": {"standardise": False}}
    league = {"league": {"other": raw_inputs}} if _is_set(config.get("league")) else {}
    return merged(config, raw_inputs | league | {"evaluation": {"sample": False}})


def base_of_version_1_sweep(base: Values, plan: Values, runs: Sequence[Values]) -> Values:
    """With the reward's scale, which only the configs of its runs hold.

    Version 1 derived the scale from some keys. Unless the sweep varies one of them, all its runs share it.
    """
    varied = {*plan["grid"], *plan["search"]}
    if runs and not varied & {"game", "opponent", "start", "reward.discount"}:
        return merged(base, {"reward": {"scale": runs[0]["reward"]["scale"]}})
    return base


def from_version_2(config: Values) -> Values:
    """Its choices have been made. Soft Q was `dqn.replay=false`, and nothing kept a Gaussian near its bounds."""
    config = with_soft_q_apart(config)
    free = {"bound_coef": 0.0}
    changes: Values = {name: free for name in ("ppo", "vtrace") if _is_set(config.get(name))}
    if _is_set(config.get("league")):
        changes["league"] = {"learner": free}
    # All episodes counted alike, and the run's steps were each stage's.
    cloning = {name: {"quality": 0.0} for name in SUPERVISED if _is_set(config.get(name))}
    if any(_is_set(config.get(name)) for name in REINFORCED):
        cloning = {name: own | {"steps": config.get("steps", USUAL_STEPS)} for name, own in cloning.items()}
    return merged(config, changes | cloning)


def with_soft_q_apart(config: Values) -> Values:
    dqn = config.get("dqn")
    if not isinstance(dqn, dict):
        return config
    if _word(dqn.get("replay", not dqn.keys() & SOFT_Q_KEYS)) in ("false", "no", "off", "0"):
        return config | {"dqn": None, "soft_q": soft_q_options(dqn)}
    return config | {"dqn": replay_options(dqn)}


def replay_options(dqn: Values) -> Values:
    return {key: value for key, value in dqn.items() if key not in {"replay", *SOFT_Q_KEYS}}


def soft_q_options(dqn: Values) -> Values:
    options = {key: value for key, value in dqn.items() if key not in {"replay", "train_freq", *REPLAY_KEYS}}
    if "train_freq" in dqn:
        options["n_epochs"] = max(1, round(float(dqn.get("batch_size", USUAL_BATCH)) / float(dqn["train_freq"])))
    return options


def with_choices_of_version_2(config: Values, suits_soft_q: Callable[[], bool]) -> Values:
    """A config as it was typed for version 2, which chose the optimiser and the learner by the keys that were set."""
    network = _section(config, "network")
    inputs = (config.get("start"), config.get("traces"), config.get("record"), network.get("module"))
    is_fresh = not any(map(_is_set, inputs))
    ppo = dict(_section(config, "ppo"))
    if (optimiser := _word(ppo.get("optimiser"))) in ("auto", "muon"):
        is_tuned = is_fresh and _word(network.get("lstm", 0)) == "0"
        if optimiser == "auto":
            del ppo["optimiser"]
            is_tuned = is_tuned and "learning_rate" not in ppo
        config = config | {"ppo": ppo | {"defaults": "auto" if is_tuned else "adam"}}
    dqn = _section(config, "dqn")
    if _word(dqn.get("replay")) == "auto":
        wants_replay = dqn.keys() & {*REPLAY_KEYS, "learning_rate", "train_freq"}
        config = merged(config, {"dqn": {"replay": bool(wants_replay) or not (is_fresh and suits_soft_q())}})
    return from_version_2(config)


def without_warmup(config: Values) -> Values:
    """For a config that still lacks its defaults, since those of version 2 had no warm-up."""
    stages = {"ppo": _section(config, "ppo").get("defaults") == "auto", "soft_q": _is_set(config.get("soft_q"))}
    return merged(config, {name: {"warmup_steps": 0} for name, has_one in stages.items() if has_one})


def _section(config: Values, name: str) -> Values:
    section = config.get(name)
    return section if isinstance(section, dict) else {}


def _word(value: Any) -> str:
    """A sweep's values are still text."""
    return str(value).strip().lower()


def _is_set(value: Any) -> bool:
    return _word(value) not in NULLS
