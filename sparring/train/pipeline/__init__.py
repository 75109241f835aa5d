"""Takes a config through the stages of a run."""
