# A league of humans and zombies, both cloned from their goal brains.
extends: zombies-ppo
game: zombies
evaluation: {episodes: 20}
record: {expert: goal, episodes: 8}
clone: {epochs: 2}
ppo: null
league:
  other: {expert: goal, network: {hidden: [128, 64]}}
  learner: {n_envs: 800, n_epochs: 1}
  snapshot_steps: 2e6
  payoff_episodes: 4
