"""Tabular and approximate Q-learning."""
