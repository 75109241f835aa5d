# PPO on the battle.
game: battle
steps: 2e6
reward: {scale: 1, discount: 0.98}
evaluation: {sample: false}
ppo: {}
