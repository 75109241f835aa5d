"""A prey on a square grid, which senses only the cells around it, flees from chasers."""
