"""Loads and checks a user's own game."""
