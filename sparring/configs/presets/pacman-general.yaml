# One player for any maze, trained on generated ones against both kinds of ghost. It makes the agent pretrained.
extends: pacman-strong
game: pacman:layout=generated,ghosts=mixed,mazes=300
steps: 1e8
