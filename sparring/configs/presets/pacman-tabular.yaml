# Tabular Q-learning on a maze that is small enough for a table.
game: pacman:layout=tiny
steps: 3e6
evaluation: {baselines: ["expectimax:depth=2"]}
tabular: {learning_rate: 0.3, final_learning_rate: 0.01, exploration: 0.5, final_exploration: 0.05}
