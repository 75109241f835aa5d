# DAgger: the clone plays, and record.expert=AGENT labels its moves, for any game: add game=...
extends: clone
rounds: 5
record: {episodes: 200, dagger: true}
clone: {epochs: 5, least_updates: 1000}
evaluation: {times: 1}
