# Wants any ghost in reach eaten, a threatening one scared, to be out of a corner, and then every dot.
goals:
  feast: {priority: 4, wants: [not prey_in_reach]}
  turn_the_tables: {priority: 3, when: [threatened], wants: [ghosts_scared, not prey_in_reach]}
  escape: {priority: 2, wants: [not cornered]}
  clear_the_maze: {priority: 1, wants: [not dots_left]}

actions:
  hunt: {cost: 2, needs: [prey_in_reach], effects: [not prey_in_reach]}
  take_capsule: {cost: 3, needs: [capsule_near], effects: [ghosts_scared, prey_in_reach, not cornered]}
  flee: {cost: 2, effects: [not cornered]}
  eat_dots: {cost: 5, effects: [not dots_left]}
