"""What the real workers find in hidden, co-operative and many-player games."""

import pytest

from sparring import DRAW, PLAYING, PythonGame, make_game
from sparring.envs.core.dice import Purpose
from sparring.errors import UserError
from sparring.experiments.compare import tasks
from sparring.experiments.compare.matches.contest import Contest
from sparring.experiments.compare.methods import methods_for
from sparring.experiments.compare.plan import Plan


class Team(PythonGame):
    """Each `yes` of six moves pays everyone a point."""

    players = ("a", "b", "c")
    actions = ("no", "yes")

    def reset(self, dice):
        self.moves = 0

    def to_move(self):
        return self.moves % 3

    def rewards(self, action):
        return [action] * 3

    def step(self, action, dice):
        rewards = self.rewards(action)
        self.moves += 1
        return rewards, DRAW if self.moves == 6 else PLAYING

    def observe(self):
        return [self.moves == count for count in range(7)]


class HiddenTeam(Team):
    hidden = True


class Rivals(Team):
    def rewards(self, action):
        return [action * (player == self.to_move()) for player in range(3)]


def contest_of(game, **plan):
    game = make_game(game)
    return Contest.of(game, methods_for(game, {}), Plan(game=game.record(), minutes=1, overrides=[], **plan))


@pytest.mark.parametrize(
    ("game", "plan", "contest"),
    [
        ("leduc", {}, ("exploitability", "exploitability", 1, True)),
        ("leduc", {"by": "score"}, ("duel", "score", 1, False)),
        ("leduc", {"opponent": "random"}, ("duel", "score", 1, True)),
        (Team, {}, ("team", "score", 1, True)),
        (HiddenTeam, {}, ("team", "score", 1, False)),
        (Rivals, {}, ("table", "score", 3, False)),
    ],
)
def test_the_game_decides_how_agents_are_compared(game, plan, contest):
    assert contest_of(game, **plan) == contest


def test_partners_are_not_ranked_by_exploitability():
    with pytest.raises(UserError, match="co-operative"):
        contest_of(HiddenTeam, by="exploitability")


def test_a_hidden_game_has_cfr_and_information_set_search_and_no_guided_search():
    methods = methods_for(make_game("leduc"), {})
    assert methods.ladders.keys() == {"random", "mcts", "optimal", "CFR"} and not methods.guided
    assert {"Tabular Q", "Approximate Q"} <= {each.family for each in methods.candidates.values()}


def block_of(game, *specs, **options):
    return tasks.play_block(make_game(game), specs, (0,) * len(specs), range(6), 0, Purpose.EVALUATE, **options)


def test_a_team_of_copies_gets_the_joint_score():
    assert block_of(Team, "optimal").episodes.scores.tolist() == [6] * 6


def test_exploitability_is_exact_where_it_can_be_and_a_sample_must_fit_its_time():
    assert block_of("leduc", "random", "random", sampling=1e-9).exploitability == (
        pytest.approx(4.7472222222 / 2),
        "exact",
        None,
    )
    with pytest.raises(UserError, match="too slow for its exploitability"):
        block_of("leduc", "mcts:simulations=10", "random", sampling=1e-9)
