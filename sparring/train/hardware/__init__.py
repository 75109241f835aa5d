"""How a learner uses the processor or a GPU."""
