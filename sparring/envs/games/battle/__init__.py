"""A role-playing game's duel: a hero who attacks or heals, against a demon lord who always attacks."""
