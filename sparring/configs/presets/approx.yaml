# Approximate Q-learning, for any game with discrete actions: add game=...
steps: 1e6
network: {standardise: true}
approx: {learning_rate: 0.05, final_learning_rate: 0, exploration: 0.1, final_exploration: 0.02}
