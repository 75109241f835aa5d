# DQN on Pac-Man's features, sized for a GPU.
extends: pacman-dqn
steps: 1e8
network: {hidden: [256, 256]}
dqn: {n_envs: 8192, train_freq: 4096, batch_size: 8192, buffer_size: 4e6, learning_starts: 1e5, target_update_interval: 2e5}
