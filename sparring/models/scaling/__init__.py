"""Brings a network's inputs to about 1."""
