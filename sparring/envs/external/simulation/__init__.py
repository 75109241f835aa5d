"""Lets the compiled searches and the solver play on copies of a game that is written in Python."""
