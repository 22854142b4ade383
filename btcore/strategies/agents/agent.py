"""A trained agent as a strategy. It runs as a compiled forward pass, and needs no torch."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from btcore.arrays import Floats
from btcore.engine.context import Context
from btcore.errors import AgentError, SettingError, StrategyError
from btcore.feeds.market import RegimeOU
from btcore.strategies.agents.files import read_model
from btcore.strategies.agents.forward import decide
from btcore.strategies.agents.model import Model, TradingTerms, unit_cost
from btcore.strategies.agents.network import Network
from btcore.strategies.agents.trained import Trained
from btcore.strategy import Info, TrainedFor

_STRAYED = "The price was far outside the agent's training range, so it stayed flat on that tick."


class Probe(NamedTuple):
    """What an agent makes of each price.

    Attributes:
        target: The position that it moves to, in the shape of the prices.
        summary: With one more axis: the hidden state (hid-DDPG), the probability of each regime
            (prob-DDPG), the forecast price (reg-DDPG), or h in units of price (band). NaN until a
            window has filled, and at prices far outside the training range.
    """

    target: Floats
    summary: Floats


class Agent(Trained[Model]):
    """What `btcore.learn.train` and `btcore.strategies.load` return.

    Under other finite bounds than it was trained for, its positions are scaled to those.
    """

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with TemporaryDirectory() as folder:  # safetensors gives a header only from a file.
            path = Path(folder, "agent")
            path.write_bytes(content)
            if isinstance(model := read_model(path), Model):
                return cls(model)
        raise AgentError("It is a portfolio agent, where one for a single asset is needed.")

    def setup(self, info: Info) -> None:
        if info.assets != 1:
            raise StrategyError(
                f"{self.label} trades one asset, and the feed has {info.assets}. Give it a feed of "
                "one of them, or of their spread."
            )
        super().setup(info)
        network = Network(self.model)
        self.weights, self.plan, self.rules = network.weights, network.plan, network.rules
        self.memory, self.recent = network.memory, network.recent
        self.low, self.high = (
            given if math.isfinite(given) else own
            for given, own in zip(info.bounds[0], self.model.terms.bounds, strict=True)
        )
        self.rates = TradingTerms(info.costs[0], (self.low, self.high), info.multiplier[0]).rates

    def on_tick(self, ctx: Context) -> None:
        self.warn_if_seen(ctx)
        # In training an order counts as soon as it is placed, however late it fills.
        price, position = ctx.mid(), ctx.position() + ctx.working()
        if math.isnan(price):
            return
        cost = unit_cost(price, abs(ctx.ask() - ctx.bid()) / 2, self.rates)
        target, strayed = decide(
            self.weights,
            self.plan,
            self.rules,
            self.memory,
            self.recent,
            price,
            position,
            self.low,
            self.high,
            cost,
        )
        if strayed:
            ctx.warn(_STRAYED)
        if strayed or target != position:
            ctx.target(target)

    @property
    def trained_for(self) -> TrainedFor:
        terms = self.model.terms
        return TrainedFor(terms.costs, terms.bounds, terms.multiplier)

    @property
    def market(self) -> RegimeOU | None:
        """The simulated market that the agent was trained on, if it was."""
        definition = self.training.get("market")
        return RegimeOU.from_dict(definition) if definition else None

    def probe(self, prices: ArrayLike, positions: ArrayLike | None = None) -> Probe:
        """Decide along paths under the agent's own costs and bounds, with no backtest.

        Args:
            prices: Of shape (ticks,) or (paths, ticks).
            positions: What is held on arriving at each tick. By default, its own last target.
        """
        model, network = self.model, Network(self.model)
        paths = np.asarray(prices, np.float64)
        held = np.asarray(np.nan if positions is None else positions, np.float64)
        if paths.ndim not in (1, 2) or not np.isfinite(paths).all():
            raise SettingError("prices: give finite numbers, of shape (ticks,) or (paths, ticks).")
        try:
            held = np.broadcast_to(held, paths.shape)
        except ValueError:
            raise SettingError(
                f"positions have the shape {held.shape}: give one that fits {paths.shape}."
            ) from None
        costs = unit_cost(paths, 0.0, model.terms.rates)
        target, summary = np.empty(paths.shape), np.empty((*paths.shape, network.summary_size))
        for row in np.ndindex(paths.shape[:-1]):
            target[row], summary[row] = network.follow(
                paths[row], costs[row], model.terms.bounds, held[row]
            )
        if model.kind == "band":
            summary *= model.scaler.step
        elif model.kind == "reg-ddpg" and model.forecasts_price:
            summary = model.scaler.offset + summary * model.scaler.scale
        elif model.kind == "reg-ddpg":
            summary = paths[..., None] + summary * model.scaler.step
        return Probe(target, summary)

    def __repr__(self) -> str:
        scaler, terms = self.model.scaler, self.model.terms
        return (
            f"<{self.kind} agent for prices of {scaler.lowest:.6g} to {scaler.highest:.6g}, costs "
            f"of {terms.costs} and bounds of {terms.bounds[0]:g} to {terms.bounds[1]:g}>"
        )
