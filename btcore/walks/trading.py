"""Replays each window's choice on its test period."""

from dataclasses import replace

import numpy as np

from btcore.engine.driver import Recording
from btcore.engine.terms import Terms
from btcore.errors import StrategyError
from btcore.feeds import rows
from btcore.feeds.feed import Feed, part_of
from btcore.precomputed import held_lengths
from btcore.replay import record, refuse_all_warmup, set_up
from btcore.results.recordings import in_a_row
from btcore.strategy import Info, Strategy
from btcore.testing.checking.outside import Outside
from btcore.walks.joining import Chain
from btcore.walks.windows import Window


class Trading:
    """The test periods, one after another.

    Attributes:
        feed: The ticks that the joined result covers.
        terms: Those of that result.
        ready: The latest strategy, after `setup`.
    """

    ready: Strategy

    def __init__(
        self,
        whole: Feed,
        first: Window,
        terms: Terms,
        lead_in: int | None,
        compiled: bool,
        threads: int,
    ) -> None:
        self._whole, self._lead_in, self.compiled, self._threads = whole, lead_in, compiled, threads
        self._parts: list[Recording] = []
        self._chain, self._start = None, first.test.start
        if whole.episodes == 1:
            self._start = _earliest_mark(whole, self._replayed(first).start, first.test.start)
            terms = replace(terms, warmup=first.test.start - self._start)
            self._chain = Chain(whole.ticks - self._start, terms.warmup)
        self.feed, self.terms = part_of(whole, range(self._start, whole.ticks)), terms
        self.remarks: dict[str, None] = {}

    @property
    def ruined(self) -> bool:
        return self._chain is not None and self._chain.ruined

    @property
    def forced(self) -> int:
        return self._chain.forced if self._chain else 0

    def _replayed(self, window: Window) -> range:
        start, stop = window.test.start, window.test.stop
        return range(
            window.train.start if self._lead_in is None else max(start - self._lead_in, 0), stop
        )

    def trade(self, strategy: Strategy, window: Window) -> tuple[float, int]:
        """The PnL and the number of fills."""
        terms, chain, ticks, before = self.terms, self._chain, window.test, (0, 0)
        if chain:
            ticks, cash = self._replayed(window), terms.cash and terms.cash + chain.pnl
            terms = replace(terms, warmup=window.test.start - ticks.start, cash=cash)
            before = 0, len(self._parts)  # Each window draws its own random numbers.
        else:
            episodes = self.feed.episode_edges.searchsorted(ticks.start - self._start)
            before = ticks.start - self._start, int(episodes)
        self.ready = set_up(strategy, self.feed, terms)
        _refuse_values_by_tick(strategy, self.ready, self._whole, window)
        self.remarks |= dict.fromkeys(self.ready.remarks(Info.of(self.feed.names, terms)))
        chunks = [part_of(self._whole, ticks)]
        part = record(
            self.ready, chunks, terms, compiled=self.compiled, threads=self._threads, before=before
        )
        fills, forced = int(part.books[0]["fills"].sum()), self.forced
        self._parts.append(Recording() if chain else part)
        pnl = chain.add(part, terms.warmup) if chain else float(part.accounts[0]["pnl"].sum())
        return pnl, fills + self.forced - forced

    def recording(self) -> Recording:
        if self._chain is None:
            refuse_all_warmup(self.terms, whole := in_a_row(self._parts))
            return whole
        crossed = sum(np.count_nonzero(np.greater(*series.sides)) for series in self.feed.series)
        return self._chain.finish(self.terms.cash, int(crossed))


def _refuse_values_by_tick(given: Strategy, ready: Strategy, feed: Feed, window: Window) -> None:
    """The length is the feed's, or that of its differences, and more than training can explain."""
    for name, length in (*held_lengths([given, ready]), *Outside(given).lengths()):
        if length in (feed.ticks - 1, feed.ticks) and length > len(window.train):
            raise StrategyError(
                f"{given.label}'s {name} has a value for each tick of the whole feed, but "
                "ctx.tick starts again in every window, so the wrong ones would be read. Make it "
                "a column of the feed, and read it with ctx.column."
            )


def _earliest_mark(feed: Feed, first: int, start: int) -> int:
    """The earliest tick whose price is still an asset's latest at `start`."""
    earliest = start
    for series in rows.slice_ticks(feed, first, start + 1).series:
        if len(priced := rows.row_ticks(series)[~np.isnan(rows.row_mids(series))]):
            earliest = min(earliest, first + int(priced[-1]))
    return earliest
