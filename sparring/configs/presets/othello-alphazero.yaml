# AlphaZero for Othello, in a quarter of an hour on two cores.
extends: alphazero
game: othello
steps: 6e6
network: {hidden: [256, 256, 256]}
alphazero: {n_envs: 2048, n_steps: 2, batch_size: 4096}
evaluation: {opponents: [random, "alphabeta:depth=4"]}
