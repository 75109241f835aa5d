# Fights while it is healthy and has friends beside it. Otherwise it resupplies and keeps away.
root: survive

tasks:
  survive:
    - {do: [hit_back]}
    - {when: [zombie_unplaced], do: [look_around]}
    - {when: [not hurt, not outnumbered], do: [approach, strike]}
    - {do: [resupply]}
    - {when: [zombie_known], do: [flee]}
    - {do: [roam]}
  hit_back:
    - {do: [strike]}
    - {do: [shoot]}
  resupply:
    - {when: [hurt], do: [get_to_food, eat]}
    - {do: [fetch_ammo]}
  get_to_food:
    - {when: [on_food], do: []}
    - {do: [go_to_food]}

actions:
  strike: {needs: [zombie_adjacent], effects: [not zombie_adjacent]}
  shoot: {needs: [armed, zombie_in_range], effects: [not zombie_in_range]}
  approach: {needs: [zombie_known], effects: [zombie_in_range, zombie_adjacent]}
  flee: {effects: [not zombie_known]}
  look_around: {effects: [not zombie_unplaced]}
  fetch_ammo: {needs: [ammo_known, not armed], effects: [armed]}
  go_to_food: {needs: [food_known], effects: [on_food]}
  eat: {needs: [on_food], effects: [not hurt]}
  roam: {}
