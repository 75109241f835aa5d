"""Strong players of the games that `solve` can't take."""

import numpy as np

HIT, STAND = range(2)
DEALERS_CARD, OWN_CARDS = slice(33, 85), slice(85, 137)  # in OpenSpiel's tensor
POINTS = np.minimum(np.arange(52) % 13 + 1, 10)


def basic_strategy(observation):
    """Blackjack's, without doubling and splitting."""
    cards = POINTS[observation[OWN_CARDS] > 0]
    dealer = POINTS[observation[DEALERS_CARD].argmax()]
    total = cards.sum()
    if 1 in cards and total <= 11:  # an ace counts as 11
        return STAND if total + 10 >= (18 if 2 <= dealer <= 8 else 19) else HIT
    if 4 <= dealer <= 6:
        return STAND if total >= 12 else HIT
    return STAND if total >= (13 if 2 <= dealer <= 3 else 17) else HIT


def pilot(observation):
    """A PD controller for docking."""
    place, velocity = observation[:2], observation[2:]
    return np.clip(-1.5 * place - 2.2 * velocity, -1, 1)
