"""Pac-Man's encoders."""
