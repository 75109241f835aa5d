# Double 3-step DQN on Pac-Man's features.
extends: pacman-ppo
steps: 6e6
ppo: null
dqn: {}
