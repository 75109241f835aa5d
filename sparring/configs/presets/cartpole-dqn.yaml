# DQN on Gymnasium's CartPole.
game: gym:CartPole-v1
steps: 2e5
network: {hidden: [128, 128], standardise: false}
reward: {scale: 0.1, discount: 0.995}
evaluation: {episodes: 32}
dqn:
  n_envs: 32
  train_freq: 32
  batch_size: 128
  dueling: true
  n_steps: 10
  learning_starts: 1000
  target_update_interval: 500
  exploration_final_eps: 0.1
  exploration_fraction: 0.3
