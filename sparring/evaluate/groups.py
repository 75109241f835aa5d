"""Runs of one config with different seeds, judged as Agarwal et al. (2021) advise: the seeds are the samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.envs.core.contract import WIN
from sparring.evaluate import statistics
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.runs import differing_settings, group_name
from sparring.evaluate.statistics import Bounds, Estimate


@dataclass(frozen=True)
class Group:
    name: str
    agents: list[str]
    win_rate: Estimate | None  # interquartile means
    mean_score: Estimate
    improvement: dict[str, Estimate]  # the chance that one of its runs outscores each other group or agent

    def to_dict(self) -> dict[str, Any]:
        figures = statistics.as_figures(iqm_win_rate=self.win_rate, iqm_score=self.mean_score)
        chances = [{"over": name} | statistics.as_figures(probability=each) for name, each in self.improvement.items()]
        return {"name": self.name, "agents": self.agents} | figures | {"improvement": chances}


def cohorts_of(results: Sequence[AgentResult]) -> dict[str, list[AgentResult]]:
    """The runs of each config under one name, and every other agent under its own."""
    members: dict[object, dict[int, AgentResult]] = {}
    for index, result in enumerate(results):  # a seed that is given twice counts once
        origin = result.origin
        members.setdefault(origin.recipe if origin else index, {})[origin.seed if origin else 0] = result
    recipes = [key for key in members if isinstance(key, str)]
    settings = differing_settings(recipes) if len(recipes) > 1 else {}
    cohorts: dict[str, list[AgentResult]] = {}
    for key, seeds in members.items():
        names = [each.name for each in seeds.values()]
        name = names[0] if len(names) == 1 else settings.get(str(key)) or group_name(names)
        while name in cohorts:
            name = f"{name} ({', '.join(names)})"
        cohorts[name] = list(seeds.values())
    return cohorts


def groups_of(results: Sequence[AgentResult]) -> list[Group]:
    named = cohorts_of(results)
    names = list(named)
    cohorts = list(named.values())
    scores = [np.array([each.mean_score.value for each in runs]) for runs in cohorts]
    groups = []
    for name, runs, own in zip(names, cohorts, scores, strict=True):
        if len(runs) > 1:
            wins = np.array([each.episodes.results == WIN for each in runs])
            points = np.array([each.episodes.scores for each in runs])
            # The runs share their episodes, and so the luck of them.
            count = max(each.episodes.samples(each.episodes.scores) for each in runs)
            win_rate = statistics.interquartile_mean(wins.mean(1), statistics.rate(wins.mean(0), count))
            bounds = Bounds.around(each.episodes.score_bounds for each in runs)
            rivals = {rival: theirs for rival, theirs in zip(names, scores, strict=True) if theirs is not own}
            groups.append(
                Group(
                    name,
                    [each.name for each in runs],
                    win_rate.within(0.0, 1.0) if runs[0].win_rate else None,
                    statistics.interquartile_mean(own, statistics.mean(points.mean(0), count, bounds)).within(*bounds),
                    {rival: statistics.improvement(own, theirs) for rival, theirs in rivals.items()},
                )
            )
    return groups
