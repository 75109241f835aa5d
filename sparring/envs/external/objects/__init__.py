"""Games whose states are ordinary objects: a user's `PythonGame`, and OpenSpiel's."""
