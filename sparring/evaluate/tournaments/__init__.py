"""Every pair of agents at a turn-based game, and their ratings."""
