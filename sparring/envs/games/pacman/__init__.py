"""Pac-Man, by the rules of the UC Berkeley teaching framework."""
