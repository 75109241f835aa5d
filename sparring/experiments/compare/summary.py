"""A comparison's answer, in a few plain sentences and in tables."""

from collections.abc import Iterator

from sparring.evaluate.formatting import brief
from sparring.evaluate.results import Comparison
from sparring.evaluate.samples import MEASURE_NAMES, sign_of
from sparring.experiments.compare.methods import SOLVERS
from sparring.experiments.compare.verdict import NARROW, Evidence
from sparring.system.tables import TextTable

SIDE_NAMES = {"deep": "deep RL", "classic": "the classic methods"}
CLAIMS = {
    "deep": "Deep RL beats the classic methods",
    "classic": "The classic methods beat deep RL",
    None: "Deep RL and the classic methods are level",
}
DOUBTS = {
    "no classic": "no classic method suits it; give a bot of your own with --agent",
    "over ms": "no {method} moves within --ms",
    "failed": "the {side} champion failed in some of its work; the same command tries again",
    "one seed": "each learner was trained only once",
    "missing": "no {method} has trained and played in this time",
    "few seeds": "there was no time to train {name} with several seeds",
    "no better than random": "neither champion is shown to beat random play",
    "starved": "{name} was starved, with only {seconds} s of CPU time to train",
    "rising": "{name} is still improving fast enough to catch up",
    "few episodes": "the champions had time for too few episodes",
    "too close": "the champions can't be told apart",
    "sampled": "the {side} champion's exploitability rests on a sample of its moves, and may be lower",
    "rivals": "its players score alike in random play, but not in the champions'; `sparring tournament` can rank those",
}


def comparison_of(evidence: Evidence, title: str, module: str | None) -> Comparison:
    plan = evidence.plan
    judge = evidence.judge
    results = evidence.results
    baseline = next(agent for player, agent in results.items() if player in judge.well_sampled)
    agents = [agent if agent is baseline else agent.beside(baseline) for agent in results.values()]
    # Where agents meet, only the seeds have met the opponent of the table.
    drawn = [name for name in judge.best_entries if not plan.opponent or len(judge.roster.runs(name)) > 1]
    remarks = [*_ranking(evidence), *_details(evidence), *_pretraining(evidence), *_omissions(evidence)]
    return Comparison(
        title,
        plan.opponent or next(iter(evidence.contest.bystanders), None),
        max(agent.episode_count for agent in agents),
        plan.seed,
        agents,
        judge.game,
        [judge.curve(name) for name in drawn],
        [" ".join(_answer(evidence, title)), *_grounds(evidence), *remarks],
        evidence.verdict(module),
        evidence.measure,
        _race(evidence),
        judge.roster.folder,
    )


def _answer(evidence: Evidence, title: str) -> Iterator[str]:
    kind, side, minutes = evidence.finding
    if kind in ("win", "tie"):
        yield f"{CLAIMS[side]} on {title} {_budget(evidence)}: {_lead(evidence)}."
        yield _costs(evidence)
        return
    words = {"side": side, "method": "deep learner" if side == "deep" else "classic method"}
    if side and (own := evidence.learning.get(side)):
        words |= {"name": own.name, "seconds": brief(own.cpu_seconds)}
    lead = f": {_lead(evidence)}" if evidence.lead else ""
    yield f"There is no verdict on {title}, since {DOUBTS[kind].format(**words)}{lead}."
    if kind in ("rising", "no better than random") and evidence.has_fixed_steps:
        yield "More steps may settle it."
    elif minutes:
        yield f"About {minutes:,.0f} minutes in all should settle it."


def _budget(evidence: Evidence) -> str:
    plan = evidence.plan
    minutes = brief((plan.earlier_seconds + plan.seconds) / 60)
    budget = f"in {minutes} minute{'' if minutes == '1' else 's'}"
    if evidence.has_fixed_steps:
        budget = "with these steps"
    return f"{budget} and {plan.ms:g} ms a move" if plan.ms else budget


def _lead(evidence: Evidence) -> str:
    lead = evidence.lead
    leads = evidence.leads
    assert lead and leads
    first, second = (player.name for player in evidence.champions.values())
    low, high = lead.interval or (lead.value, lead.value)
    if lead.value < 0:
        first, second = second, first
        low, high = -high, -low
    unit = MEASURE_NAMES[evidence.measure]
    kind = evidence.contest.kind
    if kind == "duel":
        unit = f"{'wins less losses' if evidence.measure == 'wins' else unit} between them"
    elif kind == "table":
        unit += " at each other's tables"
    seeds = f"{leads.seeds} seeds and " if leads.seeds > 1 else ""
    relation = f"leads {second} by {_number(abs(lead.value))}" if lead.value else f"equals {second}"
    interval = f"95% interval {_number(low)} to {_number(high)}"
    if kind == "exploitability":
        figures = (evidence.results[player].figure(kind).value for player in evidence.champions.values())
        spread = f" ({interval}, over {leads.seeds} seeds)" if leads.seeds > 1 else ""
        return f"{first} {relation} in {unit}{spread}, with {' against '.join(map(_number, sorted(figures)))}"
    return f"{first} {relation} in {unit} ({interval}, over {seeds}{leads.episodes:,} new episodes)"


def _costs(evidence: Evidence) -> str:
    costs = []
    for player in evidence.champions.values():
        agent = evidence.results[player]
        work = "solve the game" if player.name in SOLVERS else "train"
        seconds = agent.training_seconds
        training = "no training" if seconds is None else f"{brief(seconds)} s of CPU time to {work}"
        costs.append(f"{training} and {brief(agent.latency_ms)} ms for a move")
    return f"The deep champion takes {costs[0]}; the classic one, {costs[1]}."


def _grounds(evidence: Evidence) -> Iterator[str]:
    """What the verdict rests on, where that is not plain."""
    game = evidence.judge.game
    kind = evidence.contest.kind
    if kind == "exploitability":
        yield (
            "Agents are chosen and ranked by exploitability (NashConv / players): the points a game that a best "
            "response gains against them, so lower is better. Their games against random decide nothing. "
            "--by score ranks by matches instead."
        )
        found = (agent.exploitability for agent in evidence.results.values())
        if any(each and each.kind == "sampled" for each in found):
            yield "An agent's figure marked 'about' rests on as many of its moves as there was time for, and errs high."
    if kind == "team":
        yield "The players score alike, so each agent plays with copies of itself, and their joint score counts."
    if kind == "table" and evidence.lead:
        yield (
            "Each champion took every seat in turn, on the same deals, with the other in all the rest. "
            "The lead is half the difference between what the two got there."
        )
    if evidence.contest.agents_meet and game.hidden:
        figure = "it" if evidence.judge.roster.methods.has_tree else "it, or a lower bound on it"
        yield (
            "The verdict rests on matches, and exploitability was not measured: a champion may still be easy to beat "
            f"for an agent that studies it. `sparring evaluate --exploitability` gives {figure}."
        )


def _ranking(evidence: Evidence) -> Iterator[str]:
    """What the order of the table rests on."""
    judge = evidence.judge
    results = evidence.results
    if any(agent.elo for agent in results.values()):
        champions = {*evidence.champions.values()}
        meetings = [{*match.players} for match in judge.rated_matches() if match.players[1] != judge.opponent]
        sources = ["the champions' match"] if champions in meetings else []
        if any(players != champions for players in meetings):
            sources.append("matches between neighbours in the ranking")
        if sources:
            yield f"Elo also counts {' and '.join(sources)}. The other columns are against {evidence.plan.opponent}."
    if unranked := [agent.name for player, agent in results.items() if not judge.is_ranked(player, agent)]:
        yield f"Listed last, with too few episodes for a rank: {', '.join(unranked)}."


def _details(evidence: Evidence) -> Iterator[str]:
    steps = [f"{agent.name} ({brief(agent.latency_ms)} ms)" for agent in evidence.frontier()]
    if len(steps) == 1:
        yield f"No agent that takes longer for a move is clearly better than {steps[0]}."
    elif steps:
        yield f"If the time for a move is limited, take the last of these that fits: {'; '.join(steps)}."
    if (seconds := evidence.level_seconds()) is not None:
        yield f"Deep RL draws level within {brief(seconds)} s of CPU time in training."
    for side, own in evidence.learning.items():
        if own.curve.late_gain > NARROW * evidence.span and evidence.finding.kind != "rising":
            yield f"{own.name} was still improving, so more minutes may favour {SIDE_NAMES[side]}."
    for limit, words in (("time", "the time for enough episodes"), ("ms", "--ms")):
        if names := [name for name, own in evidence.plan.limits.items() if own == limit]:
            yield f"These searches were still gaining when {words} stopped their climb: {', '.join(names)}."
    if bounds := [agent for agent in evidence.results.values() if agent.player.is_bound]:
        yield (
            "The searches are outside the verdict, since they may see what the player can't. "
            f"The best of them, {bounds[0].name}, scores {_number(bounds[0].mean_score.value)}."
        )
    if evidence.measure == "return":
        yield f"Agents are ranked by their return under this game's discount of {evidence.judge.game.discount:g}."


def _pretraining(evidence: Evidence) -> Iterator[str]:
    judge = evidence.judge
    for names in judge.pretrained:
        taught, scratch = (evidence.plan.entries[name] for name in names)
        if leads := judge.referee.lead(*map(judge.roster.as_raced, names)):
            gain = leads.mean(evidence.span)
            low, high = map(_number, gain.interval or (gain.value, gain.value))
            detail = "in exploitability" if evidence.measure == "exploitability" else f"({low} to {high})"
            times = f"{brief(taught.race.cpu_seconds)} s and {brief(scratch.race.cpu_seconds)} s of CPU time"
            yield (
                f"Pretraining on {taught.expert} gained {_number(gain.value)} {detail} over {names[1]} "
                f"from scratch, with {times} and one seed each."
            )


def _omissions(evidence: Evidence) -> Iterator[str]:
    plan = evidence.plan
    for name, reason in (evidence.judge.roster.methods.unsuited | plan.left_out).items():
        yield _ended(f"Left out: {name}: {reason}")
    failures = plan.failures | evidence.judge.failures
    for reason in dict.fromkeys(failures.values()):
        names = [name for name, own in failures.items() if own == reason]
        yield _ended(f"Left out, until the same command tries again: {', '.join(names)}: {reason}")


def _race(evidence: Evidence) -> TextTable:
    plan = evidence.plan
    entries = {name: entry for name, entry in plan.entries.items() if entry.scores}
    rows = []
    for name in sorted(entries, key=lambda name: (-entries[name].round, -entries[name].scores[-1])):
        run = entries[name].race
        scores = ", ".join(_number(sign_of(evidence.measure) * score) for score in entries[name].scores)
        rows.append([name, scores, brief(run.cpu_seconds), f"{run.done:,}", run.folder])
    note = "One seed each, on the episodes that chose the finalists."
    if any(map(evidence.judge.roster.race_search, entries)):
        note += " In the last round a network may guide a search."
    if evidence.measure == "exploitability":
        note = "One seed each. The figures are exploitabilities."
    return TextTable("The race", ["Learner", "After each round", "Training s", "Steps", "Run"], rows, [note])


def _ended(sentence: str) -> str:
    return sentence if sentence.endswith((".", "?")) else f"{sentence}."


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}"
