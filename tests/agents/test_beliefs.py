"""Search in hidden games: the worlds that it draws, and that it can't cheat."""

from collections import Counter
from copy import copy
from functools import partial

import numpy as np
import pytest
from safetensors.numpy import load, save

from sparring import make_agent, make_game
from sparring.agents.agent import Decision
from sparring.agents.beliefs.ismcts import InformationSetMCTS
from sparring.agents.registry import with_opponent
from sparring.agents.search import processes
from sparring.agents.search.mcts import MCTSOptions
from sparring.envs.core.dice import Purpose, episode_dice
from sparring.envs.external.simulation.rules import SLOT
from sparring.envs.games.leduc import rules
from sparring.envs.hidden.twins import Watcher, random_world
from sparring.errors import UserError
from sparring.evaluate import evaluate
from tests.envs.hidden import poker


def dice_for(rows, seed=0):
    return episode_dice(np.uint64(seed), np.arange(rows))


def position(kind, **attributes):
    game = kind()
    vars(game).update(attributes)
    return game


def turn_at(game, state, seed=0):
    positions, masks, instances = game.situation(state)
    return Decision(positions, masks, np.arange(1), dice_for(1, seed), instances=instances)


def worlds_after(game, states, seed):
    """Of a player who has had these turns, and played the second action in each."""
    agent = make_agent("mcts", game)
    agent.begin(1)
    for state in states:
        held = agent.imagined(turn_at(game, state)).positions["states"][0]
        worlds = agent.recall.draw(agent.memory, 0, held, dice_for(1, seed))
        agent.note_played(np.arange(1), np.ones(1, int))
    return [agent.side.objects[slot] for slot in worlds[:, SLOT].tolist()]


def shares(values, options):
    counts = Counter(values)
    return [counts[option] / counts.total() for option in range(options)]


def showdown(cards, table, copies=2, kind=poker.Showdown):
    """The first player's two turns."""
    return [position(kind, copies=copies, cards=cards, table=each, moves=2 * at) for at, each in enumerate(([], table))]


@pytest.mark.parametrize(
    ("copies", "cards", "table", "chances"),
    [(1, [1, 0], [], [1 / 2, 0, 1 / 2]), (2, [0, 0], [1], [1 / 4, 1 / 4, 1 / 2])],
)
def test_worlds_come_with_the_exact_chances_of_kuhn_and_leduc(copies, cards, table, chances):
    game = make_game(poker.Showdown, copies=copies)
    worlds = [world for seed in range(25) for world in worlds_after(game, showdown(cards, table, copies), seed)]
    assert all(world.cards[0] == cards[0] and world.table == table for world in worlds)
    assert shares([world.cards[1] for world in worlds], 3) == pytest.approx(chances, abs=0.05)


def test_a_hidden_move_may_have_been_any():
    game = make_game(poker.Pennies)
    worlds = [world for seed in range(30) for world in worlds_after(game, [position(poker.Pennies, chosen=[0])], seed)]
    assert shares([world.chosen[0] for world in worlds], 2) == pytest.approx([0.5, 0.5], abs=0.06)


def test_a_hand_that_guessing_would_never_find_is_found_and_the_rest_varies():
    deck = np.random.default_rng(0).permutation(32).tolist()
    turns = [position(poker.Cards, deck=deck, moves=moves) for moves in (0, 2, 4)]
    worlds = worlds_after(make_game(poker.Cards), turns, 0)
    assert all(set(world.deck[:8]) == set(deck[:8]) and world.deck[8:10] == deck[8:10] for world in worlds)
    assert len({world.deck[10] for world in worlds}) > 3


def leduc_state(own, other, table):
    game = make_game("leduc")
    state = game.initial_state()
    state[[rules.SEATS, rules.SEATS + rules.SEAT_SIZE, rules.TABLE]] = own, other, table
    return game, state


def test_a_redeal_comes_with_the_exact_chances_of_leduc():
    game, state = leduc_state(0, 1, 2)
    watcher = Watcher(game, "suits")
    random = np.random.default_rng(0)
    ranks = []
    for _ in range(2000):
        watcher.course(random_world(game, random), 0, state)
        ranks.append(watcher.state[rules.SEATS + rules.SEAT_SIZE] // 2)
    assert shares(ranks, 3) == pytest.approx([1 / 4, 1 / 4, 1 / 2], abs=0.04)


def test_the_other_card_changes_nothing_in_a_search_with_a_redeal():
    game, _ = leduc_state(0, 1, 2)
    agent = make_agent("mcts", game)
    one, *others = (agent.action_values(leduc_state(0, other, 2)[1]) for other in (1, 3, 4))
    assert all(other == one for other in others)
    assert agent.act(leduc_state(3, 0, 2)[1]) == "raise"  # with a pair


def test_the_other_card_changes_nothing_in_a_search_from_memory():
    game = make_game(poker.Showdown)
    agent = make_agent("mcts", game, simulations=40)
    found = []
    for other in range(3):
        agent.begin(1)
        for state in showdown([0, other], [1]):
            values = agent.values(turn_at(game, state))
            agent.note_played(np.arange(1), np.ones(1, int))
        found.append(values.tolist())
    assert found[0] == found[1] == found[2]
    assert not agent.memory["misses"].any()


def test_it_bets_on_the_coin_only_when_it_has_seen_heads():
    game = make_game(poker.Coin)
    agent = make_agent("mcts", game, simulations=20)
    for is_heads in (False, True):
        agent.begin(1)
        assert agent.choose_actions(turn_at(game, position(poker.Coin, is_heads=is_heads, mover=0))) == is_heads


def test_it_beats_random_play_at_leduc():
    (result,) = evaluate("leduc", ["mcts"], 1000, opponent="random", threads=1, quiet=True).agents
    assert result.mean_score.interval[0] > 0.7


def test_moves_without_a_world_are_legal_and_are_reported():
    report = str(evaluate(poker.Lottery, ["mcts:replays=20"], 6, opponent="random", threads=1, quiet=True))
    assert "100% of its moves were random" in " ".join(report.split())
    report = str(evaluate(poker.Lottery, ["random"], 6, opponent="mcts:replays=20", threads=1, quiet=True))
    assert "The opponent: 100% of its moves" in " ".join(report.split())


def test_what_would_be_unsound_or_idle_is_refused():
    with pytest.raises(UserError, match="takes no guide in leduc"):
        make_agent("mcts:guide=absent.safetensors", "leduc")
    with pytest.raises(UserError, match="has a `redeal`"):
        make_agent("mcts:replays=5", "leduc")
    with pytest.raises(UserError, match="on its own"):
        make_agent("mcts", poker.Showdown, threads=2).act(showdown([0, 1], [2])[1])


def test_other_processes_play_the_same_and_keep_the_memory(monkeypatch):
    game = make_game(poker.Showdown)
    make = partial(InformationSetMCTS, options=MCTSOptions(simulations=16))
    monkeypatch.setattr(processes, "STARTING_SECONDS", 0)
    monkeypatch.setattr(processes, "SHARING_SECONDS", 0)
    shared = processes.SearchInProcesses(game, make, 2)
    memories = []
    for agent in (make(game), copy(shared)):
        batch = game.batch(6)
        batch.start(0, Purpose.EVALUATE)
        agent.begin(6)
        dice = dice_for(6)
        for _ in range(2):
            agent.choose_actions(Decision.of(batch, np.arange(6), dice))
            agent.note_played(np.arange(6), np.ones(6, int))
            batch.step(np.ones(6, int))
            batch.step(np.ones(6, int))
        memories.append(agent.memory)
    assert agent.threads == 2
    assert memories[1]["turn"].all() and not memories[1]["misses"].any()
    np.testing.assert_equal(*memories)


def test_games_against_it_go_on_exactly_from_their_stored_arrays():
    game = with_opponent(poker.Showdown, "mcts:simulations=8")
    whole, resumed = game.batch(6), game.batch(6)
    calls = np.ones(6, int)
    for batch in (whole, resumed):
        batch.start(0, Purpose.TRAIN)
    whole.step(calls, restart=True)
    resumed.restore(load(save({name: np.ascontiguousarray(array) for name, array in whole.arrays().items()})))
    for _ in range(4):
        whole.step(calls, restart=True)
        resumed.step(calls, restart=True)
    assert whole.arrays()["rival.memory.world"].any()
    np.testing.assert_equal(whole.arrays(), resumed.arrays())
