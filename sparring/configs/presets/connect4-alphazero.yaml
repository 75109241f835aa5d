# AlphaZero for Connect Four, in a quarter of an hour on two cores.
extends: alphazero
game: connect4
steps: 7.5e6
network: {hidden: [256, 256, 256, 256]}
alphazero:
  n_envs: 2048
  n_steps: 8
  simulations: 32
  random_opening: 12
  td_lambda: 0.85
  window: 1e6
  replays: 3
  batch_size: 4096
  learning_rate: 8e-3
evaluation: {episodes: 100, opponents: [random, "mcts:simulations=1000"]}
