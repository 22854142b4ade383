"""Charts with a row for each name: histograms, bars and intervals."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, cycle, pairwise

import numpy as np

from btcore.arrays import Floats, Ints
from btcore.engine.kernels import kernel
from btcore.reports.vega import (
    FAINT,
    INK,
    NAMED,
    SOFT,
    Columns,
    Spec,
    by_name,
    colour,
    data,
    layer,
    named_rows,
    number,
    tooltip,
    whole_numbers,
)

_X2, _Y2 = {"field": "x2"}, {"field": "y2"}
_GRID = {"grid": True}


def histograms(
    samples: Sequence[Floats],
    title: str,
    unit: str,
    *,
    log: bool = False,
    rows: bool = True,
    cover: Sequence[float] = (),
) -> Spec:
    """A histogram for each sample on one axis. In `rows`, each is scaled to its tallest bar.

    The axis also reaches the values in `cover`, so that several charts can have the same one.
    """
    ranges = {key: _finite_range(sample) for key, sample in enumerate(samples)}
    ranges = {key: (low, high) for key, (low, high) in ranges.items() if low <= high}
    ends = [*chain(*ranges.values()), *cover] or [0]
    size, span = max(map(abs, ends)), max(ends) - min(ends)
    varied = bool(span > 1e-12 * size)
    # A constant sample still needs a bar that can be seen.
    narrowest = span / 200 if varied else (size or 1) / 50
    bins = [_bins(key, samples[key], *ranges[key], narrowest, log) for key in ranges]

    count = len(samples)
    x = number("x", title, zero=not varied, padding=8, nice=False)
    if not size or (cover and varied):
        x["scale"]["domain"] = [float(min(ends)), float(max(ends))] if size else [-1, 1]
    shown = tooltip(x="From", x2="To", n=unit)
    mark = {"type": "rect", "opacity": 0.85}
    bars = layer(mark, data(*bins), NAMED, x=x, x2=_X2, color=by_name(count), tooltip=shown)
    if not rows:
        axis = whole_numbers(max((int(each["n"].max()) for each in bins), default=0))
        axis["tickCount"] = 5
        if log:
            axis["values"] = [10**power for power in range(len(str(len(samples[0]))))]
        y = number("n", unit, axis, type="symlog" if log else "linear")
        bars["encoding"] |= {"y": y, "y2": {"datum": 0}}
        return {"height": 200, "layer": [bars]}
    y = named_rows(count, 0.7)
    bars["encoding"] |= {"y": y, "y2": _Y2}
    return {
        "height": count * int(np.clip(300 // count, 24, 70)),
        "layer": [_floors(count, y), bars],
    }


def _bins(
    key: int, sample: Floats, low: float, high: float, narrowest: float, log: bool
) -> Columns:
    bins = int(np.clip(min(2 * len(sample) ** 0.45, (high - low) / narrowest), 1, 60))
    margin = max(narrowest - (high - low), 0) / 2
    edges = np.linspace(low - margin, high + margin, bins + 1)
    counts = _tally(sample, edges[0], edges[-1], bins).sum(axis=0)
    used = counts > 0
    heights = np.log1p(counts[used]) if log else counts[used]
    top = key + 1 - 0.88 * heights / heights.max()
    left, right = edges[:-1][used], edges[1:][used]
    return {"k": key, "x": left, "x2": right, "n": counts[used], "y": top, "y2": key + 1}


def _finite_range(sample: Floats) -> tuple[float, float]:
    low, high = sample.min(initial=np.inf), sample.max(initial=-np.inf)
    if len(sample) and not np.isfinite([low, high]).all():
        return _finite_range(sample[np.isfinite(sample)])
    return float(low), float(high)


@kernel
def _tally(sample: Floats, low: float, high: float, bins: int) -> Ints:
    """Four rows that add up to the counts of `np.histogram`, in a fraction of its time."""
    counts = np.zeros((4, bins), np.int64)  # Neighbours share a bin, and would wait for each other.
    scale = bins / (high - low)
    for index, value in enumerate(sample):
        if low <= value <= high:
            counts[index & 3, min(int((value - low) * scale), bins - 1)] += 1
    return counts


def waterfalls(gross: Floats, costs: Mapping[str, Floats], net: Floats, title: str) -> Spec:
    """For each name, bars that lead from gross PnL down through each of its costs to net."""
    shades = dict(zip(costs, cycle(("#f2b866", "#d1435b", "#8a5fc4", "#9a6a44")), strict=False))
    steps, keys = {"Gross": FAINT, **shades, "Net": "#1b3f70"}, np.arange(len(gross))
    levels = accumulate(costs.values(), np.subtract, initial=gross)
    ends = [(0 * gross, gross), *pairwise(levels), (0 * net, net)]
    thickness = 0.8 / len(steps)
    rows = [
        {"k": keys, "step": step, "x": start, "x2": stop, "v": stop - start}
        for step, (start, stop) in enumerate(ends)
    ]
    y = named_rows(len(keys), 0.5)
    bars = layer(
        "rect",
        data(*rows),
        NAMED,
        {"calculate": f"{list(steps)}[datum.step]", "as": "part"},
        {"calculate": f"datum.k + 0.1 + {thickness} * datum.step", "as": "y"},
        {"calculate": f"datum.y + {0.9 * thickness}", "as": "y2"},
        x=number("x", title, _GRID),
        x2=_X2,
        y=y,
        y2=_Y2,
        color={
            "field": "part",
            "scale": {"domain": list(steps), "range": list(steps.values())},
            "legend": {"title": None, "orient": "top", "symbolType": "square"},
        },
        tooltip=[*tooltip(v="Amount"), {"field": "part", "title": "Part"}],
    )
    height = len(keys) * int(np.clip(260 // len(keys), 28, 90))
    return {"height": height, "layer": [_floors(len(keys), y), bars, _upright(0)]}


def signed_bars(values: Floats, title: str) -> Spec:
    """A bar for each name, coloured by its sign."""
    keys = np.arange(len(values))
    bars = layer(
        "rect",
        data({"k": keys, "x": values, "y": keys + 0.15, "y2": keys + 0.85}),
        NAMED,
        x=number("x", title, _GRID),
        x2={"datum": 0},
        y=named_rows(len(keys), 0.5),
        y2=_Y2,
        color={"condition": {"test": "datum.x < 0", "value": colour(3)}, "value": colour(2)},
        tooltip=tooltip(x=title),
    )
    return {"height": 20 * len(keys) + 10, "layer": [bars, _upright(0)]}


def shares(values: Floats, low: Floats, high: Floats, marks: Mapping[str, float]) -> Spec:
    """For each name a bar with its interval and its figure, and dashed lines at the `marks`."""
    keys = np.arange(len(values))
    rows = data({"k": keys, "x": values, "low": low, "x2": high, "y": keys + 0.5})
    x = number("x", "Share of the optimum", _GRID | {"format": "%"}, nice=False, padding=6)
    y = named_rows(len(keys), 0.5)
    bars = layer(
        {"type": "rule", "strokeWidth": 16, "opacity": 0.85},
        rows,
        NAMED,
        x=x,
        x2={"datum": 0},
        y=y,
        color=by_name(len(keys)),
        tooltip=tooltip(".1%", x="Share", low="From", x2="To"),
    )
    whisker = {"type": "rule", "strokeWidth": 2, "color": INK}
    figures = layer(
        {"type": "text", "x": "width", "dx": 58, "align": "right", "fontSize": 12, "color": INK},
        rows,
        {"filter": "isValid(datum.x)"},
        y=y,
        text={"field": "x", "type": "quantitative", "format": ",.1%"},
    )
    layers = [bars, layer(whisker, rows, x=x | {"field": "low"}, x2=_X2, y=y), figures, _upright(0)]
    for row, (label, value) in enumerate(marks.items()):
        top = -14 * (row + 1)
        text = {"type": "text", "text": label, "align": "right", "dx": -4, "y": top + 5}
        layers += [_upright(value, strokeDash=[4, 3], y=top, y2="height"), _upright(value, **text)]
    return {"height": 24 * len(keys), "layer": layers}


def _floors(count: int, y: Spec) -> Spec:
    """A line under each row."""
    return layer({"type": "rule", "color": "#dde2e7"}, data({"y": np.arange(count) + 1}), y=y)


def _upright(x: float, **mark: object) -> Spec:
    """A line, or another mark, at one place on the horizontal axis."""
    place = {"datum": x, "type": "quantitative"}
    return layer({"type": "rule", "color": SOFT, **mark}, {"values": [{}]}, x=place)
