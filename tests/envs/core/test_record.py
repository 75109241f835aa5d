"""How alike two games must be for each use."""

import pytest

from sparring.envs.core.interface.record import GameRecord, Use

OPTIONS = {"layout": "a.lay", "ghosts": 2, "max_steps": None}
RECORD = GameRecord(
    name="Maze", origin="file", version=1, digest="a", options=OPTIONS, files={"a.lay": "P."}, actions=("up", "down")
)


@pytest.mark.parametrize(
    ("change", "refused"),
    [
        ({"name": "Duel"}, set(Use)),
        ({"seat": "ghosts"}, set(Use)),
        ({"actions": ("down", "up")}, set(Use)),
        ({"files": {"a.lay": "P.."}}, set(Use) - {Use.OBSERVATIONS}),
        ({"options": OPTIONS | {"ghosts": 3}}, {Use.RULES, Use.EPISODES, Use.RESUME}),
        ({"options": OPTIONS | {"max_steps": 9}}, {Use.EPISODES, Use.RESUME}),
        ({"digest": "b"}, {Use.RULES, Use.RESUME}),
        ({"version": 2}, {Use.RESUME}),
        ({"options": OPTIONS | {"layout": "moved.lay"}, "files": {"moved.lay": "p.\r\n"}}, set()),
    ],
)
def test_a_difference_is_refused_only_where_it_matters(change, refused):
    other = RECORD.model_copy(update=change)
    assert {use for use in Use if RECORD.incompatibility(other, use)} == refused
