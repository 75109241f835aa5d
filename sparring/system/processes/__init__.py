"""Child processes, alone and in a pool."""
