"""A game in Python: a Gymnasium environment, a PettingZoo game, a `PythonGame` or one of OpenSpiel's."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import copy
from functools import cached_property, partial, reduce
from inspect import Parameter
from pathlib import Path
from typing import Any, Literal, Self

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from pydantic import Field

from sparring.configs.keywords import Untyped, keywords_for
from sparring.configs.options import Options
from sparring.envs.core.batch import Opponent
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.declarations import MAX_STEPS
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Batch, Env, Positions, Speed
from sparring.envs.core.interface.lineup import SELF, Lineup
from sparring.envs.core.interface.record import GameRecord
from sparring.envs.core.interface.transitions import TransitionTable
from sparring.envs.core.interface.users_modules import module_digests
from sparring.envs.core.side import Side
from sparring.envs.custom.user_errors import user_code_errors
from sparring.envs.external.building import transitions
from sparring.envs.external.building.aec import AecAsGymEnv
from sparring.envs.external.building.limits import declared_limit, limit_keywords, longest_episode
from sparring.envs.external.building.sources import Source
from sparring.envs.external.building.stakes import Stakes, stakes_of
from sparring.envs.external.building.wrappers import SingleFromVector, layers_of
from sparring.envs.external.display import Display, render_mode, snapshot
from sparring.envs.external.global_generators import GlobalRngState, loaded_generators, preserve_global_rng
from sparring.envs.external.gym_batch import GymBatch, OpposedBatch
from sparring.envs.external.instance import MASK, Instance
from sparring.envs.external.objects.as_gym_env import PythonGameEnv, info_of
from sparring.envs.external.objects.python_game import PythonGame
from sparring.envs.external.outside_game import OutsideGame, changing_wrappers, is_large_image
from sparring.envs.external.pool import Pool, Traits
from sparring.envs.external.simulation.imagination import Imagination
from sparring.envs.external.vectors import SEEDS, NativeBatch
from sparring.errors import UserError, unknown
from sparring.system.progress import console

MATCH_WIDTH = {Speed.PYTHON: 64, Speed.SLOW: 8}
PROBE_STEPS = {Speed.PYTHON: 256, Speed.SLOW: 64}
SLOW_STEP = 3e-3  # seconds, from which the option `slow` is suggested
# A record's version.
PLAIN = 1
NATIVE = 2  # it has a vector version whose observations differ from its own


class GymOptions(Options):
    """Any other option goes to the environment."""

    max_steps: int | None = Field(None, ge=1, le=MAX_STEPS)
    """Steps after which an episode is a timeout. By default the environment's own limit, or 10,000."""
    channels: Literal["auto", "first", "last"] = "auto"
    """An image's axis of channels: first, last, or auto (last if that is the shortest)."""
    native: bool = True
    """Use the environment's own vector version, if it has one. ale-py's shows four small grey frames."""
    slow: bool = False
    """A step takes milliseconds, or building it seconds. Learners then play fewer copies, and for longer each."""
    hidden: bool | None = None
    """Whether it hides something from its players, so that a search would cheat. By default a few games tell."""
    zero_sum: bool | None = None
    """Of a PettingZoo game of two. If true, a player scores half of its lead, and if false its own total. By default
    a few games tell."""


class GymGame(OutsideGame):
    definition = Display()
    is_copyable = True
    declared_wins: bool | None = None

    def __init__(
        self,
        source: Source,
        written: dict[str, Any],
        plain: bool = False,
        traits: Traits | None = None,
        stakes: Stakes | None = None,
    ) -> None:
        self.stakes = stakes  # of a PettingZoo game
        self.source = source
        self.written = written
        label = source.name or "the environment"
        with user_code_errors(Path(label)), preserve_global_rng():
            own, self.keywords = _split_options(written, source, label)
            self.options = own
            if self.keywords.get("render_mode") == "human":
                raise UserError(f"{label}: render_mode=human would open a window for each of many games at once")
            self._vector = source.vector(self.keywords, own.max_steps) if own.native and not plain else None
            env, version = self._first_instance()
            described: dict[str, Any] = {
                "name": source.name or _name_of(env),
                "version": version,
                "options": {key: _as_data(value) for key, value in written.items()},
                "keeps_text": not any(isinstance(value, Untyped) for value in written.values()),
                "knows_stakes": isinstance(env, AecAsGymEnv) and (stakes != Stakes.DUEL or bool(own.zero_sum)),
                "digest": source.digest,
                "modules": module_digests([*source.modules, *_modules_of(env)]),
                "wrappers": changing_wrappers(env),
            }
            self.render_modes = _render_modes(env)
            self._has_table = transitions.has_table(env)
            self.own_limit = own.max_steps or declared_limit(env)
            settings = {key: default.value for key, default in source.defaults.items()} | self.keywords
            self.max_steps = self.own_limit or longest_episode(env, settings)
        self.players = env.players if isinstance(env, AecAsGymEnv) else ()
        self.declared_hidden = own.hidden
        if isinstance(env, PythonGameEnv):
            self._take_declarations(env, described)
        channels = described["options"].get("channels", "auto").lower()
        super().__init__(env.observation_space, env.action_space, channels, **described)
        if self.players:
            self.lineup = Lineup((SELF,) * (len(self.players) - 1), place=None)
        self.speed = Speed.SLOW if own.slow else Speed.PYTHON
        if own.zero_sum is not None and not (isinstance(env, AecAsGymEnv) and len(self.players) == 2):
            raise UserError(f"{self.name}: the option zero_sum is for a PettingZoo game of two players")
        if isinstance(env, AecAsGymEnv) and self.players:
            self._find_stakes(env)
        self.pool = self._pool(self._maker(version), traits)
        self.pool.keep(env)

    def _find_stakes(self, env: AecAsGymEnv) -> None:
        if self.options.zero_sum:
            self.stakes = Stakes.DUEL
        if self.stakes is None:
            may_be_duel = len(self.players) == 2 and self.options.zero_sum is None
            with self.running():
                trial = Instance(env, self.parts, self.action_space, loaded_generators(), samples_spaces=True)
                self.stakes = stakes_of(trial, 4 * PROBE_STEPS[self.speed], may_be_duel)
        env.stakes = self.stakes
        self.declared_wins = self.stakes != Stakes.SHARED
        if self.declared_hidden is None and env.is_parallel:
            self.declared_hidden = True

    def _take_declarations(self, env: PythonGameEnv, described: dict[str, Any]) -> None:
        game = env.game
        self.is_python_game = True
        self.players = tuple(game.players)
        self.discount = game.discount
        self.declared_wins = game.has_wins
        self.max_steps = self.own_limit = self.options.max_steps or game.max_steps
        self.tells_if_hidden = self.declared_hidden is not None or game.hidden is not None
        if self.declared_hidden is None:
            self.declared_hidden = bool(game.hidden)
        described["actions"] = tuple(game.actions)
        if env.has_planes:
            described["options"].setdefault("channels", "first")

    def _pool(self, make: Callable[[], gymnasium.Env], traits: Traits | None) -> Pool:
        return Pool(make, self.parts, self.action_space, PROBE_STEPS[self.speed], traits)

    def _maker(self, version: int, **more: Any) -> Callable[[], gymnasium.Env]:
        """It doesn't refer to the game, so the pool closes its instances as soon as the game is gone."""
        limit = self.options.max_steps
        vector = self._vector if version == NATIVE else None
        limits = limit_keywords(self.source.taken, limit)
        return partial(_build, self.source, limits | self.keywords | more, limit, vector, self.stakes)

    def _first_instance(self) -> tuple[gymnasium.Env, int]:
        """Also gives up a vector version that doesn't behave as our batches do."""
        native = self._maker(NATIVE)() if self._vector else None
        if isinstance(native, SingleFromVector) and self.keywords.keys() - self.source.taken:
            return native, NATIVE  # only that version takes these options
        env = self._maker(PLAIN)()
        if not isinstance(native, SingleFromVector):
            return env, PLAIN
        mode = native.vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        if mode != AutoresetMode.NEXT_STEP or env.has_wrapper_attr("action_masks"):
            self._vector = None
        elif (native.observation_space.shape, native.action_space) != (env.observation_space.shape, env.action_space):
            env.close()
            return native, NATIVE
        native.close()
        return env, PLAIN

    def as_in(self, record: GameRecord) -> "GymGame":
        """The game without its vector version, if the record was made without it, or as the duel that it was then."""
        if self.stakes and len(self.players) == 2 and self.options.zero_sum is None and not record.knows_stakes:
            return self if self.stakes == Stakes.DUEL else GymGame(self.source, self.written, stakes=Stakes.DUEL)
        was_plain = record.version < self.record().version or record.plain
        return GymGame(self.source, self.written, plain=True) if was_plain and self._vector else self

    def as_recorded(self, records: Iterable[GameRecord]) -> "GymGame":
        return reduce(GymGame.as_in, records, self) if self.record().version == NATIVE else self

    def recipe(self) -> Callable[..., "GymGame"]:
        """A function that another process can make the game with, without its opponent. Keywords change options."""
        seat = self.players[self.lineup.place] if self.players and self.lineup.place is not None else None
        return partial(_remake, self.source, self.written, self._vector is None, self.traits, self.stakes, seat)

    @cached_property
    def traits(self) -> Traits:
        was_known = self.pool.known is not None
        with self.running():
            traits = self.pool.traits
        if not was_known and self.speed != Speed.SLOW and traits.step_seconds > SLOW_STEP:
            console.print(f"A step of {self.name} takes {1000 * traits.step_seconds:.0f} ms; consider slow=true")
        return traits

    @property
    def imagination(self) -> Imagination:
        """The same with any opponent."""
        alone: Any = self.alone
        return alone._imagination

    @cached_property
    def _imagination(self) -> Imagination:
        return Imagination(self, self.pool)

    @property
    def pays_each(self) -> bool:
        """The same with any opponent."""
        alone: Any = self.alone
        return alone._pays_each

    @cached_property
    def _pays_each(self) -> bool:
        if not self.players:
            return False
        with self.running():
            env: Any = next(iter(self.pool.built.values()), None) or self.pool.keep(self.pool.make())
            return env.pays_each()

    @property
    def has_wins(self) -> bool:  # type: ignore[override]
        """It may turn out later, in an environment that mentions success only when it comes."""
        if self.declared_wins is not None:
            return self.declared_wins
        return bool(self.players) or self.traits.reports_success

    @property
    def episode_steps(self) -> int:
        if self.own_limit and not self.is_python_game:  # whose limit may be only the default
            return self.own_limit
        return self.traits.longest if self.traits.longest < self.pool.probe_steps else min(1000, self.max_steps)

    @cached_property
    def batch_limit(self) -> int:  # type: ignore[override]
        return MATCH_WIDTH[self.speed] if self.traits.is_seedable else 1

    def batch(self, size: int, threads: int = 1) -> Batch:
        games = self.plain_batch(size)
        return OpposedBatch(games, self) if self.lineup.opponent else games

    def plain_batch(self, size: int) -> GymBatch:
        """In which no opponent replies."""
        return GymBatch(self, self.pool, size)

    def training_batch(self, size: int, threads: int) -> Batch:
        if self._vector:
            with self.running():
                return NativeBatch(self, self._vector(size, threads))
        return self.batch(size)

    def other_side(self) -> Env:
        return self.alone if self.players else super().other_side()

    def on_side(self, name: str) -> Env:
        if not self.players:
            return super().on_side(name)
        names = [player.lower() for player in self.players]
        if name.lower() not in names:
            raise unknown(f"side of {self.name}", name, self.players)
        seated = copy(self)
        seated.lineup = Lineup((SELF,) * (len(names) - 1), names.index(name.lower()))
        return seated

    def situation(self, state: Any) -> tuple[Positions, np.ndarray, np.ndarray | None]:
        if not self.is_python_game:
            return super().situation(state)
        if not isinstance(state, PythonGame):
            raise UserError(f"a position of {self.name} is an object of its class, and not a {type(state).__name__}")
        with self.running():
            positions = self.parts.positions_of(state.observe())[0]
            return positions, info_of(state)[MASK][None], self.instances_of([state])

    def against(self, opponent: Opponent) -> Self:
        opposed = copy(self)
        opposed.lineup = self.lineup.against(opponent)
        return opposed

    def join(self, worlds: GymBatch) -> Batch:
        return worlds

    @cached_property
    def has_chance(self) -> bool:
        """Whether the same moves can lead to different games."""
        batch = self.alone.batch(8)
        batch.start(0, Purpose.TRAIN)
        for _ in range(max(20, 4 * len(self.players))):
            if batch.distinct() > 1:
                return True
            batch.step(batch.masks.argmax(axis=1))
        return False

    @cached_property
    def hidden(self) -> bool:
        """Unless the option says, a guess: cards are dealt, or different first moves look alike to another player."""
        if self.declared_hidden is not None:
            return self.declared_hidden
        if not self.players or self.has_chance:
            return bool(self.players)
        return any(map(self._hides_move, range(len(self.players) if self.has_general_payoffs else 1)))

    def _hides_move(self, number: int) -> bool:
        """Whether two games that part at that move look the same to one of the players who follow."""
        batch = self.alone.batch(2)
        batch.start(0, Purpose.TRAIN)
        for _ in range(number):
            batch.step(batch.masks.argmax(axis=1))
        legal = np.flatnonzero(batch.masks[0])
        actions = legal[[0, -1]]
        for _ in self.players[1:]:
            batch.step(actions)
            if len(legal) == 1 or (batch.results != PLAYING).any():
                return False
            if batch.distinct() == 1:
                return True
            actions = batch.masks.argmax(axis=1)
        return False

    @cached_property
    def transition_table(self) -> TransitionTable | None:
        if not self._has_table:
            return None
        batch = self.plain_batch(transitions.GAMES)
        batch.start(0, Purpose.TRAIN)
        with self.running():
            return transitions.read_table(batch.instances[0].env, batch, self.own_limit)

    @property
    def keyword_defaults(self) -> dict[str, Any]:
        defaults = self.source.defaults.items()
        return {key: each.value for key, each in defaults if each.value is not Parameter.empty and key != "render_mode"}

    @property
    def forward_model(self) -> Side:
        return self.imagination.bridge

    @property
    def exact_model(self) -> Side:
        return self.imagination.exact_bridge

    def tree_model(self) -> Side:
        return self.imagination.listing_bridge()

    def instances_of(self, objects: Iterable[Any]) -> np.ndarray:
        envs = map(PythonGameEnv.at, objects)
        return np.array(
            [Instance(env, self.parts, self.action_space, (), samples_spaces=False) for env in envs], object
        )

    @property
    def imagining_fault(self) -> str | None:
        fault = self.imagination.fault
        return fault and f"needs copies of the game, and {self.name} can't be copied: {fault}"

    @property
    def model_may_peek(self) -> bool:
        """Only with one player. With more, a game that may hide something counts as `hidden`."""
        return self.declared_hidden is None and not self.players and not self.imagination.shows_all

    @property
    def offers_pictures(self) -> bool:
        return bool(render_mode(self.render_modes, as_text=False)) or any(map(is_large_image, self.select(())))

    def snapshot(self, batch: Any, person: int | None) -> np.ndarray:
        """Where the batch's only game stands, as `definition` draws it."""
        with self.running():
            return snapshot(batch.games.instances[0], batch.positions(), person)

    def with_rendering(self, as_text: bool) -> "GymGame":
        """The same game, on instances that render."""
        if not (mode := render_mode(self.render_modes, as_text)):
            return self
        rendered = copy(self.alone)
        assert isinstance(rendered, GymGame)
        rendered.alone = rendered
        rendered.pool = self._pool(self._maker(self.record().version, render_mode=mode), self.traits)
        seated = copy(rendered)
        seated.lineup = self.lineup
        return seated


def _split_options(written: dict[str, Any], source: Source, label: str) -> tuple[GymOptions, dict[str, Any]]:
    """Ours, and the environment's keywords. An environment that takes one of these four names gets it."""
    our_keys = GymOptions.model_fields.keys() - ({"native", "slow", "hidden", "zero_sum"} & source.taken)
    ours = {key: value for key, value in written.items() if key in our_keys}
    theirs = {key: value for key, value in written.items() if key not in our_keys}
    return GymOptions.parse(ours, label), keywords_for(theirs, source.defaults, label)


def _build(
    source: Source,
    keywords: dict[str, Any],
    limit: int | None,
    vector: Callable[[int, int], VectorEnv] | None,
    stakes: Stakes | None,
) -> gymnasium.Env:
    mode = keywords.get("render_mode")
    if not source.name and "render_mode" not in source.taken:  # a user's function needn't offer it
        keywords = {key: value for key, value in keywords.items() if key != "render_mode"}
    with preserve_global_rng():
        GlobalRngState(loaded_generators()).seed(0)  # a world that is drawn now is then the same in every instance
        env = SingleFromVector(vector(1, 1), SEEDS) if vector else source.build(keywords, limit)
    for name in ("observation_space", "action_space"):
        if not isinstance(getattr(env, name, None), gymnasium.Space):
            raise UserError(f"{type(env.unwrapped).__name__} must set self.{name} to one of gymnasium.spaces")
    if mode or env.render_mode == "human":
        with suppress(AttributeError):  # it may be a property that can't be set
            env.unwrapped.render_mode = mode
    return with_stakes(env, stakes)


def with_stakes(env: gymnasium.Env, stakes: Stakes | None) -> gymnasium.Env:
    if stakes and isinstance(env, AecAsGymEnv):
        env.stakes = stakes
    return env


def _remake(
    source: Source,
    written: dict[str, Any],
    plain: bool,
    traits: Traits,
    stakes: Stakes | None,
    seat: str | None,
    /,
    **options: Any,
) -> Any:
    game = GymGame(source, written | options, plain, traits, stakes)
    return game.on_side(seat) if seat else game


def _as_data(option: Any) -> Any:
    return option.tolist() if isinstance(option, np.ndarray | np.generic) else option


def _name_of(env: gymnasium.Env) -> str:
    if isinstance(env, AecAsGymEnv | PythonGameEnv):
        return env.name
    return env.unwrapped.spec.id if env.unwrapped.spec else type(env.unwrapped).__name__


def _render_modes(env: gymnasium.Env) -> list[str]:
    if not isinstance(env.metadata, Mapping):
        return []
    modes = env.metadata.get("render_modes") or ()
    return [modes] if isinstance(modes, str) else list(modes)


def _modules_of(env: gymnasium.Env) -> list[str]:
    if isinstance(env, PythonGameEnv):
        return [kind.__module__ for kind in type(env.game).__mro__]
    layers = layers_of(env.game if isinstance(env, AecAsGymEnv) else env)
    return [kind.__module__ for layer in layers for kind in type(layer).__mro__]
