"""Larger hidden games: their exact values, and an iteration of CFR+ beside OpenSpiel's C++."""

import pyspiel

from benchmarks.timing import per_second, report
from sparring import make_game, solve
from sparring.agents.exact import cfr
from sparring.agents.exact.game_tree import game_tree

# The information states of each player, and uniform play's NashConv, from independent programs.
KNOWN = {
    "leduc:players=3": (8600, 12.6112213404),
    "openspiel:liars_dice": (12_288, 1.5614886464),
    "openspiel:goofspiel,num_cards=5,imp_info=true,points_order=descending": (1062, 1.55),
}


def against_openspiel(game, name, iterations):
    form = game_tree(game).form
    solver = pyspiel.CFRPlusSolver(pyspiel.load_game(name))

    def own():
        cfr.iterate(form, cfr.Regrets.fresh(form), cfr.CFR_PLUS, 0, 100 * iterations)
        return 100 * iterations

    ours = per_second(own, 3)
    theirs = per_second(lambda: len([solver.evaluate_and_update_policy() for _ in range(iterations)]), 3)
    report(f"{name}, OpenSpiel's CFR+", theirs, "iterations/s")
    report(f"{name}, cfr+", ours, "iterations/s", f"{ours / theirs:.0f} times as fast")


def run(_=None):
    against_openspiel(make_game("leduc"), "leduc_poker", 30)
    for name, (states, nash_conv) in KNOWN.items():
        game = make_game(name)
        label = name.partition(",")[0]
        uniform = solve(game, "cfr", 1)
        report(f"{label}, information states", uniform.tree.information_states[0], "each", f"known: {states:,}")
        found = uniform.exploitability * len(game.players)
        report(f"{label}, NashConv of uniform play", found, "points", f"off by {abs(found - nash_conv):.0e}")
        for method in ("cfr", "cfr+"):
            for sweeps in (2, 10):
                found = solve(game, method, sweeps).exploitability * len(game.players)
                report(f"{label}, NashConv after {sweeps} of {method}", found, "points", f"{found:.10f}")
        if name == "openspiel:liars_dice":
            against_openspiel(game, "liars_dice", 2)
