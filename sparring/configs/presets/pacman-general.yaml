# One player for any maze, trained on generated ones against both kinds of ghost. It makes the agent pretrained.
extends: pacman-strong
game: pacman:layout=generated,ghosts=mixed,mazes=300,labyrinths=30
steps: 1.4e8
network: {hidden: [160, 160]}
reward: {loss: -3000, win: 8000}
# Where no ghost comes to disturb it, its likeliest moves can go round in a circle.
evaluation: {episodes: 4000, times: 4, sample: true}
ppo: {learning_rate: 5e-3}
