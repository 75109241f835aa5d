# One policy for all humans against a few more goal zombies, or with game=zombies:side=zombies the reverse.
game: zombies:zombie_share=0.53
steps: 3e7
network: {observation: features, hidden: [128, 64]}
reward: {scale: 1, discount: 0.99}
evaluation: {sample: false, episodes: 50, times: 5, baselines: [goal]}
ppo: {n_envs: 2400, n_steps: 32, batch_size: 2048, n_epochs: 1, learning_rate: 2e-3, gae_lambda: 0.95}
