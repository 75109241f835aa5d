# PPO on Gymnasium's CartPole.
game: gym:CartPole-v1
steps: 2e5
network: {activation: tanh, standardise: false}
reward: {scale: 0.05, discount: 0.98}
evaluation: {sample: false, episodes: 32}
ppo: {n_envs: 32, n_steps: 32, gae_lambda: 0.9, batch_size: 256, n_epochs: 8, learning_rate: 2e-3, ent_coef: 0}
