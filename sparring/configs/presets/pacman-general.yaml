# One player for any maze, trained on generated ones against both kinds of ghost. It makes the agent pretrained.
extends: pacman-strong
game: pacman:layout=generated,ghosts=mixed,mazes=300
steps: 1.3e8
network: {hidden: [128, 128]}
reward: {loss: -4000, win: 2500}
ppo: {n_envs: 2048, batch_size: 4096, learning_rate: 3e-3, ent_coef: 0.003}
