"""Paths cut into the batches of successive iterations."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from btcore.feeds.market import training_generator
from btcore.learn.recurrent.sources import Part, Ticks
from btcore.learn.settings import Settings
from btcore.strategies.agents.forward import MOVE_LIMIT
from btcore.strategies.agents.model import AgentKind, Scaler, TradingTerms


@dataclass(frozen=True)
class Problem:
    """What is to be learned, with every setting decided."""

    kind: AgentKind
    settings: Settings
    scaler: Scaler
    terms: TradingTerms
    seed: int

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(
            np.ascontiguousarray(values, np.float32), device=self.settings.device
        )


class Batch(NamedTuple):
    """The `unroll` steps of each path, and `stride` further ticks on which the last ones end.

    Tensors have the ticks first and the paths second.

    Attributes:
        features: The GRU's input. With a window, its ticks come before those two axes.
        prices: Scaled prices, on `unroll + stride` ticks.
        costs: The cost of trading a unit on the same ticks, in units of `scaler.step`.
        gains: What a unit earns over each of the `unroll` steps, in units of `scaler.step`.
        labels: The regime in which each step begins.
        restarts: Whether these are the first ticks of new paths.
    """

    features: Tensor
    prices: Tensor
    costs: Tensor
    gains: Tensor
    labels: Tensor
    restarts: bool


class Batches:
    """The batch of an iteration depends on its number alone, so training can resume anywhere."""

    def __init__(self, problem: Problem, part: Part, *stream: int) -> None:
        self.problem, self.part, self.stream = problem, part, stream
        settings = problem.settings
        self.per_draw = max(min(settings.path_ticks, part.longest) // settings.span, 1)
        self.drawn: tuple[int, Ticks] | None = None

    def __getitem__(self, iteration: int) -> Batch:
        problem, settings, scaler = self.problem, self.problem.settings, self.problem.scaler
        draw, piece = divmod(iteration, self.per_draw)
        if self.drawn is None or self.drawn[0] != draw:
            rng = training_generator(problem.seed, *self.stream, draw)
            paths = self.part.draw(rng, settings.batch, self.per_draw * settings.span)
            self.drawn = draw, Ticks._make(column.T for column in paths)
        paths = self.drawn[1]
        start, stop = piece * settings.span, (piece + 1) * settings.span
        prices = paths.prices[start:stop]
        if settings.window:
            prices = np.moveaxis(sliding_window_view(prices, settings.window + 1, axis=0), -1, 0)
        before = prices[:1] if settings.window or not start else paths.prices[start - 1 : start]
        features = [scaler.apply(prices)]
        if settings.moves:
            moves = (np.diff(prices, axis=0, prepend=before) / scaler.move).clip(
                -MOVE_LIMIT, MOVE_LIMIT
            )
            features += [moves, np.abs(moves)]
        ticks = paths.at(slice(start + settings.window, stop))
        steps = settings.unroll
        return Batch(
            features=problem.tensor(np.stack(features, axis=-1)),
            prices=problem.tensor(scaler.apply(ticks.prices)),
            costs=problem.tensor(ticks.unit_costs(problem.terms) / scaler.step),
            gains=problem.tensor((ticks.fills[-steps:] - ticks.fills[:steps]) / scaler.step),
            labels=torch.as_tensor(ticks.labels[:steps], device=settings.device),
            restarts=not piece,
        )
