# Approximate Q-learning on six features of each of Pac-Man's moves; approx.features=simple has four.
game: pacman
steps: 2e5
reward: {discount: 0.8}
evaluation: {baselines: ["expectimax:depth=2"]}
approx: {features: better}
