"""The instances of a Gymnasium environment, which are built once and lent to batches."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, zip_longest

import gymnasium
import numpy as np
from gymnasium.utils.seeding import np_random

from sparring.envs.core.contract import PLAYING
from sparring.envs.external.global_generators import GlobalGenerator, Streams, lent, loaded_generators
from sparring.envs.external.instance import Instance, Step
from sparring.envs.external.spaces import SpaceAdapter
from sparring.errors import UserError

PROBE_EPISODES = 16
PROBE_STEPS = 256


class Pool:
    """Training and matches never share an instance, so whatever one remembers stays on its own side.

    An environment is seedable if the seed alone decides an episode, and any instance can then play any episode.
    Otherwise its instances might all replay one sequence, so a match plays that sequence, on one new instance.
    """

    def __init__(self, make: Callable[[], gymnasium.Env], first: gymnasium.Env, parts: SpaceAdapter) -> None:
        self.make, self.parts, self.name = make, parts, parts.source
        self.built = {id(first.unwrapped): first}
        weakref.finalize(self, _close, self.built)
        self.generators: list[GlobalGenerator] = []  # those that it draws from
        self.samples_spaces = False
        self.for_training: list[Instance] = []
        self.for_matches: list[Instance] = []
        self.unfinished: dict[tuple[int, int], Instance] = {}  # by the luck and the number of its next episode
        self._seedable: bool | None = None

    def is_seedable(self) -> bool:
        """The first call finds out. It also settles what else is seeded, since seeding everything is slow."""
        if self._seedable is None:
            pair = next(iter(self.built.values())), self.build().env
            self._seedable = self._probe(pair, samples_spaces=False) or self._probe(pair, samples_spaces=True)
            for instance in map(self._instance, pair):
                if self._seedable:
                    self.for_matches.append(instance)
                else:
                    self._discard(instance)
        return self._seedable

    def _probe(self, pair: Sequence[gymnasium.Env], samples_spaces: bool) -> bool:
        self.generators, self.samples_spaces = loaded_generators(), samples_spaces
        with lent():  # again, since an earlier probe may have imported torch
            probe = _Probe(self.generators)
            is_seedable = probe.is_seedable(*map(self._instance, pair))
        self.generators = list(compress(self.generators, probe.used))
        return is_seedable

    def _instance(self, env: gymnasium.Env) -> Instance:
        return Instance(env, self.parts, self.generators, self.samples_spaces)

    def build(self) -> Instance:
        env = self.make()
        if id(env.unwrapped) in self.built:
            raise UserError(f"{self.name}: its entry point returns the same object every time, and must make a new one")
        self.built[id(env.unwrapped)] = env
        return self._instance(env)

    def _discard(self, instance: Instance) -> None:
        self.built.pop(id(instance.env.unwrapped)).close()

    def to_train(self) -> Instance:
        return self.for_training.pop() if self.for_training else self.build()

    def begin(self, key: int, episode: int) -> tuple[Instance, Step]:
        """An instance at the start of that episode of a match."""
        if self.is_seedable():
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
        if self.is_seedable():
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

    def __init__(self, generators: Sequence[GlobalGenerator]) -> None:
        self.untouched, self.used = Streams(generators), np.zeros(len(generators), np.bool_)

    def is_seedable(self, one: Instance, other: Instance) -> bool:
        (first,), steps = self._play([one], 0, 0), 0
        starts = {first[0]}
        # One is now an episode ahead of the other, and they take turns, so any state that they keep or share shows.
        for seed in range(1, PROBE_EPISODES):
            ours, theirs = self._play([one, other], seed, seed)
            if ours != theirs:
                return False
            starts.add(ours[0])
            if (steps := steps + len(ours)) >= PROBE_STEPS:
                break
        if self._play([one], 0, 0) != [first]:
            return False
        # If every seed gives one episode, seeding may be rewinding a sequence that unseeded resets walk through.
        is_constant = len(starts) == 1 and self._play([one], 1, 0) == [first]
        return not is_constant or self._play([one], 0, 0, passes_seed=False) == [first]

    def _play(self, instances: list[Instance], seed: int, moves: int, passes_seed: bool = True) -> list[list[int]]:
        """The trace of an episode on each instance."""
        turns = list(zip_longest(*(_trace(instance, seed, moves, passes_seed) for instance in instances)))
        self.untouched.seed(seed)
        self.used |= np.not_equal(self.untouched.draws(), instances[0].streams.draws())
        return [list(trace) for trace in zip(*turns, strict=True)]


def _trace(instance: Instance, seed: int, moves: int, passes_seed: bool) -> Iterator[int]:
    """A hash of each step of an episode, whose moves are drawn with the seed `moves`."""
    random = np.random.default_rng(moves)
    try:
        if not passes_seed:
            instance.seed(seed)
            instance.env.np_random = np_random(seed)[0]
        step = instance.reset(seed if passes_seed else None)
        for _ in range(PROBE_STEPS):
            yield hash((*(array.tobytes() for array in (*step.seen.values(), step.mask)), step.reward, step.result))
            if step.result != PLAYING:
                return
            step = instance.step(int(random.choice(np.flatnonzero(step.mask))))
    except UserError:
        raise
    except Exception:  # real play will report it, unless only random moves provoke it
        yield 0
