"""Information-set MCTS: its speed beside OpenSpiel's C++, and its play in a card game that has no `redeal`."""

import pyspiel

from benchmarks.timing import per_second, report
from benchmarks.whist import Whist
from sparring import make_agent, make_game
from sparring.evaluate import evaluate

SIMULATIONS, SEARCHES = 10_000, 20


def against_openspiel():
    """Both search the first move of Leduc poker, with random rollouts."""
    game = make_game("leduc")
    agent = make_agent("mcts", game, simulations=SIMULATIONS)
    state = game.initial_state()
    spiel = pyspiel.load_game("leduc_poker")
    start = spiel.new_initial_state().child(0).child(2)
    final = pyspiel.ISMCTSFinalPolicyType.MAX_VISIT_COUNT
    bot = pyspiel.ISMCTSBot(0, pyspiel.RandomRolloutEvaluator(1, 0), 13.0, SIMULATIONS, -1, final, False, False)

    def rate(search, position):
        return per_second(lambda: SIMULATIONS * len([search(position) for _ in range(SEARCHES)]))

    ours, theirs = rate(agent.act, state), rate(bot.step, start)
    report("leduc, OpenSpiel's ISMCTSBot", theirs, "sims/s")
    report("leduc, mcts", ours, "sims/s", f"{ours / theirs:.1f} times as fast")


def whist(ranks, games):
    game = make_game(Whist, ranks=ranks)
    agent = make_agent("mcts", game)
    (result,) = evaluate(game, [agent], games, opponent="random", threads=1, quiet=True).agents
    moves, lost = agent.tally
    low, high = result.mean_score.interval
    label = f"whist of {4 * ranks} cards"
    report(f"{label}, against random", result.mean_score.value, "tricks", f"[{low:.2f}, {high:.2f}]; par {ranks / 4:g}")
    report(f"{label}, moves that found worlds", 100 * (1 - lost / moves), "%", f"of {moves}")


def run(_=None):
    against_openspiel()
    for ranks in (5, 6, 8):
        whist(ranks, 60)
