"""Pig, the dice game of rolling on or holding."""
