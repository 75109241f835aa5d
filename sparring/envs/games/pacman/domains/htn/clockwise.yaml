# Clears the maze a quarter at a time, clockwise from the northwest, and leaves scared ghosts alone.
root: play

tasks:
  play:
    - {when: [cornered], do: [flee]}
    - {do: [eat_northwest]}
    - {do: [eat_northeast]}
    - {do: [eat_southeast]}
    - {do: [eat_southwest]}
    - {do: [flee]}

actions:
  flee: {effects: [not cornered]}
  eat_northwest: {needs: [dots_in_northwest], effects: [not dots_in_northwest]}
  eat_northeast: {needs: [dots_in_northeast], effects: [not dots_in_northeast]}
  eat_southeast: {needs: [dots_in_southeast], effects: [not dots_in_southeast]}
  eat_southwest: {needs: [dots_in_southwest], effects: [not dots_in_southwest]}
