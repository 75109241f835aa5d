"""The game contract, batching, the adapters and the games."""

BUILT_IN_GAMES = {
    "pacman": "sparring.envs.games.pacman.game:Pacman",
    "gridworld": "sparring.envs.games.gridworld.game:Gridworld",
    "battle": "sparring.envs.games.battle.game:Battle",
    "chase": "sparring.envs.games.chase.game:Chase",
    "zombies": "sparring.envs.games.zombies.game:Zombies",
    "connect4": "sparring.envs.games.connect4.game:ConnectFour",
    "othello": "sparring.envs.games.othello.game:Othello",
    "pig": "sparring.envs.games.pig.game:Pig",
    "leduc": "sparring.envs.games.leduc.game:Leduc",
}
