"""Shows one episode, step by step."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sparring.envs.contract import RESULT_NAMES
from sparring.envs.dice import Purpose
from sparring.envs.game import with_rules
from sparring.envs.playable import Playable
from sparring.envs.user_games import blaming
from sparring.evaluate.agents import game_for, make_agent
from sparring.evaluate.comparison import MatchOptions
from sparring.evaluate.match import Match


def watch(game: str | Playable, agent: Any, seed: int = 0, episode: int = 0) -> Iterator[str]:
    """The text of each moment of that episode of an evaluation."""
    MatchOptions.parse({"episodes": episode + 1, "seed": seed, "threads": 1, "device": "cpu"}, "watch")
    ruled = with_rules(game_for(game, [agent]), "watching")
    player = make_agent(agent, ruled)
    match = Match(ruled, player, seed, Purpose.EVALUATE, range(episode, episode + 1))
    batch, drawn = match.batch, blaming(Path(ruled.name))(ruled.text)
    (state,) = batch.positions()["states"]
    yield drawn(state)
    while len(rows := match.waiting()):
        turn = match.turn(rows)
        before, actions = state.copy(), player.act(turn)
        match.step(turn, actions)
        story = ruled.narrate(before, int(actions[0]), state)
        yield f"Step {batch.steps[0]}. {story}\n{drawn(state)}\nScore {batch.scores[0]:g}"
    yield f"Result: {RESULT_NAMES[batch.results[0]]}"
