# Clones expectimax at Pac-Man, or with traces=FOLDER whoever was recorded there.
extends: pacman-ppo
record: {expert: "expectimax:depth=2", episodes: 2000, noise: 0.02}
clone: {epochs: 10}
ppo: null
