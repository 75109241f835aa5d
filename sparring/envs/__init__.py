"""The game contract, batching, the adapters and the games."""

BUILT_IN_GAMES = {
    "pacman": "sparring.envs.pacman.game:Pacman",
    "gridworld": "sparring.envs.gridworld.game:Gridworld",
    "battle": "sparring.envs.battle.game:Battle",
    "chase": "sparring.envs.chase.game:Chase",
    "zombies": "sparring.envs.zombies.game:Zombies",
}
