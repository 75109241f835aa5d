"""Writes the stored results into the manual, between the marks `<!-- KIND NAME... -->` and `<!-- end -->`."""

import json
import re
from collections.abc import Iterator

from benchmarks.store import RESULTS

HEADLINES = """| Game | Strongest classic method | Deep RL | Its training | Its lead | Verdict |
|---|---|---|---|---|---|"""
WINNERS = {"deep": "Deep RL wins", "classic": "Classic wins"}


def record(name: str) -> dict:
    return json.loads((RESULTS / f"{name}.json").read_text())


def comparison(name: str) -> dict:
    return json.loads("\n".join(record(name)["output"]))


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.1f} min" if seconds >= 60 else f"{seconds:.0f} s"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _method(name: str) -> str:
    stored = record(name)
    commands = (f"$ {each['command']}  # {_duration(each['seconds'])}" for each in stored["commands"])
    return "\n".join(["```console", f"# commit {stored['commit']}; {stored['hardware']}", *commands, "```"])


def result(name: str) -> str:
    """Its commands, and what the last one printed."""
    output = "\n".join(map(str.rstrip, record(name)["output"]))
    if output.startswith("{"):
        output = sentences(name)
    elif not output.startswith("|"):
        output = f"```text\n{output}\n```"
    return f"{_method(name)}\n\n{output}"


def sentences(name: str) -> str:
    return f"> {comparison(name)['summary'][0]}"


def _champion(agent: dict, shows_score: bool) -> str:
    figures = f"{agent['latency_ms']:.2g} ms a move"
    if shows_score:
        wins = "" if agent["win_rate"] is None else f", wins {agent['win_rate']:.1%}"
        figures = f"scores {_number(agent['mean_score'])}{wins}, {figures}"
    return f"{agent['name']}: {figures}"


def _headline(found: dict) -> Iterator[str]:
    verdict = found["verdict"]
    agents = {agent["name"]: agent for agent in found["agents"]}
    classic = agents[verdict["champions"]["classic"]]
    deep = agents[verdict["champions"]["deep"]]
    low, high = verdict["difference_ci"]
    yield f"`{found['game']}`"
    # Against an opponent, a score is that against the table's quick one, and only the lead counts.
    yield from (_champion(agent, shows_score=not found["opponent"]) for agent in (classic, deep))
    yield f"{_duration(deep['training_seconds'])} for each of {verdict['seeds']} seeds"
    yield f"{_number(verdict['difference'])} [{_number(low)}, {_number(high)}]"
    yield WINNERS.get(verdict["winner"], "Level" if verdict["is_tie"] else "None yet")


def headlines(*names: str) -> str:
    rows = (" | ".join(_headline(comparison(name))) for name in names)
    return "\n".join([HEADLINES, *(f"| {row} |" for row in rows)])


def filled(text: str) -> str:
    def block(found: re.Match) -> str:
        kind, *names = found[1].split()
        write = {"result": result, "sentences": sentences, "headlines": headlines}[kind]
        return f"<!-- {found[1]} -->\n\n{write(*names)}\n\n<!-- end -->"

    return re.sub(r"<!-- ((?:result|sentences|headlines) [\w -]+) -->.*?<!-- end -->", block, text, flags=re.DOTALL)
