"""Finds out whether a game's attributes hold luck that its players have not seen, such as the order of a deck."""

import random
from collections.abc import Callable, Hashable, Iterator

from sparring.envs.core.contract import PLAYING
from sparring.envs.external.objects.keys import frozen
from sparring.envs.external.objects.python_game import PythonGame

EPISODES = 20
STEPS = 8  # of each


class _NudgedDice(random.Random):
    """Gives the draws of its seed, except for the one whose number is `nudged`."""

    nudged = 0  # they count from 1
    draws = 0

    def random(self) -> float:
        self.draws += 1
        value = super().random()
        return (value + 0.5) % 1 if self.draws == self.nudged else value

    def getrandbits(self, k: int) -> int:
        self.draws += 1
        value = super().getrandbits(k)
        return value ^ 1 if k and self.draws == self.nudged else value


def _episode(game: PythonGame, dice: random.Random, seed: int) -> Iterator[tuple[Hashable, Hashable]]:
    """What the mover knows of each position, and its key. The seed chooses the moves."""
    chooser = random.Random(seed)
    game.reset(dice)
    reward = None
    for _ in range(min(STEPS, game.max_steps)):
        legal = list(game.legal_actions())
        yield frozen((reward, game.to_move(), legal, game.observe())), game.key()
        reward, result = game.step(chooser.choice(legal), dice)
        if result != PLAYING:
            return


def keeps_a_secret(make: Callable[[], PythonGame]) -> bool:
    """Whether two episodes that differ in one draw look the same so far, and are not."""
    for seed in range(EPISODES):
        dice = _NudgedDice(seed)
        original = list(_episode(make(), dice, seed))
        if not dice.draws:
            continue
        other_dice = _NudgedDice(seed)
        other_dice.nudged = random.Random(~seed).randint(1, dice.draws)
        for (seen, key), (other_seen, other_key) in zip(original, _episode(make(), other_dice, seed), strict=False):
            if seen != other_seen:
                break
            if key != other_key:
                return True
    return False
