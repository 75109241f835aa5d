# Clears the maze a quarter at a time, anticlockwise from the southeast, and leaves scared ghosts alone.
root: play

tasks:
  play:
    - {when: [cornered], do: [flee]}
    - {do: [eat_southeast]}
    - {do: [eat_northeast]}
    - {do: [eat_northwest]}
    - {do: [eat_southwest]}
    - {do: [flee]}

actions:
  flee: {effects: [not cornered]}
  eat_southeast: {needs: [dots_in_southeast], effects: [not dots_in_southeast]}
  eat_northeast: {needs: [dots_in_northeast], effects: [not dots_in_northeast]}
  eat_northwest: {needs: [dots_in_northwest], effects: [not dots_in_northwest]}
  eat_southwest: {needs: [dots_in_southwest], effects: [not dots_in_southwest]}
