"""Every setting of training, and the two recipes that fill them in."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, get_args, get_origin

from btcore.errors import SettingError, suggest
from btcore.strategies.agents.model import KINDS, MAX_WINDOW

RECIPES = ("tuned", "paper")
MAX_WORKING_SIZE = 4e9
EIIE_REACH = 3  # The ticks that EIIE's first convolution spans.


def within(default: Any, low: float, high: float) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The defaults are the tuned recipe's. docs/agents.md says what each one does."""

    # How much is learned from
    iterations: int = within(1_200, 1, 10**9)
    encoder_iterations: int = within(0, 0, 10**9)
    batch: int = within(128, 1, 10**6)
    unroll: int = within(16, 1, 10**4)
    path_ticks: int = within(1_024, 1, 10**6)
    starts: Literal["typical", "study"] = "typical"
    stride: int | None = within(None, 1, 10**4)

    # The networks
    window: int = within(0, 0, MAX_WINDOW)
    scaling: Literal["standard", "range"] = "standard"
    moves: bool = True
    gru_layers: int = within(1, 1, 32)
    gru_size: int = within(32, 1, 1_024)
    head_layers: int = within(1, 0, 32)
    head_size: int = within(32, 1, 1_024)
    forecast: Literal["move", "price"] = "move"
    layers: int = within(2, 0, 32)
    width: int = within(32, 1, 1_024)
    critic: Literal["structured", "plain"] = "structured"
    snap: float = within(0.05, 0, 1)

    # The updates
    minibatches: int = within(2, 1, 10**4)
    critic_steps: int = within(1, 1, 1_000)
    actor_steps: int = within(1, 1, 1_000)
    gamma: float = within(0.99, 0, 1)
    target_step: float = within(0.1, 0, 1)
    exploration: Literal["uniform", "normal"] = "uniform"
    noise_floor: float = within(0.02, 0, 10)
    saturation_penalty: float = within(1e-4, 0, 1e6)
    learning_rate: float = within(0.01, 0, math.inf)
    encoder_learning_rate: float = within(0.025, 0, math.inf)
    weight_decay: float = within(0.01, 0, 1e6)

    # Choosing the agent
    validations: int = within(20, 1, 10**5)
    validation_ticks: int = within(128_000, 100, 10**8)
    validation_share: float = within(0.2, 0.01, 0.9)
    keep: Literal["best", "last"] = "best"
    device: str = "cpu"

    @property
    def span(self) -> int:
        """The ticks of each path that one iteration reads."""
        return self.window + self.unroll + (self.stride or 1)


@dataclass(frozen=True, kw_only=True)
class EIIESettings:
    """docs/gym.md says what each one does."""

    iterations: int = within(2_000, 1, 10**9)
    batch: int = within(128, 2, 10**6)
    window: int = within(50, EIIE_REACH, 1_000)
    maps: int = within(4, 1, 64)
    width: int = within(20, 1, 1_024)
    learning_rate: float = within(0.003, 0, math.inf)
    weight_decay: float = within(0.01, 0, 1e6)
    validation_share: float = within(0.2, 0.01, 0.9)
    validations: int = within(10, 1, 10**4)
    cash: float = within(1e6, 1e-6, 1e18)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "EIIESettings":
        return cls(**{name: checked_setting(name, value, cls) for name, value in given.items()})


_TUNED: dict[str, dict[str, Any]] = {
    "hid-ddpg": {"iterations": 2_000, "gru_size": 16, "head_layers": 0},
    "prob-ddpg": {"encoder_iterations": 3_000},
    "reg-ddpg": {"encoder_iterations": 3_000},
    "band": {"iterations": 4_000, "learning_rate": 0.025},
}

UNUSED = {
    "hid-ddpg": [],
    "prob-ddpg": ["forecast"],
    "reg-ddpg": [],
    "band": [
        *("encoder_iterations", "forecast", "layers", "width", "critic", "snap", "minibatches"),
        *("critic_steps", "actor_steps", "target_step", "exploration", "noise_floor"),
        *("saturation_penalty", "encoder_learning_rate"),
    ],
}

_PAPER = {
    "iterations": 10_000,
    "batch": 512,
    "unroll": 1,
    "path_ticks": 1,
    "starts": "study",
    "stride": 1,
    "window": 10,
    "scaling": "range",
    "moves": False,
    "forecast": "price",
    "critic": "plain",
    "snap": 0.0,
    "minibatches": 1,
    "actor_steps": 5,
    "gamma": 0.999,
    "target_step": 0.001,
    "exploration": "normal",
    "saturation_penalty": 0.0,
    "learning_rate": 0.001,
    "encoder_learning_rate": 0.001,
    "validations": 10,
    "validation_ticks": 16_000,
    "keep": "last",
}


def _paper(kind: str, switching_sigma: bool) -> dict[str, Any]:
    """The study enlarges two of its GRUs for the market whose volatility switches too."""
    if kind == "band":
        raise SettingError("The study has no band agent, so its only recipe is 'tuned'.")
    if kind == "hid-ddpg":
        gru = {"gru_layers": 2 if switching_sigma else 1, "gru_size": 10, "head_layers": 0}
        return _PAPER | gru | {"layers": 4, "width": 20}
    window = 50 if kind == "reg-ddpg" else 20 if switching_sigma else 10
    gru = {"gru_layers": 5, "gru_size": 20, "head_layers": 5, "head_size": 64, "window": window}
    return _PAPER | gru | {"encoder_iterations": 10_000, "layers": 5, "width": 64}


def _tuned(kind: str, ticks: int | None) -> dict[str, Any]:
    """A market's paths are endless. At the same size, an agent learns a short history by heart."""
    if ticks is None:
        return _TUNED[kind]
    full = Settings(**_TUNED[kind])
    size = 4 if ticks < 10_000 else 8 if ticks < 100_000 else full.gru_size
    most = max(ticks // 40, 300)
    return _TUNED[kind] | {
        "gru_size": size,
        "head_size": min(2 * size, full.head_size),
        "iterations": min(most, full.iterations),
        "encoder_iterations": min(most, full.encoder_iterations),
    }


def choose_settings(
    kind: str,
    recipe: str,
    overrides: Mapping[str, Any],
    *,
    switching_sigma: bool = False,
    ticks: int | None = None,
    fee_per_order: bool = False,
) -> Settings:
    """A recipe's settings for one kind of agent, with a user's own in their place.

    Args:
        switching_sigma: Whether the source is a market with several levels of volatility.
        ticks: The length of the source, if it is a feed.
        fee_per_order: Whether every trade pays a fixed fee, which makes a partial one a waste.
    """
    if kind not in KINDS:
        raise SettingError(
            f"There is no agent of kind {kind!r}. {suggest(str(kind), (*KINDS, 'eiie'))}"
        )
    if recipe not in RECIPES:
        raise SettingError(f"There is no recipe {recipe!r}. {suggest(str(recipe), RECIPES)}")
    values = _paper(kind, switching_sigma) if recipe == "paper" else _tuned(kind, ticks)
    if fee_per_order and recipe == "tuned":
        values = values | {"snap": 1.0}
    settings = Settings(
        **values | {name: checked_setting(name, v) for name, v in overrides.items()}
    )
    if kind in ("prob-ddpg", "reg-ddpg") and not settings.encoder_iterations:
        raise SettingError(f"encoder_iterations=0 would leave {kind}'s GRU untrained. Give more.")
    if (size := _working_size(settings)) > MAX_WORKING_SIZE:
        raise SettingError(
            f"These settings need about {size:.2g} values in memory at once, and the limit is "
            f"{MAX_WORKING_SIZE:.0e}. Lower batch, unroll, window, path_ticks or a network's size."
        )
    if settings.minibatches > settings.batch * settings.unroll:
        raise SettingError(
            f"minibatches={settings.minibatches} is more than the batch x unroll = "
            f"{settings.batch * settings.unroll} steps of an iteration. Give fewer."
        )
    return settings


def _working_size(settings: Settings) -> float:
    """The drawn paths, and the activations that one iteration keeps for its gradients."""
    gru = 8 * (settings.window + 1) * settings.gru_layers * settings.gru_size
    stacks = 4 * (settings.head_layers * settings.head_size + 2 * settings.layers * settings.width)
    steps = settings.span - settings.window
    return settings.batch * (8 * settings.path_ticks + steps * (gru + stacks))


def checked_setting(name: str, value: Any, among: Any = Settings) -> Any:
    known = {entry.name: entry for entry in fields(among)}
    if name not in known:
        raise SettingError(f"Training has no setting {name!r}. {suggest(name, known)}")
    entry = known[name]
    if get_origin(entry.type) is Literal:
        if value in get_args(entry.type):
            return value
        wanted = " or ".join(map(repr, get_args(entry.type)))
    elif "range" not in entry.metadata:
        if type(value) is entry.type:
            return value
        wanted = "True or False" if entry.type is bool else "text"
    elif value is None and entry.default is None:
        return None
    else:
        low, high = entry.metadata["range"]
        number = not isinstance(value, bool) and isinstance(value, Real) and math.isfinite(value)
        whole = entry.type is not float
        if number and low <= value <= high:
            if not whole:
                return float(value)
            if isinstance(value, Integral) or value == int(value):
                return int(value)
        limit = f"of {low:,} or more" if high == math.inf else f"from {low:,} to {high:,}"
        wanted = f"a {'whole ' * whole}number {limit}"
    raise SettingError(f"{name}={value!r}: give {wanted}.")
