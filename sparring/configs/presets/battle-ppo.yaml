# PPO on the battle.
game: battle
steps: 2e6
reward: {discount: 0.98}
ppo: {n_envs: 256, batch_size: 1024}
