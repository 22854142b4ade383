"""A report's figures over time: PnL, drawdown, prices with positions, and recorded series."""

from collections.abc import Iterator, Sequence

import numpy as np

from btcore.arrays import Floats, Ints
from btcore.reports.contents import Entry
from btcore.reports.curves import PERCENTILES, FirstEpisode
from btcore.reports.lines import MARKET, MOST_BANDS, MOST_GAPS, Band, Curve, over_time
from btcore.reports.text import shorten
from btcore.reports.timeline import ClockTimeline, Timeline
from btcore.reports.vega import Figure, Spec

_MOST_ASSETS = 3
_MOST_POSITIONS = 6
_MOST_RECORDED = 8
_NIGHTS = " Nights and other long gaps are cut out"


class HistoryFigures:
    """For entries of which one at least kept ticks. A chart has at most about `points` points."""

    def __init__(self, entries: Sequence[Entry], points: int) -> None:
        self.entries, self.points = entries, points
        self.names = [entry.name for entry in entries]
        self.many = any(entry.episodes > 1 for entry in entries)
        self.histories = {
            key: entry.result.history for key, entry in enumerate(entries) if entry.result.history
        }
        self.firsts = {key: FirstEpisode(kept) for key, kept in self.histories.items()}
        self.clocked = all(first.time is not None for first in self.firsts.values())
        self.timeline = self._timeline()

    def _stamps(self, key: int, rows: Ints) -> Ints:
        """The times of some rows of the first episode, or else their ticks."""
        first = self.firsts[key]
        return first.time[rows] if self.clocked and first.time is not None else first.ticks(rows)

    def _longest(self, keys: Sequence[int]) -> int:
        return max(keys, key=lambda key: self.firsts[key].length)

    def _timeline(self) -> Timeline:
        ends = np.concatenate(
            [self._stamps(key, np.array([0, each.length - 1])) for key, each in self.firsts.items()]
        )
        if not self.clocked:
            return Timeline(0, int(ends.max()))
        times = {key: each.time for key, each in self.firsts.items() if each.time is not None}
        stamps = times[longest := self._longest(list(times))]
        if ends.min() < stamps[0] or ends.max() > stamps[-1]:  # Results from different feeds.
            stamps = np.unique(np.concatenate(list(times.values())))
        return ClockTimeline(stamps, self.entries[longest].result.zone)

    def _remarks(self, timeline: Timeline) -> str:
        sampled = any(entry.sampled for entry in self.entries)
        text = " Only the last tick of each interval was kept." if sampled else ""
        if len(timeline.gaps):
            marked = len(timeline.gaps) <= MOST_GAPS
            text += _NIGHTS + (", at the dashed lines." if marked else ".")
        return text

    def _figure(self, name: str, title: str, caption: str, *panels: Spec) -> Figure:
        return Figure(name, title, caption, panels, self.names, legend=len(self.names) > 1)

    def pnl_and_drawdown(self) -> tuple[Figure, Figure]:
        kept = {key: entry.curves for key, entry in enumerate(self.entries) if entry.curves}
        timeline = self.timeline
        stamps = {key: curves.ticks for key, curves in kept.items()}
        pnl_caption = "Net of spread and fees, with open positions marked at the mid."
        drawdown_caption = "How far PnL stands below its highest so far."
        if self.many:
            last = max(int(ticks[-1]) for ticks in stamps.values())
            timeline = Timeline(0, last, "Tick of the episode")
            pnl_caption += " A line is the mean over episodes."
            if len(kept) <= MOST_BANDS:
                pnl_caption += " Its band runs from the {}th to the {}th percentile.".format(
                    *PERCENTILES
                )
            drawdown_caption += " A line is the mean over episodes at each tick."
            if any(np.ptp(entry.result.totals["ticks"]) for entry in self.entries):
                pnl_caption += " An episode that has ended keeps its last value."
        elif self.clocked:
            stamps = {key: each.time for key, each in kept.items() if each.time is not None}
        pnl = over_time(
            timeline,
            [Curve(key, stamps[key], curves.pnl) for key, curves in kept.items()],
            "Cumulative PnL",
            points=self.points,
            height=320,
            bands=[Band(key, *curves.band) for key, curves in kept.items() if curves.band],
        )
        drawdown = over_time(
            timeline,
            [Curve(key, stamps[key], curves.drawdown) for key, curves in kept.items()],
            "Drawdown",
            points=self.points,
            height=200,
        )
        remarks = self._remarks(timeline)
        return (
            self._figure("cumulative-reward", "Cumulative reward", pnl_caption + remarks, pnl),
            self._figure("drawdown", "Drawdown", drawdown_caption + remarks, drawdown),
        )

    def _outline(self, key: int, values: Floats) -> Curve:
        rows = self.firsts[key].outline(values)
        return Curve(key, self._stamps(key, rows), values[rows])

    def prices(self) -> Iterator[Figure]:
        feed = self.entries[next(iter(self.histories))].result.feed
        on_feed = [key for key in self.histories if self.entries[key].result.feed is feed]
        keys = on_feed[:_MOST_POSITIONS]
        longest = self._longest(keys)
        fills = np.sum([self.entries[key].result.asset_fills for key in keys], axis=0)
        assets = sorted(np.argsort(-fills, kind="stable")[:_MOST_ASSETS].tolist())
        points = 2 * self.points // (len(assets) * (len(keys) + 1))

        caption = "The mid price, and the position after each tick's orders"
        caption += ", in the first episode." if self.many else "."
        if len(keys) < len(self.names):
            caption += f" {len(keys)} of the {len(self.names)} strategies are shown."
        if len(assets) < len(fills):
            caption += f" The {len(assets)} most traded of {len(fills):,} assets are shown."
        for number, asset in enumerate(assets, 1):
            mids = self._outline(longest, self.histories[longest].mid(asset))._replace(key=MARKET)
            panels = [
                over_time(
                    self.timeline,
                    [mids],
                    "Price",
                    points=points,
                    height=190,
                    zero=False,
                    labelled=False,
                )
            ]
            for key in keys:
                panel = over_time(
                    self.timeline,
                    [self._outline(key, self.histories[key].position(asset))],
                    "Position",
                    points=points,
                    height=110 if len(keys) == 1 else 60,
                    labelled=key == keys[-1],
                    steps=True,
                )
                if len(self.names) > 1:
                    panel["title"] = shorten(self.names[key], 40)
                panels.append(panel)
            name, title = "price-and-position", "Price and position"
            if len(fills) > 1:
                name, title = f"{name}-{number}", f"{title}: {shorten(feed.names[asset], 60)}"
            yield Figure(name, title, caption + self._remarks(self.timeline), panels, self.names)

    def recorded(self) -> Iterator[Figure]:
        labels = list(
            dict.fromkeys(label for kept in self.histories.values() for label in kept.recorded)
        )
        shown, panels = labels[:_MOST_RECORDED], []
        for label in shown:
            curves = []
            for key, history in self.histories.items():
                if label in history.recorded:
                    values = history.recorded[label][: self.firsts[key].length]
                    given = np.flatnonzero(np.isfinite(values))
                    curves.append(Curve(key, self._stamps(key, given), values[given]))
            panel = over_time(
                self.timeline,
                curves,
                "Value",
                points=self.points // len(shown),
                height=130,
                zero=False,
                labelled=label == shown[-1],
            )
            panels.append(panel | {"title": shorten(label, 40)})
        if panels:
            caption = "What the strategy recorded, with a line joining the ticks that gave a value"
            caption += ", in the first episode." if self.many else "."
            if len(shown) < len(labels):
                caption += f" {len(shown)} of the {len(labels):,} series are shown."
            caption += self._remarks(self.timeline)
            yield self._figure("recorded", "Recorded series", caption, *panels)
