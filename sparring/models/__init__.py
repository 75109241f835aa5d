"""The network and its parts, and the index and the tiles of the Q-learners."""
