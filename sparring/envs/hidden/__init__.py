"""Games that hide something: the worlds that agree with what a player has seen, and tests for leaks."""
