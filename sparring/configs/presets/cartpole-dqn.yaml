# DQN on Gymnasium's CartPole.
game: gym:CartPole-v1
steps: 2e5
reward: {scale: 0.1}
evaluation: {episodes: 32}
dqn: {n_envs: 32, train_freq: 32, batch_size: 128, target_update_interval: 1000, learning_starts: 1000, learning_rate: 2e-3}
