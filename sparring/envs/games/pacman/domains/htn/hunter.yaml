# Takes a capsule when one is near and hunts the ghosts; otherwise eats the nearest dots that are safe.
root: play

tasks:
  play:
    - {when: [prey_in_reach], do: [hunt]}
    - {when: [threatened, not ghosts_scared], do: [turn_the_tables]}
    - {when: [cornered], do: [flee, eat_dots]}
    - {do: [eat_dots]}
  turn_the_tables:
    - {do: [take_capsule, hunt]}

actions:
  eat_dots: {effects: [not dots_left]}
  flee: {effects: [not cornered]}
  take_capsule: {needs: [capsule_near], effects: [ghosts_scared, prey_in_reach]}
  hunt: {needs: [prey_in_reach], effects: [not prey_in_reach]}
