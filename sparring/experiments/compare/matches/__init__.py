"""How the agents of a comparison are measured against each other."""
