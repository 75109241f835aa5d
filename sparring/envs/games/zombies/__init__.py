"""Zombies against humans: many units on a torus, each knowing only what it senses or remembers."""
