# Double dueling 3-step DQN on Pac-Man's features.
extends: pacman-ppo
steps: 7e6
ppo: null
dqn: {}
