# PPO with a memory, for a Pac-Man who sees only three cells far.
game: pacman:sight=3
steps: 1.6e7
network: {observation: features, hidden: [64, 64], lstm: 32}
reward: {scale: 0.01, discount: 0.99}
evaluation: {sample: false, times: 4}
ppo: {n_envs: 512, n_steps: 16, batch_size: 2048, n_epochs: 1}
