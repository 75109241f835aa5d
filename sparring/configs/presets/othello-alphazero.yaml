# AlphaZero for Othello, in a quarter of an hour on two cores.
extends: alphazero
game: othello
steps: 9.5e6
network: {hidden: [256, 256, 256]}
alphazero: {n_envs: 2048, batch_size: 4096, replays: 3, window: 5e5}
evaluation: {times: 4, opponents: [random, "alphabeta:depth=4"]}
