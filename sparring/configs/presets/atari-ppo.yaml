# PPO for ale-py's Atari games, with the usual preprocessing, network and settings: add game=gym:ALE/...
game: gym:ALE/Pong-v5
steps: 1e7
reward: {scale: 1, clip: 1}
network: {channels: [32, 64, 64], kernels: [8, 4, 3], strides: [4, 2, 1], hidden: [512], standardise: false}
ppo:
  n_envs: 8
  n_steps: 128
  batch_size: 256
  n_epochs: 4
  learning_rate: 2.5e-4
  gae_lambda: 0.95
  clip_range: 0.1
evaluation: {episodes: 8, sample: true}
