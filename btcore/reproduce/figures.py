"""The study's figures: reward histograms, and the agents' policies."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from btcore.arrays import Floats
from btcore.reports.bars import histograms
from btcore.reports.vega import Figure, Spec, colour, data, layer, number
from btcore.reproduce.experiment import Reproduction, Trial
from btcore.reproduce.study import AGENT_NAMES, BOUNDS, STEPS
from btcore.strategies import Agent

_PRICES = np.linspace(0.75, 1.25, 21)
_POSITIONS = np.linspace(*BOUNDS, 11)
_LARGEST_TRADE = BOUNDS[1] - BOUNDS[0]
_DOTS = 1_500


def figures(reproduction: Reproduction) -> Iterator[Figure]:
    trials = reproduction.trials
    names = list(dict.fromkeys(name for trial in trials.values() for name in trial.pnl))
    ends = [
        end(pnl) for trial in trials.values() for pnl in trial.pnl.values() for end in (min, max)
    ]
    panels: list[Spec] = []
    for preset, trial in trials.items():
        totals = [trial.pnl.get(name, np.empty(0)) for name in names]
        panel = histograms(totals, "Reward of an episode", "Episodes", cover=ends)
        panels.append(panel | {"title": preset, "height": 24 * len(names), "width": 640})
    caption = "How many episodes ended with each total. Each row is scaled to its own tallest bar."
    yield Figure("rewards", "Rewards on the study's markets", caption, panels, names)

    # Policies are read on more and longer paths than a quick trial may have.
    prices = {
        preset: replace(trial.simulation, episodes=20, steps=STEPS).paths().prices
        for preset, trial in trials.items()
    }
    rows = [
        _policies(preset, trial, prices[preset]) for preset, trial in trials.items() if trial.agents
    ]
    if rows:
        caption = (
            "The mean trade on arriving at a price with a position, over the histories that lead "
            "to that price. Blue buys and red sells."
        )
        yield Figure("policies", "Trade against position and price", caption, rows)

    rows = [
        _shaded(preset, trial, agent, prices[preset])
        for preset, trial in trials.items()
        if (agent := trial.agents.get("prob-ddpg"))
    ]
    if rows:
        caption = (
            "Each dot is a decision, coloured by the mean that the agent finds most likely, and "
            "paler the less sure it is. At one price it buys or sells according to that belief."
        )
        yield Figure("regimes", "prob-DDPG's trades by regime probability", caption, rows)


def _price(field: str = "x") -> Spec:
    limits = _PRICES[[0, -1]].tolist()
    return number(field, "Price", {"values": [0.8, 1.0, 1.2]}, domain=limits, nice=False)


def _policies(preset: str, trial: Trial, prices: Floats) -> Spec:
    held = np.random.default_rng(0).uniform(*BOUNDS, prices.shape)
    cell = prices.ravel(), held.ravel(), (_PRICES, _POSITIONS)
    visits = np.histogram2d(*cell)[0]
    column, row = np.nonzero(visits)
    trade = number("trade", "Trade", scheme="redblue", domain=[-_LARGEST_TRADE, _LARGEST_TRADE])
    panels: list[Spec] = []
    for kind, agent in trial.agents.items():
        totals = np.histogram2d(*cell, weights=(agent.probe(prices, held).target - held).ravel())[0]
        cells = {
            "x": _PRICES[column],
            "x2": _PRICES[column + 1],
            "y": _POSITIONS[row],
            "y2": _POSITIONS[row + 1],
            "trade": totals[column, row] / visits[column, row],
        }
        panel = layer(
            "rect",
            data(cells),
            x=_price(),
            x2={"field": "x2"},
            y=number("y", None if panels else "Position", {"grid": False, "minExtent": 20}),
            y2={"field": "y2"},
            color=trade | {"legend": {"gradientLength": 100, "titleFontWeight": "normal"}},
        )
        panels.append(panel | {"width": 160, "height": 120, "title": _heading(AGENT_NAMES[kind])})
    return {"hconcat": panels, "title": {"text": preset, "frame": "bounds", "fontSize": 14}}


def _shaded(preset: str, trial: Trial, agent: Agent, prices: Floats) -> Spec:
    levels = trial.simulation.market.theta
    palette = {"domain": levels, "range": [colour(level) for level in range(len(levels))]}
    panels: list[Spec] = []
    for held in (BOUNDS[0], 0.0, BOUNDS[1]):
        probe = agent.probe(prices, held)
        shown = np.isfinite(probe.summary[..., 0]) & (prices > _PRICES[0]) & (prices < _PRICES[-1])
        every = np.count_nonzero(shown) // _DOTS + 1
        chances = probe.summary[shown][::every]
        dots = {
            "x": prices[shown][::every],
            "trade": probe.target[shown][::every] - held,
            "theta": np.take(levels, chances.argmax(axis=1)),
            "chance": chances.max(axis=1),
        }
        legend = {"values": [0.4, 0.7, 1], "format": "%", "titleFontWeight": "normal"}
        panel = layer(
            {"type": "circle", "size": 16},
            data(dots),
            x=_price(),
            y=number(
                "trade",
                None if panels else "Trade",
                {"tickCount": 4, "minExtent": 20},
                padding=4,
                nice=False,
            ),
            color={
                "field": "theta",
                "type": "nominal",
                "scale": palette,
                "legend": {"title": "Likeliest theta", "titleFontWeight": "normal"},
            },
            opacity=number(
                "chance", "Its probability", domain=[1 / len(levels), 1], range=[0.1, 0.9]
            )
            | {"legend": legend},
        )
        panels.append(
            panel
            | {
                "width": 190,
                "height": 140,
                "title": _heading(f"Holding {held:g}".replace("-", "\N{MINUS SIGN}")),
            }
        )
    return {"hconcat": panels, "title": {"text": preset, "frame": "bounds", "fontSize": 14}}


def _heading(text: str) -> Spec:
    return {"text": text, "fontWeight": "normal"}
