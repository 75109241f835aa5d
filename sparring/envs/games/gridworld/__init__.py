"""Slippery walks to an exit: the textbook Markov decision processes."""
