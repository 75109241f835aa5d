"""Connect Four, on a board of any size up to 64 cells."""
