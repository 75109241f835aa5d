"""The deep reinforcement learners."""
