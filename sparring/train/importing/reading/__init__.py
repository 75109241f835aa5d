"""Gives a log of any format as tables. Nothing here knows the game."""
