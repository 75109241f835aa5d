# The same network and sensor as chase-lesson, trained by PPO.
game: chase
steps: 1e6
network: {observation: sensor, hidden: [50]}
reward: {scale: 0.2}
evaluation: {sample: false}
ppo: {}
