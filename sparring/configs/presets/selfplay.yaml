# PPO by self-play, for any turn-based game: add game=...
steps: 1.4e7
network: {hidden: [128, 128]}
ppo:
  n_envs: 1024
  n_steps: 12
  batch_size: 4096
  n_epochs: 1
  optimiser: muon
  learning_rate: 1.2e-2
  gae_lambda: 0.75
  vf_coef: 0.25
  ent_coef: 0.25  # far more than one player needs: an opponent looks for whatever was never practised
  past_share: 0.2
  random_opening: 6
evaluation: {episodes: 200}
