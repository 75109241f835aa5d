# Wants no zombie near it, by the cheapest means: a shot, a fight that it can win, or flight. Then health and rounds.
goals:
  fight_back: {priority: 7, wants: [not zombie_adjacent]}
  open_fire: {priority: 6, when: [armed], wants: [not zombie_in_range]}
  know_the_threats: {priority: 5, wants: [not zombie_unplaced]}
  clear_the_area: {priority: 4, wants: [not zombie_in_range]}
  heal: {priority: 3, wants: [not hurt]}
  arm: {priority: 2, wants: [armed]}
  get_away: {priority: 1, wants: [not zombie_known]}
  explore: {priority: 0, wants: [zombie_known]}

actions:
  shoot: {cost: 1, needs: [armed, zombie_in_range], effects: [not zombie_in_range]}
  strike: {cost: 1, needs: [zombie_adjacent], effects: [not zombie_adjacent, not zombie_in_range]}
  approach: {cost: 1, needs: [zombie_in_range, not hurt, not outnumbered], effects: [zombie_adjacent]}
  flee: {cost: 3, effects: [not zombie_known, not zombie_in_range, not zombie_adjacent]}
  look_around: {cost: 1, effects: [not zombie_unplaced]}
  fetch_ammo: {cost: 4, needs: [ammo_known], effects: [armed]}
  go_to_food: {cost: 4, needs: [food_known], effects: [on_food]}
  eat: {cost: 1, needs: [on_food], effects: [not hurt]}
  roam: {cost: 5, effects: [zombie_known]}
