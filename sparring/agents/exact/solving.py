"""Picks the exact method that suits a game."""

from sparring.agents.exact import solver
from sparring.agents.exact.equilibrium import Equilibrium, equilibrium
from sparring.agents.exact.solver import Solution, SolveOptions
from sparring.envs.registry import GameLike, make_game


def solve(game: GameLike, method: str | None = None, sweeps: int | None = None) -> Solution | Equilibrium:
    """The optimal values and policy of a small game or, where something is hidden, an equilibrium."""
    options = SolveOptions.parse({"method": method, "sweeps": sweeps}, "solve")
    made = make_game(game)
    if family := options.cfr_method(made):
        return equilibrium(made.alone, family, options.sweeps)
    return solver.solve(made, options.method, options.sweeps)
