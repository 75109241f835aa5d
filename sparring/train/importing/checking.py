"""Checks the tables of logs against a game, and gives their steps."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cached_property

import numpy as np

from sparring.envs.core.contract import LOSS, PLAYING, WIN
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.random_play import random_moves, started_batch
from sparring.envs.external.spaces import brief
from sparring.evaluate.recording import stored_dtype
from sparring.train.importing.actions import Actions, mask_name
from sparring.train.importing.episodes import NO_ACTION, Episodes
from sparring.train.importing.observations import Observations
from sparring.train.importing.reading.names import places_by_name
from sparring.train.importing.reading.notation import whole_word
from sparring.train.importing.reading.table import Fault, Table
from sparring.train.importing.steps import UNKNOWN_MOVER, Ending, Steps, no_payoffs
from sparring.train.importing.summary import Summary

BOUNDARIES = ("episode", "episode_start", "done", "terminated", "truncated")
LARGEST = float(np.finfo(np.float32).max)


class Checker:
    def __init__(self, game: Env, observation: str | None, actions: str | None, summary: Summary) -> None:
        self.game = game
        self.summary = summary
        self.observations = Observations(game, observation, summary)
        self.actions = Actions(game, actions)
        self.has_rewards: bool | None = None  # as the first row has

    def steps(self, tables: Iterable[Table], may_be_one_episode: bool) -> Iterator[Steps]:
        """Of one log."""
        self.actions.begin_log()
        with closing(Episodes()) as episodes:
            for index, table in enumerate(tables):
                if not (index or may_be_one_episode or any(name in table for name in BOUNDARIES)):
                    raise table.missing("episode")
                yield self._checked(table, episodes)
                self.summary.add_columns(table.written, table.used)

    def _checked(self, table: Table, episodes: Episodes) -> Steps:
        try:
            steps = self._converted(table)
        except Fault as fault:
            # Columns are checked one after another, so an earlier row may have a fault in a later one.
            earlier = table.where(table.places < fault.place)
            if len(earlier):
                self._checked(earlier, episodes)
            raise
        return steps._replace(is_first=episodes.starts(table, steps))

    def _converted(self, table: Table) -> Steps:
        if "action" not in table:
            raise table.missing("action")
        is_final = table.blanks("action")
        moves = table.where(~is_final)
        positions = self.observations.positions(table)
        actions = np.zeros((len(table), *self.game.action_space.shape), stored_dtype(self.game))
        masks = np.ones((len(table), self.game.action_space.size), np.bool_)
        has_mask = ~(is_final & table.blanks(mask_name(table) or "mask"))
        if has_mask.any():
            masks[has_mask] = self.actions.masks(table.where(has_mask))
        if len(moves):
            actions[~is_final] = self.actions.read(moves)
            self.actions.require_legal(moves, actions[~is_final], masks[~is_final])
        if self.game.pays_each:
            rewards = np.zeros(len(table))
            payoffs = self._payoffs(table, is_final)
        else:
            rewards = self._rewards(table, is_final, "reward")
            payoffs = no_payoffs(self.game, len(table))
        movers = self._movers(table, is_final)
        return Steps(
            positions,
            masks,
            actions,
            rewards,
            payoffs,
            movers,
            _endings(table),
            self._outcomes(table),
            is_final,
            is_final,
        )

    def _rewards(self, table: Table, is_final: np.ndarray, name: str, shape: tuple[int, ...] = ()) -> np.ndarray:
        rewards = np.zeros((len(table), *shape))
        is_given = ~table.blanks(name)
        if self.has_rewards is None:
            self.has_rewards = bool(is_given[0])
        if self.has_rewards:
            table.refuse(~is_given & ~is_final, lambda row: f"`{name}` lacks a value; write 0 where nothing was earned")
        else:
            table.refuse(
                is_given, lambda row: f"this step has a `{name}`, and those before have none; write 0 for them"
            )
        if is_given.any():
            rewards[is_given] = table.only(name).where(is_given).numbers(name, shape)
        table.refuse_numbers(name, rewards, np.abs(rewards) > LARGEST, "which is too large to learn from")
        is_late = is_final & rewards.reshape(len(table), -1).any(axis=1)
        table.refuse(is_late, lambda row: f"{NO_ACTION}. A reward belongs in its action's row")
        return rewards

    def _payoffs(self, table: Table, is_final: np.ndarray) -> np.ndarray:
        players = len(self.game.players)
        if "payoffs" not in table:
            table.refuse(
                ~table.blanks("reward"),
                lambda row: (
                    f"{self.game.name} pays each player, so one `reward` can't tell how a game went; "
                    f"give `payoffs`, a list of {players} in each row, or leave out `reward`"
                ),
            )
        return self._rewards(table, is_final, "payoffs", (players,))

    def _outcomes(self, table: Table) -> np.ndarray:
        """Between rivals, the rewards tell who won. Players whose totals are level may have won or lost together."""
        if (self.game.players and not self.game.pays_each) or "won" not in table:
            return np.full(len(table), PLAYING, np.int8)
        won = table.flags("won")
        return np.select([won == 1, won == 0], [WIN, LOSS], PLAYING).astype(np.int8)

    def _movers(self, table: Table, is_final: np.ndarray) -> np.ndarray:
        players = self.game.players
        if not players or ("player" not in table and self._takes_turns):
            if players:
                self.summary.note("There is no `player`, so the players take turns and the first begins")
            return np.full(len(table), UNKNOWN_MOVER, np.int8)
        known = {str(place): place for place in range(len(players))} | places_by_name(players)
        numbers = "0 or 1" if len(players) == 2 else f"0 to {len(players) - 1}"
        choices = f"{', '.join(players[:-1])} or {players[-1]}, or {numbers}"
        labels = table.labels("player")
        found = {label: known.get(whole_word(label).lower(), UNKNOWN_MOVER) for label in set(labels)}
        movers = np.array([found[label] for label in labels], np.int8)
        table.refuse(
            (movers == UNKNOWN_MOVER) & ~is_final,
            lambda row: f"`player` is {brief(labels[row])}, and must be {choices}",
        )
        return movers

    @cached_property
    def _takes_turns(self) -> bool:
        """Whether in random play the first player begins, and the players move in their order."""
        batch = started_batch(self.game.alone, 16)
        for step, actions in enumerate(random_moves(batch, min(self.game.max_steps, 200))):
            if (batch.movers[batch.results == PLAYING] != step % len(self.game.players)).any():
                return False
            batch.step(actions)
        return True


def _endings(table: Table) -> np.ndarray:
    terminated, truncated, done = map(table.flags, ("terminated", "truncated", "done"))
    cases = [
        (terminated == 1, Ending.TERMINATED),
        (truncated == 1, Ending.TRUNCATED),
        ((done == 1) & (truncated == 0), Ending.TERMINATED),
        ((done == 1) & (terminated == 0), Ending.TRUNCATED),
        (done == 1, Ending.DONE),
        ((done == 0) | (terminated == 0), Ending.GOES_ON),
    ]
    endings = np.full(len(table), Ending.UNSAID, np.int8)
    for holds, ending in reversed(cases):
        endings[holds] = ending
    return endings
