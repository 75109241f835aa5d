# A 9-50-9 network learns to flee from nine examples.
game: chase
network: {observation: sensor, hidden: [50]}
reward: {scale: 0.2}
evaluation: {sample: false, times: 1}
record: {expert: lesson}
clone: {epochs: 1000, learning_rate: 0.05, validation: 0, vf_coef: 0}
