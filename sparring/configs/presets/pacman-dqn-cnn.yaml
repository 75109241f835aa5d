# Double dueling 3-step DQN on the image centred on Pac-Man.
extends: pacman-dqn
steps: 4e6
network: {observation: image, channels: [16, 32], hidden: [128]}
dqn: {dueling: true, exploration_fraction: 0.1, exploration_final_eps: 0.01}
