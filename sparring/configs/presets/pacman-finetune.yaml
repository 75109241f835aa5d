# Records expectimax at Pac-Man, clones it, and fine-tunes the clone with PPO.
extends: pacman-clone
steps: 8e6
ppo: {n_envs: 512, batch_size: 2048, learning_rate: 1.5e-3, kl_coef: 0.1}
