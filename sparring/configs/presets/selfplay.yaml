# PPO by self-play, for any turn-based game: add game=...
steps: 1.2e7
network: {hidden: [128, 128]}
ppo: {n_envs: 512, batch_size: 1024, n_epochs: 1, learning_rate: 2e-3, ent_coef: 0.05, gae_lambda: 0.7, past_share: 0.2,
  random_opening: 6}
evaluation: {episodes: 200}
