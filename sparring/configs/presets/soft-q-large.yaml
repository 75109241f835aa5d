# Soft Q-learning with a larger network and batches, for tens of millions of steps on a small image: add game=...
extends: soft-q
steps: 3e7
network: {channels: [16], hidden: [128, 128]}
soft_q: {n_envs: 512, batch_size: 4096}
