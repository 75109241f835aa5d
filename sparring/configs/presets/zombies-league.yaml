# A league of humans and zombies, both cloned from their goal brains. Learned zombies are weak, so there are more of them.
extends: zombies-ppo
game: zombies:zombie_share=0.6,max_steps=2000
evaluation: {sample: null, episodes: 20}
record: {expert: goal, episodes: 8}
clone: {epochs: 2}
ppo: null
league:
  measure: wins
  other: {expert: goal, network: {hidden: [128, 64]}}
  learner: {n_envs: 1600, n_epochs: 1}
  rollouts: 2
  main_turns: 6
  snapshot_steps: 2e6
  payoff_episodes: 4
