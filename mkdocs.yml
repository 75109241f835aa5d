# `make docs` gathers the pages in build/pages, laid out as in the repository, so that their links hold in both places.
site_name: sparring
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false
strict: true
theme: {name: readthedocs, highlightjs: false}
extra_css: [docs/site.css]
validation: {anchors: warn, omitted_files: warn}
nav:
  - Home: README.md
  - docs/results.md
  - Tutorials:
      - docs/tutorials/python-game.md
      - docs/tutorials/environment.md
      - docs/tutorials/logs.md
      - docs/tutorials/card-game.md
      - docs/tutorials/board-game.md
      - docs/tutorials/program.md
  - Games:
      - docs/python-games.md
      - docs/your-game.md
      - docs/environments.md
      - docs/sb3.md
      - docs/board-games.md
      - docs/card-games.md
      - docs/games.md
      - docs/zombies.md
      - docs/berkeley.md
  - Training and comparing:
      - docs/compare.md
      - docs/training.md
      - docs/demonstrations.md
      - docs/not-learning.md
      - docs/agents.md
      - docs/evaluation.md
      - docs/alphastar.md
      - docs/sweeps.md
      - docs/gpu.md
  - Reference:
      - docs/reference/config.md
      - docs/reference/api.md
      - docs/glossary.md
      - docs/formats.md
      - CHANGELOG.md
  - Developing:
      - CONTRIBUTING.md
      - docs/architecture.md
