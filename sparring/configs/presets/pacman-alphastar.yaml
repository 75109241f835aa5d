# AlphaStar's recipe: clone three styles conditioned on z, fine-tune on wins, then V-trace and UPGO near that policy.
game: pacman
steps: 2e7
network: {observation: [features, regions, style], hidden: [96, 64]}
reward: {scale: 0.005, discount: 0.99, loss: -1500}
evaluation: {sample: false, episodes: 1000, times: 5, baselines: ["expectimax:depth=2"]}
record:
  expert: ["hunter=expectimax:depth=2", "clockwise=htn:domain=clockwise", "anticlockwise=htn:domain=anticlockwise"]
  episodes: 1000
  noise: 0.02
clone: {epochs: 6}
finetune: {}
vtrace: {kl_coef: 0.003, style_chance: 0.1, n_envs: 1024, n_steps: 8, n_epochs: 1, learning_rate: 4e-3}
