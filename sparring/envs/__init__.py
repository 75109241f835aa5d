"""The game contract, batching, the adapters and the games."""

BUILT_IN_GAMES = {
    "pacman": "sparring.envs.pacman.game:Pacman",
}
