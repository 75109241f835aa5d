"""Python's garbage collector, in the processes that are ours. A user's script keeps its own settings."""

import gc

NEW_OBJECTS = 10_000  # between collections


def collect_less_often() -> None:
    """Importing torch and compiling make many objects that last, and by default each 700 start a collection."""
    gc.set_threshold(max(NEW_OBJECTS, gc.get_threshold()[0]))
