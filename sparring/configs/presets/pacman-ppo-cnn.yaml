# PPO from scratch on the image centred on Pac-Man.
extends: pacman-ppo
steps: 6e6
network: {observation: image, channels: [16, 32], hidden: [128]}
ppo: {n_envs: 256, batch_size: 1024, learning_rate: 2e-3}
