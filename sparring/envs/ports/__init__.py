"""Two versions of one game: whether they agree, and what a checkpoint may then do."""
