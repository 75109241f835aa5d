"""Games that are not compiled: Gymnasium's, PettingZoo's, OpenSpiel's and a user's `PythonGame`."""
