# DQN on the battle.
game: battle
steps: 5e5
reward: {scale: 1, discount: 0.98}
dqn:
  n_envs: 64
  train_freq: 128
  batch_size: 256
  dueling: true
  target_update_interval: 2000
  exploration_final_eps: 0.05
  exploration_fraction: 0.5
