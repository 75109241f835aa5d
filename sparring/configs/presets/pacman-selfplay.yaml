# Plain self-play: the league's two main agents alone, each always against the other as it now stands.
extends: pacman-league
steps: 1.45e8
league:
  main_exploiters: 0
  league_exploiters: 0
  matchmaking: {pfsp: 0, forgotten: 0, struggling: 0}
  snapshot_steps: 6e6
