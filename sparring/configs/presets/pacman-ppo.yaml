# PPO from scratch on Pac-Man's features.
game: pacman
steps: 14e6
network: {observation: features, hidden: [64, 64]}
reward: {scale: 0.01, discount: 0.99, loss: -500}
evaluation: {sample: false, baselines: ["expectimax:depth=2"]}
ppo: {n_envs: 512, batch_size: 2048}
