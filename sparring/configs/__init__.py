"""Options, the config loader and the presets."""
