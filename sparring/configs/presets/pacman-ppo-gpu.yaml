# PPO on Pac-Man's features, sized for a GPU.
extends: pacman-ppo
steps: 3e8
network: {hidden: [256, 256]}
ppo: {n_envs: 16384, batch_size: 32768, learning_rate: 2e-3}
