"""Compiles rules with Numba."""
