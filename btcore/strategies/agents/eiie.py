"""Jiang, Xu and Liang's ensemble of identical independent evaluators, as it runs in a replay."""

import math

import numpy as np

from btcore.arrays import Floats, Singles
from btcore.engine.context import Context
from btcore.strategies.agents.dense import Dense
from btcore.strategies.agents.evaluator import Evaluator
from btcore.strategies.agents.lanes import LANES, bare, clip, load, store
from btcore.strategies.agents.trained import Trained
from btcore.strategies.portfolios import is_investable
from btcore.strategy import Info, TrainedFor

LIMIT = 20.0  # On each input, in units of `scale`, so that one bad price does not swamp the rest.


@bare
def _convolve(
    ring: Floats,
    newest: int,
    scale: float,
    kernels: Singles,
    biases: Singles,
    inputs: Singles,
    features: Singles,
) -> None:
    """The first convolution and its ReLU, over the window of `ring` that ends at `newest`."""
    (maps, columns, reach), window = kernels.shape, ring.shape[1] // 2
    inverse, shift = 1 / (ring[0, newest] * scale), 1 / scale
    for column in range(columns):
        prices, scaled = ring[column, newest + 1 - window :], inputs[column]
        for at in range(window):
            scaled[at] = min(max(prices[at] * inverse - shift, -LIMIT), LIMIT)
    steps = len(features) // maps
    for feature in range(maps):
        for step in range(0, steps, LANES):
            total = load(inputs, 0) * 0 + biases[feature]
            for column in range(columns):
                for lag in range(reach):
                    at = column * inputs.shape[1] + step + lag
                    total = total + load(inputs, at) * kernels[feature, column, lag]
            store(features, feature * steps + step, clip(total, 0.0, np.inf))


class EIIE(Trained[Evaluator]):
    """What `btcore.learn.train("eiie", feed)` returns. It trades any number of assets, long only.

    An asset gets no weight until it has had a window of positive prices.
    """

    def setup(self, info: Info) -> None:
        super().setup(info)
        model, (columns, self.window) = self.model, self.model.shape
        self.kernels, self.biases = (model.tensors[f"near.{n}"].copy() for n in ("weight", "bias"))
        self.network, self.scale = Dense(model.layers()), model.scale
        self.inertia = float(model.tensors["score.weight"][0, -1])
        self.cash_score = float(model.tensors["cash"][0])
        # Each price is written twice, a window apart, so that the latest always lie side by side.
        self.rings = np.ones((info.assets, columns, 2 * self.window))
        self.inputs = np.zeros((columns, self.window + LANES), np.float32)
        self.rows = np.zeros(info.assets, np.int64)
        self.weights, self.multiplier = np.zeros(info.assets), np.array(info.multiplier)

    def on_tick(self, ctx: Context) -> None:
        self.warn_if_seen(ctx)
        weights, best = self.weights, self.cash_score
        for asset in range(ctx.assets):
            weights[asset] = -math.inf
            if not is_investable(ctx, asset):
                self.rows[asset] = 0
                continue
            newest = self.remember(ctx, asset)
            if self.rows[asset] >= self.window:
                held = ctx.position(asset) * self.multiplier[asset] * ctx.mid(asset) / ctx.equity
                weights[asset] = self.merit(asset, newest) + self.inertia * held
                best = max(best, weights[asset])
        total = math.exp(self.cash_score - best)
        for asset in range(ctx.assets):
            weights[asset] = math.exp(weights[asset] - best)
            total += weights[asset]
        for asset in range(ctx.assets):
            weights[asset] /= total
        ctx.rebalance(weights)

    def remember(self, ctx: Context, asset: int) -> int:
        """Add this tick's prices to an asset's ring, and return their place."""
        ring, at = self.rings[asset], self.rows[asset] % self.window
        close = high = low = ctx.mid(asset)
        if len(ring) > 1 and ctx.updated(asset):
            high, low = ctx.column("high", asset), ctx.column("low", asset)
        for column in range(len(ring)):
            price = (close, high, low)[column]
            ring[column, at] = ring[column, at + self.window] = (
                close if math.isnan(price) else price
            )
        self.rows[asset] += 1
        return int(at + self.window)

    def merit(self, asset: int, newest: int) -> float:
        ring, network = self.rings[asset], self.network
        _convolve(ring, newest, self.scale, self.kernels, self.biases, self.inputs, network.inputs)
        network.run()
        return float(network.outputs[0])

    @property
    def trained_for(self) -> TrainedFor:
        model = self.model
        return TrainedFor(
            model.costs, (-math.inf, math.inf), model.multiplier, {"cash": model.cash}
        )

    def __repr__(self) -> str:
        return (
            f"<eiie agent with a window of {self.model.shape[1]}, for costs of {self.model.costs}>"
        )
