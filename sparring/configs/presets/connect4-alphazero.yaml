# AlphaZero for Connect Four, in half an hour on two cores. It makes that game's agent pretrained.
extends: alphazero
game: connect4
steps: 1.5e7
network: {hidden: [256, 256, 256]}
alphazero: {n_envs: 2048, n_steps: 2, batch_size: 4096, replays: 2, random_opening: 12}
evaluation: {opponents: [random, "mcts:simulations=1000"]}
