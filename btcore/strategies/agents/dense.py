"""Dense layers, compiled. They check no index, so `Matrices` must lay them out.

`weights` holds every matrix, a `plan` has a row for each, and `memory` holds their outputs.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from btcore.arrays import Ints, Singles
from btcore.strategies.agents.lanes import LANES, bare, clip, inlined, load, sigmoid, store, tanh

Activation = Literal["none", "silu", "softmax", "relu", "leaky_relu", "tanh", "sigmoid"]
_NONE, _SILU, _SOFTMAX, _RELU, _LEAKY_RELU, _TANH, _SIGMOID = range(7)
LEAK = 0.01

WEIGHTS, SOURCE, INPUTS, RESULT, OUTPUTS, ACTIVATION = range(6)  # The columns of a plan.
_UNROLL = 4  # A matrix has its inputs padded to a multiple of this, and its outputs to LANES.
_ZEROS = 0  # The place in `memory` of a vector that is never written.


class Layer(NamedTuple):
    """`activation(matrix @ inputs + bias)`."""

    matrix: Any
    bias: Any
    activation: Activation = "none"


def padded(size: int, multiple: int = LANES) -> int:
    return -(-size // multiple) * multiple


class Matrices:
    """Gives each matrix its place in the weights, and each output its place in memory."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, ...]] = []
        self._blocks: list[Singles] = []
        self._stored = self._used = 0

    def reserve(self, size: int) -> int:
        """A place in memory, after a gap of LANES. The first is LANES, and its gap stays zero."""
        start = self._used + LANES
        self._used = start + padded(size)
        return start

    def add(self, layer: Layer, source: int) -> int:
        """Add a layer that reads from `source`, and return the place of its output."""
        outputs, inputs = layer.matrix.shape
        spare = (0, padded(outputs) - outputs), (0, padded(inputs, _UNROLL) - inputs)
        matrix = np.pad(np.column_stack([layer.bias, layer.matrix]).astype(np.float32), spare)
        self._blocks.append(matrix.reshape(-1, LANES, matrix.shape[1]).transpose(0, 2, 1).ravel())
        result, activation = self.reserve(outputs), get_args(Activation).index(layer.activation)
        self.rows.append((self._stored, source, inputs, result, outputs, activation))
        self._stored += matrix.size
        return result

    def arrays(self) -> tuple[Singles, Ints, Singles]:
        """The weights, the plan and the memory."""
        memory = np.zeros(self._used + LANES, np.float32)
        return np.concatenate(self._blocks), np.array(self.rows, np.int64), memory


@inlined
def _activated(x: Any, activation: int) -> Any:
    if activation == _SILU:
        return x * sigmoid(x)
    if activation < _RELU:
        return x
    if activation == _RELU:
        return clip(x, 0.0, np.inf)
    if activation == _LEAKY_RELU:
        return clip(x, 0.0, np.inf) + LEAK * clip(x, -np.inf, 0.0)
    return tanh(x) if activation == _TANH else sigmoid(x)


@inlined
def _softmax(memory: Singles, start: int, stop: int) -> None:
    largest, total = memory[start], 0.0
    for at in range(start, stop):
        largest = max(largest, memory[at])
    for at in range(start, stop):
        memory[at] = math.exp(memory[at] - largest)
        total += memory[at]
    for at in range(start, stop):
        memory[at] /= total


@bare
def run_layers(weights: Singles, plan: Ints, start: int, stop: int, memory: Singles) -> None:
    """Each block of LANES outputs is stored as its biases, then as a vector for each input."""
    for row in range(start, stop):
        at, first, result = plan[row, WEIGHTS], plan[row, SOURCE], plan[row, RESULT]
        for block in range(result, result + plan[row, OUTPUTS], LANES):
            # Four sums, so that an addition need not wait for the one before it.
            a = load(weights, at)
            b = c = d = load(memory, _ZEROS)
            at += LANES
            for source in range(first, first + plan[row, INPUTS], _UNROLL):
                a = a + load(weights, at) * memory[np.uint64(source)]
                b = b + load(weights, at + LANES) * memory[np.uint64(source + 1)]
                c = c + load(weights, at + 2 * LANES) * memory[np.uint64(source + 2)]
                d = d + load(weights, at + 3 * LANES) * memory[np.uint64(source + 3)]
                at += _UNROLL * LANES
            store(memory, block, _activated((a + b) + (c + d), plan[row, ACTIVATION]))
        if plan[row, ACTIVATION] == _SOFTMAX:
            _softmax(memory, result, result + plan[row, OUTPUTS])


class Dense:
    """A chain of layers: fill `inputs`, call `run`, and read `outputs`."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        matrices = Matrices()
        source = matrices.reserve(layers[0].matrix.shape[1])
        for layer in layers:
            source = matrices.add(layer, source)
        self.weights, self.plan, self.memory = matrices.arrays()

    @property
    def inputs(self) -> Singles:
        return self.memory[LANES : LANES + self.plan[0, INPUTS]]

    @property
    def outputs(self) -> Singles:
        return self.memory[self.plan[-1, RESULT] : self.plan[-1, RESULT] + self.plan[-1, OUTPUTS]]

    def run(self) -> None:
        run_layers(self.weights, self.plan, 0, len(self.plan), self.memory)
