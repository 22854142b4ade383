"""The forward pass of an agent of one asset. Replays, probes and validation all decide here.

Three arrays describe an agent (see `network.Network`): `weights`, a `plan` with a row for
each matrix, and its `rules`. Two change as it trades: `memory`, which holds the output
of every layer, and `recent`, which holds the number of prices seen and then the latest of them.
"""

import math

from btcore.arrays import Floats, Ints, Singles
from btcore.engine.kernels import kernel
from btcore.strategies.agents.dense import OUTPUTS, RESULT, SOURCE, run_layers
from btcore.strategies.agents.lanes import LANES, bare, inlined, load, sigmoid, store, tanh

FEATURES = LANES  # The place in `memory` of the GRU's input.
MOVE_LIMIT = 8.0  # In deviations, so that a jump or an overnight gap does not swamp the GRU.

# The entries of `rules`.
WINDOW, GRU_ROWS, HEAD_END, SUMMARY, CENTRED, SNAP = range(6)
OFFSET, SCALE, MOVE, STEP, FLOOR, CEILING = range(6, 12)


@bare
def _read(
    weights: Singles, plan: Ints, rules: Floats, memory: Singles, price: float, before: float
) -> None:
    """One step of every GRU layer, each being two rows of the plan: its input's and its state's."""
    move = min(max((price - before) / rules[MOVE], -MOVE_LIMIT), MOVE_LIMIT)
    memory[FEATURES] = (price - rules[OFFSET]) / rules[SCALE]
    memory[FEATURES + 1] = move
    memory[FEATURES + 2] = abs(move)
    for row in range(0, int(rules[GRU_ROWS]), 2):
        run_layers(weights, plan, row, row + 2, memory)
        size = plan[row, OUTPUTS] // 3
        for lane in range(0, size, LANES):
            new, old = plan[row, RESULT] + lane, plan[row + 1, RESULT] + lane
            reset = sigmoid(load(memory, new) + load(memory, old))
            keep = sigmoid(load(memory, new + size) + load(memory, old + size))
            fresh = tanh(load(memory, new + 2 * size) + reset * load(memory, old + 2 * size))
            state = plan[row + 1, SOURCE] + lane
            store(memory, state, fresh + keep * (load(memory, state) - fresh))


@inlined
def _observe(
    weights: Singles, plan: Ints, rules: Floats, memory: Singles, recent: Floats, price: float
) -> bool:
    """Bring the GRU up to this price. False until a window, if there is one, has filled."""
    window = int(rules[WINDOW])
    before = recent[-1] if recent[0] else price
    recent[0] += 1
    for at in range(1, window + 1):
        recent[at] = recent[at + 1]
    recent[-1] = price
    if not window:
        _read(weights, plan, rules, memory, price, before)
    elif recent[0] > window:
        for at in range(len(memory)):
            memory[at] = 0
        for at in range(1, window + 2):
            _read(weights, plan, rules, memory, recent[at], recent[max(at - 1, 1)])
    return bool(recent[0] > window)


@bare
def decide(
    weights: Singles,
    plan: Ints,
    rules: Floats,
    memory: Singles,
    recent: Floats,
    price: float,
    position: float,
    low: float,
    high: float,
    cost: float,
) -> tuple[float, bool]:
    """The position to move to, and whether the price is far from any that training saw.

    `cost` is that of trading one unit now, and matters to the band agent alone.
    """
    if not rules[FLOOR] <= price <= rules[CEILING]:
        return min(max(0.0, low), high), True
    if not _observe(weights, plan, rules, memory, recent, price):
        return position, False
    head_end, summary = int(rules[HEAD_END]), int(rules[SUMMARY])
    run_layers(weights, plan, int(rules[GRU_ROWS]), head_end, memory)
    if head_end == len(plan):
        edge = memory[summary] * rules[STEP]
        return (high if edge > cost else low if edge < -cost else position), False

    # The actor's input is the summary where it lies, with the two places before it.
    held = (position - low) / (high - low)
    memory[summary - 2] = memory[FEATURES]
    memory[summary - 1] = 2 * held - 1 if rules[CENTRED] else held
    run_layers(weights, plan, head_end, len(plan), memory)
    action = plan[-1, RESULT]
    store(memory, action, tanh(load(memory, action)))
    wanted = (1.0 + memory[action]) / 2
    gap, nearest = (wanted, low) if wanted < 0.5 else (1 - wanted, high)
    if abs(wanted - held) < gap:
        gap, nearest = abs(wanted - held), position
    return (nearest if gap <= rules[SNAP] else low + wanted * (high - low)), False


@kernel
def follow(
    weights: Singles,
    plan: Ints,
    rules: Floats,
    memory: Singles,
    recent: Floats,
    prices: Floats,
    costs: Floats,
    held: Floats,
    low: float,
    high: float,
    targets: Floats,
    summaries: Floats,
) -> None:
    """Decide along one path. Where `held` is NaN, the position is the agent's own last target."""
    position = 0.0
    for tick, price in enumerate(prices):
        if not math.isnan(held[tick]):
            position = held[tick]
        position, strayed = decide(
            weights, plan, rules, memory, recent, price, position, low, high, costs[tick]
        )
        targets[tick] = position
        known = not strayed and recent[0] > rules[WINDOW]
        for entry in range(summaries.shape[1]):
            summaries[tick, entry] = memory[int(rules[SUMMARY]) + entry] if known else math.nan
