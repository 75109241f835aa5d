"""The instances of a Gymnasium environment, which are built once and lent to batches."""

import time
import weakref
from bdb import BdbQuit
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, zip_longest

import gymnasium
import numpy as np
from gymnasium.utils.seeding import np_random

from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import episode_dice
from sparring.envs.core.interface.actions import ActionSpace
from sparring.envs.external.global_generators import (
    GlobalGenerator,
    GlobalRngState,
    loaded_generators,
    preserve_global_rng,
)
from sparring.envs.external.instance import Instance, Step
from sparring.envs.external.objects.as_gym_env import PythonGameEnv
from sparring.envs.external.spaces import SpaceAdapter
from sparring.errors import UserError

PROBE_EPISODES = 16


@dataclass
class Traits:
    """What some random episodes have shown of an environment."""

    is_seedable: bool = False
    generators: list[int] = field(default_factory=list)  # those of `loaded_generators` that it draws from
    samples_spaces: bool = False
    reports_success: bool = False
    longest: int = 0  # of the episodes, in steps
    step_seconds: float = 0.0  # by the clock, so it may decide how work is split up, but never its result


class Pool:
    """Training and matches never share an instance, so whatever one remembers stays on its own side.

    An environment is seedable if the seed alone decides an episode, and any instance can then play any episode.
    Otherwise its instances might all replay one sequence, so a match plays that sequence, on one new instance.
    """

    def __init__(
        self,
        make: Callable[[], gymnasium.Env],
        parts: SpaceAdapter,
        actions: ActionSpace,
        probe_steps: int,
        traits: Traits | None = None,
    ) -> None:
        self.make = make
        self.parts = parts
        self.actions = actions
        self.name = parts.source
        self.probe_steps = probe_steps
        self.known = traits
        self.built: dict[int, gymnasium.Env] = {}
        weakref.finalize(self, _close, self.built)
        self.for_training: list[Instance] = []
        self.for_matches: list[Instance] = []
        self.unfinished: dict[tuple[int, int], Instance] = {}  # by the luck and the number of its next episode

    @property
    def traits(self) -> Traits:
        """The first use finds them out. That also settles what else is seeded, since seeding everything is slow."""
        if self.known is None:
            first = next(iter(self.built.values()), None) or self.keep(self.make())
            pair = (first, self.keep(self.make()))
            traits = self._probe(pair, samples_spaces=False)
            self.known = traits if traits.is_seedable else self._probe(pair, samples_spaces=True)
            for instance in map(self._instance, pair):
                if self.known.is_seedable:
                    self.for_matches.append(instance)
                else:
                    self._discard(instance)
        return self.known

    def _probe(self, pair: Sequence[gymnasium.Env], samples_spaces: bool) -> Traits:
        generators = loaded_generators()
        with preserve_global_rng():  # again, since an earlier probe may have imported torch
            probe = _Probe(generators, Traits(samples_spaces=samples_spaces), self.probe_steps)
            instances = (Instance(env, self.parts, self.actions, generators, samples_spaces) for env in pair)
            probe.traits.is_seedable = probe.is_seedable(*instances)
        probe.traits.generators = np.flatnonzero(probe.used).tolist()
        probe.traits.step_seconds = float(np.median(probe.seconds or 0))
        return probe.traits

    def plays_like(self, env: gymnasium.Env) -> bool:
        """Whether random episodes go on it as on our instances. Only the seed can make them comparable."""
        if not self.traits.is_seedable:
            return True
        return self._probe((self.for_matches[0].env, env), self.traits.samples_spaces).is_seedable

    def _instance(self, env: gymnasium.Env) -> Instance:
        used = [each for index, each in enumerate(loaded_generators()) if index in self.traits.generators]
        return Instance(env, self.parts, self.actions, used, self.traits.samples_spaces)

    def keep(self, env: gymnasium.Env) -> gymnasium.Env:
        """It is closed along with the pool."""
        if id(env.unwrapped) in self.built:
            raise UserError(f"{self.name}: its entry point returns the same object every time, and must make a new one")
        self.built[id(env.unwrapped)] = env
        return env

    def build(self) -> Instance:
        return self._instance(self.keep(self.make()))

    def _discard(self, instance: Instance) -> None:
        self.built.pop(id(instance.env.unwrapped)).close()

    def to_train(self) -> Instance:
        return self.for_training.pop() if self.for_training else self.build()

    def begin(self, key: int, episode: int) -> tuple[Instance, Step]:
        """An instance at the start of that episode of a match."""
        if self.traits.is_seedable:
            instance = self.for_matches.pop() if self.for_matches else self.build()
            return instance, instance.reset(episode_seed(key, episode))
        if (key, episode) in self.unfinished:
            instance = self.unfinished.pop((key, episode))
            return instance, instance.reset(None)
        while self.unfinished:
            self._discard(self.unfinished.popitem()[1])
        instance = self.build()
        step = instance.reset(episode_seed(key, 0))
        for _ in range(episode):  # as when a recording is resumed
            step = instance.reset(None)
        return instance, step

    def end(self, key: int, episode: int, instance: Instance) -> None:
        if self.traits.is_seedable:
            self.for_matches.append(instance)
        else:
            self.unfinished[key, episode + 1] = instance


def episode_seed(key: int, episode: int) -> int:
    return int(np.random.SeedSequence([key, episode]).generate_state(1)[0])


def _close(built: dict[int, gymnasium.Env]) -> None:
    for env in built.values():
        with suppress(Exception):  # the work is done, and nobody is left to tell
            env.close()


class _Probe:
    """Plays at random, to see what decides an episode."""

    def __init__(self, generators: Sequence[GlobalGenerator], traits: Traits, most_steps: int) -> None:
        self.untouched = GlobalRngState(generators)
        self.used = np.zeros(len(generators), np.bool_)
        self.traits = traits
        self.most_steps = most_steps
        self.seconds: list[float] = []  # of each step

    def is_seedable(self, one: Instance, other: Instance) -> bool:
        (first,) = self._play([one], 0, 0)
        starts = {first[0]}
        steps = 0
        # One is now an episode ahead of the other, and they take turns, so any state that they keep or share shows.
        for seed in range(1, PROBE_EPISODES):
            ours, theirs = self._play([one, other], seed, seed)
            if ours != theirs:
                return False
            starts.add(ours[0])
            if (steps := steps + len(ours)) >= self.most_steps:
                break
        if self._play([one], 0, 0) != [first]:
            return False
        if isinstance(one.env, PythonGameEnv):  # its dice come from the seed alone
            return True
        # If every seed gives one episode, seeding may be rewinding a sequence that unseeded resets walk through.
        is_constant = len(starts) == 1 and self._play([one], 1, 0) == [first]
        return not is_constant or self._play([one], 0, 0, passes_seed=False) == [first]

    def _play(self, instances: list[Instance], seed: int, moves: int, passes_seed: bool = True) -> list[list[int]]:
        """The trace of an episode on each instance."""
        turns = list(zip_longest(*(self._trace(instance, seed, moves, passes_seed) for instance in instances)))
        self.untouched.seed(seed)
        self.used |= np.not_equal(self.untouched.draws(), instances[0].streams.draws())
        return [list(trace) for trace in zip(*turns, strict=True)]

    def _trace(self, instance: Instance, seed: int, moves: int, passes_seed: bool) -> Iterator[int]:
        """A hash of each step of an episode, whose moves are drawn with the seed `moves`."""
        rows = np.arange(1)
        traits = self.traits
        dice = episode_dice(np.uint64(moves), rows)
        try:
            if not passes_seed:
                instance.seed(seed)
                instance.env.np_random = np_random(seed)[0]
            step = instance.reset(seed if passes_seed else None)
            for steps in count():
                yield hash((*(array.tobytes() for array in (*step.seen.values(), step.mask)), step.reward, step.result))
                traits.longest = max(traits.longest, steps)
                traits.reports_success |= step.success is not None
                if step.result != PLAYING or steps >= self.most_steps:
                    return
                (action,) = instance.actions.to_outside(instance.actions.random(step.mask[None], dice, rows))
                began = time.perf_counter()
                step = instance.step(action if action.ndim else action.item())
                self.seconds.append(time.perf_counter() - began)
        except (UserError, BdbQuit):
            raise
        except Exception:  # real play will report it, unless only random moves provoke it
            yield 0
