"""Agents that don't learn."""
