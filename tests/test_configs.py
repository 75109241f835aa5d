import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring import UserError
from sparring.configs.loader import PRESETS, load_config
from sparring.configs.options import parse_spec
from sparring.train.config import TrainConfig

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
        (CLEAN.replace("1e6", "1.5"), "steps='1.5': input should be a valid integer"),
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


@given(st.dictionaries(st.text("abc_", min_size=1), st.text("aB1./:=-")))
def test_a_spec_parses_to_the_options_that_it_was_written_from(options):
    assert parse_spec("name:" + ",".join(f"{key}={value}" for key, value in options.items())) == ("name", options)
