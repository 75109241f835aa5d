"""Search in games that hide something."""
