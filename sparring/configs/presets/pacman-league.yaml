# A league of Pac-Man and learned ghosts, each side with a main agent and two exploiters.
game: pacman:ghosts=directional
steps: 4e7
network: {observation: features, hidden: [64, 64]}
reward: {scale: 0.002, discount: 0.99, win: 500, loss: -1500}
evaluation: {episodes: 500, times: 5, best_by: wins}
record: {expert: htn, episodes: 1000, noise: 0.02}
clone: {epochs: 3}
league:
  other: {expert: directional, win: 1500, loss: -500}
  learner: {n_epochs: 1}
