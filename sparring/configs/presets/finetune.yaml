# Clones traces=FOLDER or record.expert=AGENT, and fine-tunes the clone with PPO, for any game: add game=...
extends: clone
steps: 2e6
ppo: {learning_rate: 1e-3, ent_coef: 0.003, kl_coef: 0.1}
evaluation: {times: 5}
