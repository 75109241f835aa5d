# The strongest player of one maze: a longer PPO run that learns to fear death.
extends: pacman-ppo
steps: 6e7
reward: {scale: 0.002, discount: 0.997, loss: -6000, win: 1000}
evaluation: {episodes: 2000, times: 10, best_by: wins, baselines: []}
ppo: {n_envs: 1024, batch_size: 2048, n_epochs: 1, learning_rate: 4e-3, gae_lambda: 0.85, ent_coef: 0.01, fear_fraction: 0.2}
