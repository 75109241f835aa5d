# A league of Pac-Man and learned ghosts, each side with a main agent and two exploiters.
game: pacman:ghosts=directional
steps: 1.2e8
network: {observation: features, hidden: [64, 64]}
# Against ghosts that work together, Pac-Man must look far ahead, put the outcome before the dots, and stay unpredictable.
reward: {scale: 0.001, discount: 0.995, win: 4000, loss: -4000}
evaluation: {episodes: 500, times: 5, best_by: wins}
record: {expert: htn, episodes: 1000, noise: 0.02}
clone: {epochs: 3}
league:
  measure: wins
  other: {expert: directional, win: 4000, loss: -500}
  learner: {n_envs: 1024, n_steps: 32, n_epochs: 1, td_lambda: 0.9, learning_rate: 4e-3, ent_coef: 0.04}
  rollouts: 1
  main_turns: 3
  snapshot_steps: 3e6
