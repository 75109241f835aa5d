# Clones traces=FOLDER or record.expert=AGENT, for any game: add game=...
network: {hidden: [128, 128], value_hidden: [64, 64]}  # so that learning values leaves the policy alone
record: {episodes: 1000}
clone: {batch_size: 256, least_updates: 3000, smoothing: 0.02}
evaluation: {times: 2}
