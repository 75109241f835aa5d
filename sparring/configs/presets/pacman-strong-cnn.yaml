# The image-only CNN, trained for wins more than for score.
extends: pacman-ppo-cnn
steps: 7e6
reward: {scale: 0.005, loss: -2000, win: 500}
evaluation: {episodes: 1000, times: 5, best_by: wins, baselines: []}
# Without the warm-up of that penalty, most seeds learn to hide and never win.
ppo: {n_epochs: 1, batch_size: 512, gae_lambda: 0.85, ent_coef: 0.005, fear_fraction: 0.2}
