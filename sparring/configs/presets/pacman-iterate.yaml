# Three rounds of record, clone and fine-tune, in which the latest network guides the expert's search.
extends: pacman-finetune
steps: 4e6
rounds: 3
record: {episodes: 1000, guided: true}
