"""Othello, on a board of 4x4, 6x6 or 8x8."""
