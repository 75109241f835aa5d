"""The game contract, batching, the adapters and the games."""

BUILT_IN_GAMES = {
    "pacman": "sparring.envs.pacman.game:Pacman",
    "gridworld": "sparring.envs.gridworld.game:Gridworld",
    "battle": "sparring.envs.battle:Battle",
    "chase": "sparring.envs.chase:Chase",
    "zombies": "sparring.envs.zombies.game:Zombies",
}
