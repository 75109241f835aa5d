# Tabular Q-learning on a maze that is small enough for a table.
game: pacman:layout=tiny
steps: 1e7
evaluation: {baselines: ["expectimax:depth=2"]}
tabular: {learning_rate: 0.2, final_learning_rate: 0, bonus: 1000, exploration: 0.5, final_exploration: 0.05}
