"""The contract of a game, and the machinery that plays it."""
