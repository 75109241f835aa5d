"""What an agent thinks a game's states are worth."""
