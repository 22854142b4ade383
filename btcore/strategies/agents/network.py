"""A model's weights laid out for the compiled forward pass, which checks no index itself."""

from itertools import count, takewhile

import numpy as np

from btcore.arrays import Floats
from btcore.errors import AgentError
from btcore.strategies.agents import forward
from btcore.strategies.agents.dense import Activation, Layer, Matrices, padded
from btcore.strategies.agents.model import MAX_WINDOW, Model, checked_tensor


class Network:
    """The arrays that `forward.decide` takes, before the first price of an episode.

    Raises:
        AgentError: If the model's tensors do not make an agent of its kind.
    """

    def __init__(self, model: Model) -> None:
        if type(model.window) is not int or not 0 <= model.window <= MAX_WINDOW:
            raise AgentError(f"its window is not a whole number from 0 to {MAX_WINDOW:,}")
        layout = _Layout(model)
        summary, width = layout.gru()
        gru_rows = len(layout.rows)
        if model.kind != "hid-ddpg":
            outputs = None if model.kind == "prob-ddpg" else 1
            summary, width = layout.stack("head", summary, width, outputs, _head_ending(model))
        head_end = len(layout.rows)
        if model.kind != "band":
            # The gap before the summary takes the actor's other two inputs.
            layout.stack("actor", summary - 2, width + 2, 1, "none")

        scaler = model.scaler
        self.weights, self.plan, self.memory = layout.arrays()
        self.rules = np.empty(forward.CEILING + 1)
        self.rules[: forward.CENTRED] = model.window, gru_rows, head_end, summary
        self.rules[forward.CENTRED : forward.OFFSET] = model.centred, model.snap
        self.rules[forward.OFFSET : forward.MOVE] = scaler.offset, scaler.scale
        self.rules[forward.MOVE :] = scaler.move, scaler.step, *scaler.limits
        self.recent = np.zeros(model.window + 2)
        self.summary_size = width

    def follow(
        self,
        prices: Floats,
        costs: Floats,
        bounds: tuple[float, float],
        held: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """The target and the summary at each tick of one episode.

        Args:
            costs: The cost of trading one unit, at each tick.
            held: The position on arriving at each tick. By default, the target before it.
        """
        given = np.broadcast_arrays(prices, costs, np.nan if held is None else held)
        prices, costs, held = (np.array(values, np.float64) for values in given)
        targets, summaries = np.empty(len(prices)), np.empty((len(prices), self.summary_size))
        fixed = self.weights, self.plan, self.rules
        fresh = self.memory.copy(), self.recent.copy()
        forward.follow(*fixed, *fresh, prices, costs, held, *bounds, targets, summaries)
        return targets, summaries


def _head_ending(model: Model) -> Activation:
    if model.kind == "prob-ddpg":
        return "softmax"
    return "silu" if model.kind == "reg-ddpg" and model.forecasts_price else "none"


class _Layout(Matrices):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.tensors = model.tensors

    def gru(self) -> tuple[int, int]:
        """Add the GRU, and return the place and size of its last layer's state."""
        first = checked_tensor(self.tensors, "gru.weight_ih_l0", None, None)
        source, inputs, size = self.reserve(3), min(first.shape[1], 3), len(first) // 3
        for layer in self._numbers("gru.weight_ih_l{}", 1):
            state = self.reserve(size)
            for side, start, width in (("ih", source, inputs), ("hh", state, size)):
                matrix = checked_tensor(
                    self.tensors, f"gru.weight_{side}_l{layer}", 3 * size, width
                )
                bias = checked_tensor(self.tensors, f"gru.bias_{side}_l{layer}", 3 * size)
                gates = np.column_stack([bias, matrix]).reshape(3, size, width + 1)
                rows = np.concatenate(np.pad(gates, ((0, 0), (0, padded(size) - size), (0, 0))))
                self.add(Layer(rows[:, 1:], rows[:, 0]), start)
            source, inputs = state, size
        return source, size

    def stack(
        self, name: str, source: int, width: int, outputs: int | None, ending: Activation
    ) -> tuple[int, int]:
        """Add linear layers with SiLU between them, and return their output's place and size."""
        layers = self._numbers(name + ".{}.weight", 2)
        for layer in layers:
            last = layer == layers[-1]
            matrix = checked_tensor(
                self.tensors, f"{name}.{layer}.weight", outputs if last else None, width
            )
            bias = checked_tensor(self.tensors, f"{name}.{layer}.bias", len(matrix))
            source = self.add(Layer(matrix, bias, ending if last else "silu"), source)
            width = len(matrix)
        return source, width

    def _numbers(self, pattern: str, step: int) -> list[int]:
        return [0, *takewhile(lambda n: pattern.format(n) in self.tensors, count(step, step))]
