# AlphaZero for any game that can be searched: add game=...
steps: 4e6
network: {hidden: [128, 128, 128]}
alphazero: {}
evaluation: {episodes: 200, sample: false}
