"""Gymnasium's observation spaces as ours."""

import json

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector.utils import concatenate, create_empty_array
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.envs.core.interface.stored_spaces import restored, stored
from sparring.envs.external.spaces import SpaceAdapter
from sparring.train import resume, train
from tests.cues import Cue, game_of, registered, scores

HWC = Box(0, 255, (6, 7, 3), np.uint8)


def seen_by_default(space, observation, **options):
    game = game_of(lambda: Cue(space), **options)
    positions, is_batch = game.parts.positions_of(observation)
    assert not is_batch
    return {view.name: game.observe(view.name, positions)[0] for view in game.select(())}


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64, np.bool_])
@pytest.mark.parametrize(
    ("shape", "lit", "channels", "channel"),
    [
        ((6, 7), (4, 5), 1, 0),
        ((6, 7, 3), (4, 5, 2), 3, 2),
        ((3, 6, 7), (2, 4, 5), 3, 2),
        ((4, 6, 7, 3), (1, 4, 5, 2), 12, 5),
        ((4, 3, 6, 7), (1, 2, 4, 5), 12, 5),
        ((6, 7, 3, 4), (4, 5, 1, 2), 12, 6),
    ],
)
def test_an_image_is_found_in_any_type_and_layout(dtype, shape, lit, channels, channel):
    picture = np.zeros(shape, dtype)
    picture[lit] = 1
    (image,) = seen_by_default(Box(0, 1, shape, dtype), picture).values()
    assert image.shape == (channels, 6, 7) and np.argwhere(image).tolist() == [[channel, 4, 5]]


@pytest.mark.parametrize(
    ("space", "shapes"),
    [
        (Dict(sensors=Dict(cam=HWC, hp=Box(0, 1, ()))), {"sensors.cam": (3, 6, 7), "sensors.hp": (1,)}),
        (Tuple([Discrete(2), HWC]), {"0": (2,), "1": (3, 6, 7)}),
        (Dict(depth=Box(0, 9, (6, 7))), {"depth.image": (1, 6, 7)}),
        (Dict(V=Discrete(2), v=Discrete(3)), {"v_2": (2,), "v": (3,)}),
        (Dict({0: Discrete(2), 1: Discrete(3)}), {"0": (2,), "1": (3,)}),
        (Dict(style=Discrete(2), nothing=Dict()), {"style_2": (2,)}),
        (Box(0, 1, (4, 9)), {"features": (36,)}),
        (Box(0, np.tile(np.float32(range(1, 7)), (6, 1))), {"features": (36,)}),
    ],
)
def test_what_a_network_sees_by_default(space, shapes):
    assert {name: array.shape for name, array in seen_by_default(space, space.sample()).items()} == shapes


def test_a_nested_image_keeps_its_pixels():
    picture = HWC.sample()
    seen = seen_by_default(Tuple([Discrete(2), Dict(cam=HWC)]), (1, {"cam": picture}))
    assert np.array_equal(seen["1.cam"], picture.transpose(2, 0, 1)) and seen["0"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("space", "name", "key"),
    [
        (Box(0, 255, (6, 7)), "features", None),
        (Box(0, 255, (4, 6, 7, 3), np.uint8), "features", None),
        (Dict(sensors=Dict(cam=HWC, hp=Box(0, 1, ()))), "sensors", "sensors"),
        (Dict(V=Box(0, 1, (3,)), v=Box(0, 1, (2,))), "v", "v"),
        (Dict(style=Discrete(3)), "style", "style"),
    ],
)
def test_what_format_1_saw_is_still_on_offer(space, name, key):
    game, observation = game_of(lambda: Cue(space)), space.sample()
    flat = spaces.flatten(space[key], observation[key]) if key else spaces.flatten(space, observation)
    seen = game.observe(name, game.parts.positions_of(observation)[0])
    assert seen.dtype == np.float32 and np.array_equal(seen, [flat])


SHAPES = st.lists(st.sampled_from([1, 3, 6]), max_size=4).map(tuple)
LEAVES = st.one_of(
    st.builds(Discrete, st.integers(1, 4), start=st.integers(-2, 2)),
    st.builds(Box, st.just(0), st.just(9), SHAPES, st.sampled_from([np.uint8, np.int32, np.float32])),
    st.builds(MultiBinary, SHAPES.filter(bool)),
    st.builds(MultiDiscrete, st.lists(st.integers(1, 3), min_size=1, max_size=3)),
)
KEYS = st.sampled_from(["a", "A", "a_2", "a.a", "a.image", "style", "", "features", 0, "0"])
SPACES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(Tuple)
        | st.dictionaries(KEYS, inner, min_size=1, max_size=4).map(lambda parts: Dict(list(parts.items())))
    ),
    max_leaves=6,
)


@settings(max_examples=150, deadline=None)
@given(SPACES, st.integers(1, 3))
def test_any_observation_reaches_the_network_whole_and_comes_back_unchanged(space, rows):
    space.seed(0)
    parts, singles = SpaceAdapter(space, "auto", "test"), [space.sample() for _ in range(rows)]
    batch = concatenate(space, singles, create_empty_array(space, rows))
    positions, is_batch = parts.positions_of(batch)
    assert is_batch and data_equivalence(parts.native(positions), batch, exact=True)
    first, is_batch = parts.positions_of(singles[0])
    assert not is_batch and all(np.array_equal(first[name], positions[name][:1]) for name in positions)
    seen = np.concatenate([parts.observe(name, first).ravel() for name in parts.default])
    assert sorted(seen) == sorted(spaces.flatten(space, singles[0])) and "style" not in parts.default


def test_a_function_is_given_tuples_and_inner_dicts():
    game = game_of(lambda: Cue(Tuple([Dict(cue=Discrete(3)), HWC]), lambda cue: ({"cue": cue}, HWC.low)))
    assert scores(game, lambda seen: seen[0]["cue"]) == [10] * 20


def test_a_run_that_began_with_a_flattened_image_resumes_with_it(tmp_path, monkeypatch):
    space = Box(0, 1, (6, 7))
    game, quick = registered(lambda: Cue(space, lambda cue: space.low)), ("evaluation.times=1", "evaluation.episodes=2")
    with monkeypatch.context() as format_1:
        format_1.setattr("sparring.envs.external.spaces._is_picture", lambda space: False)
        run = train("ppo", f"game={game}", "steps=100", "ppo.n_envs=2", *quick, out=tmp_path, quiet=True)
    assert resume(tmp_path, "steps=600", quiet=True)
    assert [view.shape for view in Checkpoint.load(run.last).header.observations] == [(42,)]


@settings(max_examples=100, deadline=None)
@given(SPACES | st.just(Box(np.float32([-np.inf, 0.1]), np.float32([3, np.inf]))))
def test_any_space_survives_being_stored(space):
    assert restored(json.loads(json.dumps(stored(space), allow_nan=False))) == space
