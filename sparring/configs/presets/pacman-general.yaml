# One player for any maze, trained on generated ones against both kinds of ghost. It makes the agent pretrained.
extends: pacman-strong
game: pacman:layout=generated,ghosts=mixed,mazes=300
steps: 1.3e8
network: {hidden: [128, 128]}
reward: {loss: -4000, win: 2500}
ppo: {learning_rate: 3e-3, fear_fraction: 0.2}
