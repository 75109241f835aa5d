"""JSON lines, CSV, NPZ and arrays."""

import csv
import gzip
import io
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring import UserError, make_game
from sparring.envs.core.contract import DRAW, LOSS, PLAYING, TIMEOUT, WIN
from sparring.train import import_traces
from sparring.train.importing import importer, steps
from tests.train.importing.logs import Nim, columns, game_with, imported, json_lines

CLEAN = "episode,observation_0,observation_1,action,reward\n7,0.5,1.125,2,1\n7,1.5,-2,0,0.25\n3,4,5,1,-3\n"
EXPECTED = {
    "features": [[0.5, 1.125], [1.5, -2], [1.5, -2], [4, 5], [4, 5]],
    "masks": [[True] * 3] * 5,
    "labels": [2, 0, 0, 1, 0],
    "actions": [2, 0, 0, 1, 0],
    "rewards": [0, 1, 0.25, 0, -3],
    "results": [PLAYING, PLAYING, DRAW, PLAYING, DRAW],
}
STEP = {"episode": 0, "observation": [0, 0], "action": 0, "reward": 0}


@pytest.fixture(scope="module")
def game():
    return game_with(max_steps=4)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").upper(),
        "sep=;\nPlay tests; May\n\n" + CLEAN.replace(",", " ; ").replace("\n3", "\n;;;;\n\n3"),
        CLEAN.replace("\n", ",\n").replace(",2,", ",2.0,"),
        'Reward,Note,Obs[1],Obs[0],Action,Episode ID\n1,"a\nb","1,125","0,5",2,a\n"0,25",,-2,"1,5",0,a\n-3,,5,4,1,b',
        'episode,obs,action,reward\n0,"[0.5, 1.125]",2,1\n0,[ 1.5 -2. ],0,.25\n1,"(4, 5)",1,-3\n',
        "obs1,obs2,action,reward,done\n0.5,1.125,2,1,FALSE\n1.5,-2,0,0.25,TRUE\n4,5,1,-3,1\n",
    ],
)
def test_a_csv_gives_the_same_traces_however_it_was_saved(game, tmp_path, text):
    assert columns(imported(game, tmp_path, "log.csv", text)) == EXPECTED


@pytest.mark.parametrize("cell", ["-1,234.5", "-1.234,5", "-1\xa0234,5", "\N{MINUS SIGN}1234,5", "-1,2345E+03"])
def test_a_number_that_can_mean_only_one_thing_is_read(game, tmp_path, cell):
    text = CLEAN.replace("-3", f'"{cell}"')
    assert columns(imported(game, tmp_path, "log.csv", text))["rewards"][-1] == -1234.5


def test_the_command_says_what_it_read(cli, tmp_path):
    rows = [
        {"episode": e, "observation": 3, "action": 1, "reward": r, "who": "me"} for e, r in ((5, 1), (5, 2), (2, 7))
    ]
    log = tmp_path / "log.jsonl.gz"
    log.write_bytes(gzip.compress(json_lines(*rows).encode()))
    code, out, _ = cli("import", "gym:FrozenLake-v1", log, "--out", tmp_path / "a", "--json")
    read = json.loads(out)
    assert (code, read["episodes"], read["steps"], read["ignored"]) == (0, 2, 3, ["who"])
    assert read["scores"] == {"mean": 5, "std": 2, "min": 3, "max": 7}
    out = cli("import", "gym:FrozenLake-v1", log, "--out", tmp_path / "b")[1]
    assert "2 episodes and 3 steps" in out and "Columns used: episode, observation, action, reward" in out
    assert "already finished" in cli("resume", tmp_path / "b")[1]
    assert "never overwritten" in cli("import", "gym:FrozenLake-v1", log, "--out", tmp_path / "b")[2]
    (tmp_path / "b/000000.safetensors").unlink()
    assert "import the logs again" in cli("resume", tmp_path / "b")[2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observation": [0, 0, 0]}, "`observation` has 3 numbers, and the game has 2"),
        ({"observation": [0, float("nan")]}, "not a finite number"),
        ({"observation": [0, 1e300]}, "float32, can't hold"),
        ({"observation": [0, [1, 2]]}, "rows of one length"),
        ({"observation": None}, "`observation` lacks a value"),
        ({"action": 3}, "3 is not an action of Blank, whose actions are numbered 0 to 2"),
        ({"action": 0.5}, "0.5 is not an action"),
        ({"action": None}, "`action` lacks a value"),
        ({"reward": "much"}, "'much', which is not a plain number"),
        ({"reward": None}, "write 0 where nothing was earned"),
        ({"done": 2}, "must be true or false"),
        ({"episode": None}, "`episode` lacks a value"),
        ({"episode": 0}, "episode 0 began at line 1"),
        ({"step": 3}, "step 3 follows step 4"),
        ({"mask": [0, 1, 1]}, "the action '0' is illegal"),
        ({"mask": [1, 1]}, "`mask` has 2 numbers, and the game has 3"),
    ],
)
def test_the_first_fault_is_named_by_its_line_and_leaves_nothing(game, tmp_path, change, message):
    step = STEP | {"mask": [1, 1, 1], "step": 4}
    later = step | {"episode": 1}
    text = json_lines(step, later, later | change, later, later | {"observation": "?"}) + "{cut"
    (tmp_path / "log.jsonl").write_text(text)
    with pytest.raises(UserError, match=rf"log\.jsonl, line 3: .*{message}"):
        import_traces(game, tmp_path / "log.jsonl", tmp_path / "new/traces")
    assert [path.name for path in tmp_path.iterdir()] == ["log.jsonl"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "Title\n\n" + CLEAN.replace("1.5", "1,5"), "line 5: the header has 5 cells, and this row has 6"),
        ("a.csv", CLEAN.replace("-3", '"1,250"'), "line 4: `reward` holds '1,250', which is ambiguous"),
        ("a.csv", CLEAN.replace(",", ";").replace(".5", ",5").replace("0.", "0,"), "line 2: .*'1.125', which is ambi"),
        ("a.csv", CLEAN.replace("-3", "(3)"), r"line 4: `reward` holds '\(3\)', which is not a plain number"),
        ("a.csv", CLEAN.replace("-2", "#N/A"), "line 3: `observation_1` holds '#N/A'"),
        ("a.csv", CLEAN.replace("-2", '"-2'), "line 3: this is not valid CSV"),
        ("a.csv", CLEAN.replace("action", "move"), "`action` is missing; the log has episode, "),
        ("a.csv", CLEAN.replace("episode", "game"), "`episode` is missing"),
        ("a.csv", CLEAN.replace("reward", "Action"), "more than one column means `action`"),
        ("a.csv", CLEAN.replace("reward", "observation_2"), "are 3 columns, and the game has 2"),
        ("a.csv", CLEAN.partition("\n")[2], "has no header"),
        ("a.csv", CLEAN.partition("\n")[0], "holds no steps"),
        ("a.jsonl", json_lines(STEP, [STEP]), "line 2: each line must be one JSON object"),
        ("a.jsonl", json_lines(STEP | {"done": True}, STEP), "line 2: episode 0 goes on"),
        ("a.npz", "no archive", "is not an NPZ file"),
        ("a.xlsx", "", "logs are .jsonl, .csv"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(game, tmp_path, name, text, message):
    with pytest.raises(UserError, match=message):
        imported(game, tmp_path, name, text)


@pytest.mark.parametrize(
    ("length", "last", "result"),
    [
        (2, {}, DRAW),
        (2, {"done": True}, DRAW),
        (2, {"done": False}, TIMEOUT),
        (2, {"truncated": False}, DRAW),
        (2, {"truncated": True}, TIMEOUT),
        (2, {"terminated": True, "truncated": True}, DRAW),
        (2, {"won": True}, WIN),
        (2, {"info": {"is_success": False}}, LOSS),
        (4, {}, TIMEOUT),
        (4, {"terminated": True}, DRAW),
        (4, {"won": True}, WIN),
    ],
)
def test_an_episode_is_a_timeout_only_if_it_is_known_to_be_cut_short(game, tmp_path, length, last, result):
    traces = imported(game, tmp_path, "a.jsonl", json_lines(*[STEP] * (length - 1), STEP | last))
    assert columns(traces)["results"] == [PLAYING] * length + [result]


def test_a_row_without_an_action_is_the_final_observation(game, tmp_path):
    rows = [{"episode": 0, "observation": [1, 2], "action": 2}, {"episode": 0, "observation": [3, 4]}]
    traces = imported(game, tmp_path, "a.jsonl", json_lines(*rows))
    assert (columns(traces)["features"], columns(traces)["rewards"]) == ([[1, 2], [3, 4]], [0, 0])
    assert traces.header.is_imported and not traces.header.has_rewards and traces.to_dict()["scores"] is None


def test_rewards_and_results_belong_to_the_mover(tmp_path):
    text = "episode,player,observation,action,reward\n0,ann,4,take one,0\n0,Bob,3,Take Two,-2\n0,1,1,0,1\n"
    traces = imported(Nim, tmp_path, "a.csv", text)
    found = columns(traces)
    assert (found["movers"], found["actions"], found["rewards"]) == ([0, 1, 1, 1], [0, 1, 0, 0], [0, 0, -2, 1])
    assert found["results"][-1] == LOSS and traces.to_dict()["results"]["win"] == traces.to_dict()["scores"]["max"] == 1
    in_turn = {"observations": [4, 3, 1], "actions": [0, 1, 0]}
    assert columns(import_traces(Nim, [in_turn] * 2, tmp_path / "b"))["movers"] == [0, 1, 0, 0] * 2
    with pytest.raises(UserError, match="`player` is missing"):
        import_traces("pig", {"observations": np.zeros((1, 40)), "actions": ["roll"]}, tmp_path / "c")


def test_a_digit_is_a_name_or_a_number_as_the_log_shows(tmp_path):
    game = make_game("connect4")

    def read(name, *actions, **options):
        text = "episode,observation,action\n" + "".join(f'0,"{[0] * 253}",{action}\n' for action in actions)
        return columns(imported(game, tmp_path, name, text, **options))["actions"][:-1]

    assert read("a.csv", 4, 7) == [3, 6] and read("b.csv", 4, 0) == [4, 0]
    assert read("c.csv", 4, actions="names") == [3]
    with pytest.raises(UserError, match=r"line 2: 4 is the name of one action .* --actions names"):
        read("d.csv", 4)
    typed = {"observations": np.zeros((2, 253)), "actions": [4, "4"]}
    assert columns(import_traces(game, typed, tmp_path / "e"))["actions"] == [4, 3, 0]


NESTED = spaces.Dict(
    image=spaces.Box(0, 255, (6, 5, 3), np.uint8),
    Dice=spaces.Tuple([spaces.Discrete(6, start=1), spaces.MultiBinary(2)]),
    more=spaces.Dict(choices=spaces.MultiDiscrete([2, 3]), speed=spaces.Box(-1, 1, ())),
    note=spaces.Text(4),
)


@pytest.mark.parametrize(
    "actions", [spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 4]), spaces.Box(-2, 2, (1,))]
)
def test_an_environments_own_observations_are_stored_as_a_recording_stores_them(tmp_path, actions):
    game = game_with(NESTED, actions)
    actions.seed(0)
    rows = [{"episode": 0, "observation": NESTED.sample(), "action": actions.sample()} for _ in range(3)]
    text = "".join(json.dumps(row, default=lambda array: array.tolist()) + "\n" for row in rows)
    found = columns(imported(game, tmp_path, "a.jsonl", text))
    for index, row in enumerate(rows):
        for name, array in game.parts.positions_of(row["observation"])[0].items():
            assert found[name][index] == array[0].tolist()
        assert found["actions"][index] == game.action_space.from_outside(row["action"], 1)[0].tolist()
    episode = {"observations": [row["observation"] for row in rows], "actions": [row["action"] for row in rows]}
    assert columns(import_traces(game, episode, tmp_path / "b")) == found
    with pytest.raises(UserError, match=r"episode 0, row 0: .*\b9\b"):
        import_traces(game, episode | {"actions": np.full((3, *actions.shape), 9)}, tmp_path / "c")


def test_an_npz_is_never_unpickled(game, tmp_path):
    episode = {"obs": np.asfortranarray([[1, 2], [3, 4], [5, 6]]), "acts": [1, 2], "terminal": True}
    np.savez(tmp_path / "a.npz", **episode, infos=np.array([{}, {}]))
    traces = import_traces(game, tmp_path / "a.npz", tmp_path / "a")
    assert columns(traces)["features"] == [[1, 2], [3, 4], [5, 6]] and traces.to_dict()["ignored"] == ["infos"]
    np.savez(tmp_path / "b.npz", **episode | {"obs": np.array([{}, {}])})
    with pytest.raises(UserError, match="`obs` is a pickle"):
        import_traces(game, tmp_path / "b.npz", tmp_path / "b")


def test_episodes_may_come_from_a_generator_that_reuses_its_arrays(game, tmp_path):
    def episodes():
        seen = np.zeros((1, 2), np.float32)
        for number in range(2):
            seen[:] = number
            yield {"episode": number, "observations": seen, "actions": [1]}

    (tmp_path / "empty").mkdir()
    assert columns(import_traces(game, episodes(), tmp_path / "empty"))["features"] == [[0, 0], [0, 0], [1, 1], [1, 1]]


NUMBERS = st.floats(-5000, 5000, width=32)
EPISODES = st.lists(
    st.lists(st.tuples(NUMBERS, NUMBERS, st.integers(0, 2), NUMBERS), min_size=1, max_size=3), min_size=1
)


@settings(max_examples=15)
@given(EPISODES, st.sampled_from(",;\t"), st.permutations(range(5)), st.integers(1, 5))
def test_every_format_gives_back_what_was_logged_wherever_it_is_cut(game, episodes, delimiter, order, table_rows):
    rows = [(-number, *step) for number, episode in enumerate(episodes) for step in episode]
    header = CLEAN.partition("\n")[0].split(",")
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([row[index] for index in order] for row in [header, *rows])
    objects = [{"episode": e, "observation": [x, y], "action": a, "reward": r} for e, x, y, a, r in rows]
    with TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        patch.setattr(importer, "TABLE_ROWS", table_rows)
        patch.setattr(steps, "SHARD_ROWS", 4)
        folder = Path(name)
        np.savez_compressed(folder / "c.npz", **{key: [row[key] for row in objects] for key in objects[0]})
        every = [
            imported(game, folder, "a.csv", table.getvalue()),
            imported(game, folder, "b.jsonl", json_lines(*objects)),
            import_traces(game, folder / "c.npz", folder / "c"),
        ]
        assert every[0].header == every[1].header == every[2].header
        assert [number for numbers in every[0].written().values() for number in numbers] == list(range(len(episodes)))
        found = columns(every[0])
    assert found["features"] == [[x, y] for episode in episodes for x, y, _, _ in [*episode, episode[-1]]]
    assert found["actions"] == [action for episode in episodes for action in [*(step[2] for step in episode), 0]]
    assert found["rewards"] == [reward for episode in episodes for reward in [0, *(step[3] for step in episode)]]
