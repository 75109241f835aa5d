from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring import UserError
from sparring.configs.loader import PRESETS, load_config
from sparring.configs.numbers import whole_number
from sparring.configs.options import Options, parse_spec
from sparring.configs.text import with_paths
from sparring.train.pipeline.config import TrainConfig

CLEAN = "game: pacman\nsteps: 1e6\nseed: 1_000_000\nstart: 695e0514\ndevice: cpu\nppo:\n  learning_rate: 1e-4\n"


def read(tmp_path, text, *overrides):
    (tmp_path / "my.yaml").write_bytes(text.encode())
    return TrainConfig.parse(load_config(tmp_path / "my.yaml", overrides), "my.yaml")


def test_text_gets_its_fields_type_in_files_and_overrides(tmp_path):
    overrides = ("steps=1e6", "seed=1_000_000", "start=695e0514", "device=cpu", "ppo.learning_rate=1e-4")
    config = read(tmp_path, CLEAN)
    assert (config.steps, config.seed, config.start, config.ppo.learning_rate) == (10**6, 10**6, "695e0514", 1e-4)
    assert read(tmp_path, "game: pacman", *overrides) == config


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", " \t\n\n"),
        CLEAN.strip(),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.replace("\n", "\t# why\n").replace(": ", ":\t").replace("  ", "\t"),
        CLEAN.replace("ppo:\n  ", "ppo."),
        CLEAN.replace("1e6", "1M").replace("1_000_000", "1,000,000"),
        CLEAN.replace("device: cpu", "Device: CPU").replace("ppo", "PPO"),
    ],
)
def test_a_config_as_people_save_it_loads_like_a_clean_one(tmp_path, saved):
    assert read(tmp_path, saved) == read(tmp_path, CLEAN)


def test_a_config_extends_a_preset_and_overrides_merge_into_sections(tmp_path):
    config = read(tmp_path, "extends: pacman-finetune\nclone:\nreward: {loss: -7}", "network.hidden=[8, 9]", "ppo=null")
    assert (config.reward.loss, config.reward.scale, config.network.hidden) == (-7, 0.01, (8, 9))
    assert list(config.stages) == ["clone"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "  learning_rte: 1", "unknown key 'ppo.learning_rte'; did you mean 'ppo.learning_rate'"),
        (CLEAN + "Steps: 5", "'steps' is given twice"),
        (CLEAN + "steps: 5", "line 8.*duplicate key"),
        (CLEAN.replace("1e6", "1.5"), "steps: '1.5' is not a whole number"),
        (CLEAN.replace("1e6", "10.000"), "steps: '10.000' is ambiguous; write 10000 or 10$"),
        (CLEAN + "  n_envs: 1,024", "ppo.n_envs: '1,024' is ambiguous; write 1024 or 1.024$"),
        (CLEAN + "network: {hidden: [64, 1.000]}", "'1.000' is ambiguous"),
        (CLEAN + "network: {hidden: [1,024]}", "'1,024' is ambiguous"),
        (CLEAN + "  target_kl: 1", "'ppo.target_kl'; choose from average, barrier, batch_size"),
        (CLEAN.replace("1e-4", "nan"), "finite"),
        ("game: [pacman", "line 1"),
        ("game: pacman", "nothing to train"),
        ("ppo: {}", "game is required"),
        ("", "must be lines of"),
        ("extends: my.yaml", "extends itself"),
        ("game: pacman\nppo: {kl_coef: 1}", "needs a policy to stay near"),
    ],
)
def test_a_bad_config_gets_one_message(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_is_valid_and_survives_being_stored(preset):
    config = TrainConfig.parse(load_config(preset, ["game=pacman"]), preset)
    assert TrainConfig.parse(config.model_dump(mode="json"), "stored") == config


@given(st.dictionaries(st.text("abc_", min_size=1), st.text("aB1./:=-") | st.from_regex(r"\A[ab],[ab,]*/[ab=]*\Z")))
def test_a_spec_parses_to_the_options_that_it_was_written_from(options):
    assert parse_spec("name:" + ",".join(f"{key}={value}" for key, value in options.items())) == ("name", options)


def test_an_empty_section_changes_nothing_and_only_null_removes_one(tmp_path):
    preset = read(tmp_path, "extends: pacman-ppo")
    assert preset.reward.loss < 0
    assert read(tmp_path, "extends: pacman-ppo\nreward:\n  # loss: -1\nppo:\n", "network=") == preset
    assert read(tmp_path, "extends: pacman-ppo\nreward: null").reward.model_fields_set == set()
    assert list(read(tmp_path, "extends: pacman-ppo\nrecord:\nclone:\n").stages) == ["clone", "ppo"]
    assert read(tmp_path, "game: pacman\nvtrace:\n  events:\n").vtrace.events == {}


@given(st.integers(-(10**20), 10**20))
def test_a_whole_number_is_read_exactly_or_is_ambiguous(number):
    assert whole_number(f"{number}") == whole_number(f"{number:_}") == whole_number(f"{number}.0") == number
    assert whole_number(f"{number}k") == whole_number(f"{number}E3") == 1000 * number
    for mark in ",.":
        grouped = f"{number:,}".replace(",", mark)
        if grouped.count(mark) != 1:
            assert whole_number(grouped) == number
    for text in (f"{abs(number) % 999 + 1}{mark}000" for mark in ",."):
        with pytest.raises(UserError, match="ambiguous"):
            whole_number(text)


@given(st.text("01.,_-ekM ", max_size=7))
def test_any_text_is_a_whole_number_or_a_clear_error(text):
    try:
        assert isinstance(whole_number(text), int)
    except UserError as error:
        assert repr(text) in str(error)


def test_multiples_and_lists_of_numbers(tmp_path):
    config = read(tmp_path, CLEAN, "steps=2.5M", "network.hidden=1k,128,128", "ppo.learning_rate=0.001")
    assert (config.steps, config.network.hidden, config.ppo.learning_rate) == (2_500_000, (1000, 128, 128), 0.001)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("dqn.lr", "dqn.learning_rate"),
        ("lr", "dqn.learning_rate"),
        ("learning_rte", "dqn.learning_rate"),
        ("dqn.gamma", "reward.discount"),
        ("total_timesteps", "steps"),
        ("dqn.policy_kwargs.net_arch", "network.hidden"),
        ("net_arch", "network.hidden"),
        ("dqn.seed", "seed"),
        ("env", "game"),
        ("dnq.n_envs", "dqn"),
    ],
)
def test_a_key_by_another_name_or_in_another_section_suggests_ours(tmp_path, typed, meant):
    with pytest.raises(UserError, match=f"did you mean '{meant}'"):
        read(tmp_path, "game: pacman\ndqn:", f"{typed}=1")


def test_only_the_words_of_a_spec_that_mean_files_are_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in ("2/run.json", "depth/run.json", "random/notes", "small/notes", "mine/m.lay", "a,b/m.lay"):
        Path(file).parent.mkdir()
        Path(file).touch()
    for spec, replaced in {
        "expectimax:depth=2,guide=2": "expectimax:depth=2,guide=<2>",
        "2:sample=true": "<2>:sample=true",
        "pacman:layout=small,ghosts=random": "pacman:layout=small,ghosts=random",
        "pacman:layout=mine": "pacman:layout=<mine>",
        "pacman:layout=a,b/m.lay,sight=2": "pacman:layout=<a,b/m.lay>,sight=2",
    }.items():
        assert with_paths(spec, lambda path: f"<{path}>") == replaced


class Capitals(Options):
    level: Literal["Easy", "Hard"] = "Easy"
    players: Literal[3, 4] = 3
    K: int = 1


@pytest.mark.parametrize("typed", ["level=Hard,players=4,K=2", "LEVEL=hard,players=4,k=2"])
def test_a_users_keys_and_choices_may_have_capitals_or_be_numbers(typed):
    options = Capitals.parse(parse_spec(f"game:{typed}")[1], "game")
    assert options.model_dump() == {"level": "Hard", "players": 4, "K": 2}
    assert Capitals.parse(options.model_dump(mode="json"), "run.json") == options
