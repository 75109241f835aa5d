# The strongest player of one maze: a longer PPO run that looks along the routes ahead, and plays to win.
extends: pacman-ppo
steps: 4e7
network: {observation: [features, routes], hidden: [128, 128]}
# With a penalty as large as the prize, it would learn to hide rather than finish a maze with a dangerous corner.
reward: {scale: 0.0006, discount: 0.998, loss: -2000, win: 10000}
evaluation: {episodes: 2000, times: 10, best_by: wins, baselines: []}
ppo:
  n_envs: 2048
  n_steps: 16
  batch_size: 4096
  n_epochs: 1
  optimiser: muon
  learning_rate: 6e-3
  gae_lambda: 0.85
  ent_coef: 0.002
  ent_fraction: null
  fear_fraction: 0.2
