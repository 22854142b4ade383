"""Parts merged into the ticks of one feed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from btcore.engine.series import Kind, Series
from btcore.errors import FeedError, SettingError, suggest
from btcore.feeds import clock
from btcore.feeds.feed import Feed
from btcore.feeds.notes import Notes
from btcore.feeds.reading.assembly import bars, remarks
from btcore.feeds.reading.assembly.gathering import Gathered
from btcore.feeds.reading.assembly.naming import settle_names
from btcore.feeds.reading.assembly.ordering import Survey
from btcore.feeds.reading.options import Options
from btcore.feeds.reading.parts import UNNAMED, Part
from btcore.feeds.timed import NEVER, Block, Timed, align, merge

_FEW_ROWS = 20


class Assembly:
    """Surveys the parts, checks that they fit together, and then yields their ticks on request.

    Attributes:
        kinds: The kind of each asset of the feed, in order.
    """

    def __init__(self, parts: list[Part], options: Options, notes: Notes, *, keep: bool) -> None:
        """With `keep`, the survey reads everything, and the one replay uses what it read."""
        self._options, self._notes = options, notes
        self._kept: dict[Part, Block] = {}
        self._surveys = {part: self._survey(part, keep) for part in _pooled(parts)}
        if not any(survey.rows for survey in self._surveys.values()):
            raise FeedError(f"{parts[0].table.label} has no rows that can be replayed.")
        self._surveys = {part: survey for part, survey in self._surveys.items() if survey.rows}
        self._name_assets()
        self._check_clocks()
        self.zone = clock.shared_zone([part.zone for part in self.parts], options.tz, notes)
        self.kinds: dict[str, Kind] = {}
        self._fields: dict[str, list[str]] = {}
        self._periods: dict[str, bars.Period] = {}
        owners = self._owners()
        for name, sharing in owners.items():
            self._settle_asset(name, sharing)
        self._check_lengths(owners)
        for part, survey in self._surveys.items():
            remarks.about_part(part, notes)
            survey.write(notes)

    @property
    def parts(self) -> list[Part]:
        return list(self._surveys)

    @property
    def rows(self) -> int:
        """The rows of the asset that has the most: no more than the feed's ticks, in sound data."""
        counts = Counter[str]()
        for part, survey in self._surveys.items():
            counts.update({self._name(part, own): count for own, count in survey.rows.items()})
        return max(counts[name] for name in self.kinds)

    def _survey(self, part: Part, keep: bool) -> Survey:
        doubted = part.table.label if part.options.name is None else None
        survey_of = partial(Survey, count_gaps=part.has_periods, doubted=doubted)
        if not keep:
            return survey_of(part.blocks(Notes(), times_only=True))
        gathered = Gathered(sum(each.table.rows for each in (part, *part.followers)))
        blocks = gathered.watch(part.blocks(self._notes), wide="symbol" not in part.columns.keys)
        survey = survey_of(blocks)
        self._kept[part] = survey.in_order(gathered.block())
        return survey

    def _name_assets(self) -> None:
        self._renamed: dict[str, str] = {}
        if (name := self._options.name) is None:
            settle_names(self._surveys, self._notes)
            return
        own = {own for survey in self._surveys.values() for own in survey.rows} - {UNNAMED}
        if len(own) > 1:
            raise SettingError(f"name={name!r} names one asset, and the data has {len(own)}.")
        self._renamed = dict.fromkeys([*own, UNNAMED], name)

    def _name(self, part: Part, own: str) -> str:
        return self._renamed.get(own) or own or part.name

    def _check_clocks(self) -> None:
        for one, other in pairwise(self.parts):
            if one.has_clock != other.has_clock:
                timed, untimed = (one, other) if one.has_clock else (other, one)
                raise FeedError(
                    f"{timed.table.label} has times and {untimed.table.label} has none, so they "
                    "cannot be aligned. Choose the files with a pattern or a list."
                )

    def _owners(self) -> dict[str, list[tuple[Part, str]]]:
        """For each asset, the parts that hold it with their own name for it, earliest first."""
        owners = defaultdict(list)
        for part, survey in self._surveys.items():
            for own in survey.rows:
                owners[self._name(part, own)].append((part, own))
        for sharing in owners.values():
            sharing.sort(key=lambda item: self._surveys[item[0]].spans[item[1]][0])
        for name in self._options.assets or ():
            if name not in owners:
                raise SettingError(
                    f"assets: the data has no {name!r}. {suggest(name, owners)[:300]}"
                )
        return {name: owners[name] for name in self._options.assets or owners}

    def _settle_asset(self, name: str, sharing: list[tuple[Part, str]]) -> None:
        for before, after in pairwise([each for each in sharing if each[0] in self._surveys]):
            self._check_neighbours(name, before, after)
        sharing[:] = [(part, own) for part, own in sharing if part in self._surveys]
        self.kinds[name] = sharing[0][0].kind
        self._fields[name] = [*dict.fromkeys(f for part, own in sharing for f in part.fields(own))]
        if any(part.has_periods for part, _ in sharing):
            surveyed = [(part, self._surveys[part], own) for part, own in sharing]
            if period := bars.find_period(name, surveyed, self._notes):
                self._periods[name] = period

    def _check_neighbours(self, name: str, *neighbours: tuple[Part, str]) -> None:
        (before, own), (after, other) = neighbours
        labels = f"{before.table.label} and {after.table.label}"
        if before.kind != after.kind:
            raise FeedError(
                f"{labels} hold {before.kind.name.lower()} and {after.kind.name.lower()} "
                f"of {name}. Choose one with a pattern or a list."
            )
        earlier, later = self._surveys[before], self._surveys[after]
        if after.times is None:
            if not after.first_number:
                after.first_number = before.first_number + earlier.rows[own]
            return
        (first, last), (start, _) = earlier.spans[own], later.spans[other]
        if (earlier.spans, earlier.rows, before.level) == (later.spans, later.rows, after.level):
            self._notes.count("Files skipped as copies of others", 1)
            del self._surveys[before]
        elif (
            start < last
            and not before.has_periods
            and (start == first or last - start > bars.MINUTE)
        ):
            raise FeedError(
                f"{labels} both hold {name} at {clock.show(start, self.zone)}. Choose one with a "
                "pattern or a list; or, if they are two assets, read each and join them."
            )

    def _check_lengths(self, owners: dict[str, list[tuple[Part, str]]]) -> None:
        if any(part.times for part in self.parts):
            return
        lengths = {
            name: sum(self._surveys[part].rows[own] for part, own in sharing)
            for name, sharing in owners.items()
        }
        short, long = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
        if lengths[short] != lengths[long]:
            raise FeedError(
                f"{short} has {lengths[short]:,} rows and {long} has {lengths[long]:,}, and there "
                "are no times to align them by. If the files are one asset, give its name=."
            )

    def chunks(self, notes: Notes) -> Iterator[Feed]:
        notes.extend(self._notes)
        parts = sorted(self.parts, key=self._first)
        sources = [(self._first(part), self._blocks(part, notes)) for part in parts]
        merged = merge(sources, at_once=bool(self._kept))
        has_clock = parts[0].has_clock
        end_stamped = any(
            name in self._periods or kind == Kind.BARS for name, kind in self.kinds.items()
        )
        priced: set[str] = set()
        started = False
        for block in bars.close_periods(merged, self._periods, self.zone, notes):
            if not any(map(len, block.values())):
                continue
            feed = align([self._complete(name, block.get(name)) for name in self.kinds])
            priced |= remarks.about_rows(feed, notes)
            yield replace(
                feed,
                time=feed.time if has_clock else None,
                zone=self.zone,
                continues=started,
                end_stamped=end_stamped and has_clock,
            )
            started = True
        if not priced:
            raise FeedError(f"{parts[0].table.label} has no price in any row.")
        notes.count("Assets without a price in any row", len(self.kinds) - len(priced))

    def _first(self, part: Part) -> int:
        return self._surveys[part].first if part.times else part.first_number

    def _blocks(self, part: Part, notes: Notes) -> Iterator[tuple[Block, int]]:
        """A part's blocks in order, under the feed's names, each with its horizon."""
        kept = self._kept.pop(part, None)
        blocks: Iterable[Block] = (
            [kept] if kept else self._surveys[part].ordered(part.blocks(notes))
        )
        reached = -NEVER
        for block in part.completed(blocks):
            if min(timed.time[0] for timed in block.values()) < reached:
                raise FeedError(f"{part.table.label} has changed. Make the stream again.")
            self._check_halts(part, block)
            named = {}
            for own, timed in block.items():
                if (name := self._name(part, own)) in self.kinds:
                    time = timed.time if part.times else timed.time + part.first_number
                    named[name] = Timed(time, replace(timed.series, name=name))
            reached = max(int(timed.time[-1]) for timed in block.values())
            yield named, NEVER if kept else reached + (0 if part.times else part.first_number)

    def _check_halts(self, part: Part, block: Block) -> None:
        """A halt was carried down the file, which is right only if time runs that way."""
        survey = self._surveys[part]
        backwards = survey.back and (survey.newest_first or not survey.in_runs)
        halts = (rows.series.halted is not None for rows in block.values())
        if part.layout.halt_event and backwards and any(halts):
            raise FeedError(
                f"{part.table.label} has a trading halt, and its rows are not oldest first, so "
                "it is not clear which of them were halted. Put them in their original order."
            )

    def _complete(self, name: str, timed: Timed | None) -> Timed:
        """An asset's rows with all its columns, also those that only some of its files have."""
        timed = timed or Timed(np.empty(0, dtype=np.int64), Series(name, self.kinds[name], {}))
        columns = timed.series.columns
        lacking = {f: np.full(len(timed), np.nan) for f in self._fields[name] if f not in columns}
        return timed.having(columns={**columns, **lacking}) if lacking else timed


def _pooled(parts: list[Part]) -> list[Part]:
    """Files with a bar or two of each of many assets, such as an exchange's days, as one part.

    Apart, every row of them would be a piece of its own.
    """
    pools: defaultdict[object, list[Part]] = defaultdict(list)
    for part in parts:
        symbol, sample = part.columns.keys.get("symbol"), part.table.sample
        thin = symbol is not None and len(sample) < _FEW_ROWS * (sample[symbol].n_unique() - 1)
        alike = (
            *part.header,
            *part.fields(UNNAMED),
            part.kind,
            part.layout.name,
            part.zone,
            part.daily,
        )
        joins = thin and part.has_periods and not _newest_first(part)
        pools[alike if joins else part].append(part)
    for pool in pools.values():
        if len(pool) > 1:
            pool.sort(
                key=lambda part: part.times.first_times.min(initial=NEVER) if part.times else 0
            )
            pool[0].followers = pool[1:]
    return [pool[0] for pool in pools.values()]


def _newest_first(part: Part) -> bool:
    """A pool of such files would be reversed whole, and the earlier of two bars would win."""
    steps = np.diff(part.times.first_times if part.times else [])
    return bool(np.sign(steps).sum() < 0)
