# Clones traces=FOLDER or record.expert=AGENT, for any game: add game=...
record: {episodes: 1000}
clone: {batch_size: 256, least_updates: 3000, smoothing: 0.02}
evaluation: {times: 2}
