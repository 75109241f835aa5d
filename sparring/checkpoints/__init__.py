"""The formats on disk: agents, traces, resume state and the run folder. Nothing is ever pickled."""
