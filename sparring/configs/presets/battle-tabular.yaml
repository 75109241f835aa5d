# Tabular Q-learning of the battle.
game: battle
steps: 3e6
reward: {discount: 0.95}
tabular: {learning_rate: 0.3, final_learning_rate: 0.02, exploration: 0.5, final_exploration: 0.1}
