"""The parts of a deep learner's update: returns, losses, scales and the optimiser."""
