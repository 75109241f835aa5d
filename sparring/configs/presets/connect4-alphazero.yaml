# AlphaZero for Connect Four, in half an hour on two cores. It makes that game's agent pretrained.
extends: alphazero
game: connect4
steps: 1e7
network: {hidden: [320, 320, 256, 256]}
alphazero:
  n_envs: 2048
  simulations: 32
  random_opening: 12
  td_lambda: 0.85
  window: 1e6
  replays: 3
  batch_size: 4096
  learning_rate: 8e-3
evaluation: {episodes: 100, opponents: [random, "mcts:simulations=1000"]}
