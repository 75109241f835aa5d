"""Leduc poker, a small game of hidden cards."""
