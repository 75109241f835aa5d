# The strongest player of one maze: a longer PPO run that fears death more.
extends: pacman-ppo
steps: 5e7
reward: {scale: 0.005, discount: 0.995, loss: -3000}
evaluation: {episodes: 1000, best_by: wins, baselines: []}
ppo: {}
