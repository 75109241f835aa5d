# Tabular Q-learning of a gridworld, with its regret.
game: gridworld
steps: 2e5
evaluation: {regret: true}
tabular: {learning_rate: 0.5, final_learning_rate: 0, exploration: 0.3}
