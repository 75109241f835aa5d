# PPO on the image centred on Pac-Man, sized for a GPU.
extends: pacman-ppo-gpu
steps: 1e8
network: {observation: image, channels: [32, 64], hidden: [256]}
ppo: {n_envs: 8192, batch_size: 16384}
