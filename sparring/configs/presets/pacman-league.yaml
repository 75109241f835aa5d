# A league of Pac-Man and learned ghosts, each side with a main agent and two exploiters.
game: pacman:ghosts=directional
steps: 8e7
network: {observation: features, hidden: [64, 64]}
reward: {scale: 0.002, discount: 0.99, win: 1500, loss: -500}
evaluation: {episodes: 500, times: 5, best_by: wins}
record: {expert: htn, episodes: 1000, noise: 0.02}
clone: {epochs: 3}
league:
  other: {expert: directional, win: 1500, loss: -500}
  learner: {n_envs: 1024, n_epochs: 1, learning_rate: 4e-3, ent_coef: 0.01}
  rollouts: 2
  main_turns: 3
  snapshot_steps: 2e6
