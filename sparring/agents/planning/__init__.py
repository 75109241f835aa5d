"""HTN and GOAP planners. They know no game: a domain file and a game's `Tactics` give them all they need."""
