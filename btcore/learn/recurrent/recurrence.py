"""torch's GRU with its gradient, compiled for the CPU.

torch runs a dozen small operations for each tick and layer, which is most of the time of training.
Here paths lie side by side in blocks that stay in the cache: a matrix has a row for each unit and
a column for each of `_BLOCK` paths.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from btcore.arrays import Singles
from btcore.strategies.agents.lanes import LANES, bare, inlined, load, sigmoid, store, tanh

_BLOCK = 4 * LANES


def run_gru(gru: nn.GRU, features: Tensor, carried: Tensor | None) -> tuple[Tensor, Tensor]:
    """What `gru(features, carried)` gives."""
    if features.device.type != "cpu":
        hidden, last = gru(features, carried)
        return hidden, last
    paths = features.shape[1]

    def blocked(values: Tensor) -> Tensor:
        padded = functional.pad(values, (0, 0, 0, -paths % _BLOCK))
        return torch.unflatten(padded, 1, (-1, _BLOCK)).permute(1, 0, 3, 2).contiguous()

    def plain(blocks: Tensor) -> Tensor:
        return blocks.permute(1, 0, 3, 2).flatten(1, 2)[:, :paths]

    if carried is None:
        carried = torch.zeros(gru.num_layers, paths, gru.hidden_size)
    states, lasts = blocked(features), []
    for first, weights in zip(blocked(carried).unbind(1), gru.all_weights, strict=True):
        states = _Layer.apply(states, first.contiguous(), *weights)  # type: ignore[no-untyped-call]
        lasts.append(states[:, -1])
    return plain(states), plain(torch.stack(lasts, 1))


def _arrays(*tensors: Tensor) -> tuple[Singles, ...]:
    return tuple(tensor.detach().contiguous().numpy() for tensor in tensors)


class _Layer(torch.autograd.Function):
    """One layer over all ticks. No gradient flows into its first state, which is carried in."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, first: Tensor, *weights: Tensor) -> Tensor:
        states = torch.empty(*inputs.shape[:2], *first.shape[1:])
        gates = torch.empty(2, len(weights[0]), _BLOCK)
        _forward(_arrays(*weights), *_arrays(inputs, first, states, gates))
        ctx.save_for_backward(inputs, first, states, gates, *weights)
        return states

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        inputs, first, states, gates, *weights = ctx.saved_tensors
        d_inputs = torch.zeros_like(inputs)
        sums = [torch.zeros(len(each), each.shape[1] + 1, LANES) for each in weights[:2]]
        _backward(
            _arrays(*weights),
            _arrays(weights[0].T, weights[1].T),
            _arrays(*sums),
            *_arrays(inputs, first, states, gates, gradients[0], d_inputs, torch.empty_like(first)),
        )
        totals = [each.sum(-1) for each in sums]
        return d_inputs, None, *(each[:, 1:] for each in totals), *(each[:, 0] for each in totals)


@inlined
def _add_product(matrix: Singles, inputs: Singles, outputs: Singles) -> None:
    for row in range(len(matrix)):
        to = row * _BLOCK
        a, b = load(outputs, to), load(outputs, to + LANES)
        c, d = load(outputs, to + 2 * LANES), load(outputs, to + 3 * LANES)
        for column in range(len(inputs)):
            at, weight = column * _BLOCK, matrix[row, column]
            a, b = a + load(inputs, at) * weight, b + load(inputs, at + LANES) * weight
            c = c + load(inputs, at + 2 * LANES) * weight
            d = d + load(inputs, at + 3 * LANES) * weight
        store(outputs, to, a)
        store(outputs, to + LANES, b)
        store(outputs, to + 2 * LANES, c)
        store(outputs, to + 3 * LANES, d)


@inlined
def _add_outer(d_gates: Singles, inputs: Singles, sums: Singles) -> None:
    """Add to the gradient of each bias and weight, whose lanes are summed only at the end."""
    for row in range(len(d_gates)):
        at, to = row * _BLOCK, row * sums.shape[1] * LANES
        a, b = load(d_gates, at), load(d_gates, at + LANES)
        c, d = load(d_gates, at + 2 * LANES), load(d_gates, at + 3 * LANES)
        store(sums, to, load(sums, to) + a + b + c + d)
        for at in range(0, inputs.size, _BLOCK):
            to += LANES
            total = load(sums, to) + a * load(inputs, at) + b * load(inputs, at + LANES)
            total = total + c * load(inputs, at + 2 * LANES) + d * load(inputs, at + 3 * LANES)
            store(sums, to, total)


@bare
def _gates(weights: Any, inputs: Singles, state: Singles, gates: Singles) -> None:
    """Leave reset, keep and fresh in `gates[0]`, and the state's own part of each in `gates[1]`."""
    new, old, size = gates[0], gates[1], state.size
    for row in range(len(new)):
        for path in range(_BLOCK):
            new[row, path], old[row, path] = weights[2][row], weights[3][row]
    _add_product(weights[0], inputs, new)
    _add_product(weights[1], state, old)
    for at in range(0, 2 * size, LANES):
        store(new, at, sigmoid(load(new, at) + load(old, at)))
    for at in range(2 * size, 3 * size, LANES):
        store(new, at, tanh(load(new, at) + load(new, at - 2 * size) * load(old, at)))


@bare
def _forward(
    weights: Any, inputs: Singles, first: Singles, states: Singles, gates: Singles
) -> None:
    for block in range(len(inputs)):
        before = first[block]
        for tick in range(inputs.shape[1]):
            _gates(weights, inputs[block, tick], before, gates)
            after, size = states[block, tick], before.size
            for at in range(0, size, LANES):
                keep, fresh = load(gates, at + size), load(gates, at + 2 * size)
                store(after, at, fresh + keep * (load(before, at) - fresh))
            before = after


@bare
def _backward(
    weights: Any,
    transposed: Any,
    sums: Any,
    inputs: Singles,
    first: Singles,
    states: Singles,
    gates: Singles,
    d_states: Singles,
    d_inputs: Singles,
    d_first: Singles,
) -> None:
    """Each tick's gates are computed again, which is quicker than fetching them from memory."""
    new, old = gates[0], gates[1]
    for block in range(len(inputs)):
        d_state, size = d_first[block], first[block].size
        d_state[:] = 0
        for tick in range(inputs.shape[1] - 1, -1, -1):
            before, d_output = (
                states[block, tick - 1] if tick else first[block],
                d_states[block, tick],
            )
            _gates(weights, inputs[block, tick], before, gates)
            for at in range(0, size, LANES):
                reset, keep, fresh = load(new, at), load(new, at + size), load(new, at + 2 * size)
                d_after = load(d_state, at) + load(d_output, at)
                d_fresh = d_after * (1 - keep) * (1 - fresh * fresh)
                d_keep = d_after * (load(before, at) - fresh) * keep * (1 - keep)
                d_reset = d_fresh * load(old, at + 2 * size) * reset * (1 - reset)
                for side in (new, old):
                    store(side, at, d_reset)
                    store(side, at + size, d_keep)
                store(new, at + 2 * size, d_fresh)
                store(old, at + 2 * size, d_fresh * reset)
                store(d_state, at, d_after * keep)
            _add_product(transposed[0], new, d_inputs[block, tick])
            _add_product(transposed[1], old, d_state)
            _add_outer(new, inputs[block, tick], sums[0])
            _add_outer(old, before, sums[1])
