# AlphaZero for Othello, in under a quarter of an hour on one core.
extends: alphazero
game: othello
steps: 3.5e6
network: {hidden: [256, 256, 256]}
alphazero: {n_envs: 2048, batch_size: 4096, replays: 3}
evaluation: {opponents: [random, "alphabeta:depth=4"]}
