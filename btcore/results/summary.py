"""The short account of one or more results that is printed, or shown in a notebook."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from html import escape
from typing import TYPE_CHECKING, Any

from btcore.engine.series import Kind
from btcore.errors import SettingError
from btcore.settings import checked_terms
from btcore.text import aligned, counted, printable

if TYPE_CHECKING:
    from btcore.results.result import Result

_NAMES_SHOWN = 4
_COUNTED = {
    "orders_cut": "Orders cut to the bounds: {:,}.",
    "orders_expired": "Orders that expired unfilled: {:,}.",
    "orders_rejected": "Orders rejected for lack of funds, or as less than one lot: {:,}.",
    "orders_beyond_book": "Orders larger than the visible book, filled at its last price: {:,}.",
    "crossed_quotes": "Crossed quotes, at which orders pay the worse side: {:,}.",
    "ruined": "Episodes that stopped early because equity reached zero: {:,}.",
}
_FILLS = {
    Kind.TRADES: "Trades fill at the next later print. The spread is unknown, and not charged.",
    Kind.BARS: "Bars fill at the next open. The spread is unknown, and not charged.",
}


def _listed(items: Sequence[str], separator: str = ", ") -> str:
    more = len(items) - _NAMES_SHOWN
    return separator.join(items[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _by_asset(names: Sequence[str], values: Sequence[Any]) -> str:
    if len(set(values)) == 1:
        return str(values[0])
    return _listed([f"{name} {value}" for name, value in zip(names, values, strict=True)], "; ")


def notes_on_run(result: "Result", warnings: Mapping[str, int]) -> Iterator[str]:
    """What a reader must know before believing the numbers."""
    yield from (text for kind, text in _FILLS.items() if kind in result.kinds)
    yield from (
        text.format(result.summed[key]) for key, text in _COUNTED.items() if result.summed[key]
    )
    if not result.summed["fills"]:
        yield "No order filled."
    yield from (f"{text} (times: {count:,})" for text, count in sorted(warnings.items()))
    if trained := result.strategy.trained_for:
        with suppress(SettingError):  # Settings by asset's name say nothing of other assets.
            own = vars(checked_terms(result.names, **trained.settings))
            for setting in (name for name in trained.settings if name in own):
                pair = own[setting], getattr(result.terms, setting)
                if pair[0] != pair[1]:
                    was, now = (
                        _by_asset(result.names, each) if isinstance(each, tuple) else each
                        for each in pair
                    )
                    yield f"Trained for other {setting}: {was}, but replayed with {now}."


def describe_terms(result: "Result") -> list[str]:
    """The data and the terms of a run, in two lines."""
    terms, names, metrics = result.terms, result.names, result.metrics
    settings = {"Costs": _by_asset(names, terms.costs), "Bounds": _by_asset(names, terms.bounds)}
    usual = checked_terms(names, costs=terms.costs)
    for setting, value in vars(terms).items():
        if setting not in ("costs", "bounds", "seed", "keep") and value != getattr(usual, setting):
            values = value if isinstance(value, tuple) else [value] * len(names)
            texts = [f"{each:,.10g}" if isinstance(each, float) else str(each) for each in values]
            settings[setting.capitalize().replace("_", " ")] = _by_asset(names, texts)
    if terms.warmup:
        settings["Warmup"] = counted(terms.warmup, "tick")
    kinds = " and ".join(dict.fromkeys(kind.name.lower() for kind in result.kinds))
    episodes = f" in {metrics['episodes']:,} episodes" if metrics["episodes"] > 1 else ""
    ticks = counted(metrics["ticks"], "scored tick" if terms.warmup else "tick")
    return [
        f"Feed: {_listed(names)} ({kinds}), {ticks}{episodes}.",
        " ".join(f"{name}: {value}." for name, value in settings.items()),
    ]


def _amount(value: float) -> str:
    return f"{value:.4g}" if 0 < abs(value) < 0.01 else f"{value + 0.0:.4f}"


def costs_of(results: Iterable["Result"]) -> list[str]:
    """The totals that lead from gross PnL to net."""
    borrows = any(any(result.terms.borrow) for result in results)
    return ["spread", "fees", "borrow"] if borrows else ["spread", "fees"]


def table(results: Mapping[str, "Result"]) -> list[list[str]]:
    """A heading and a row for each result. Over several episodes the figures are means."""
    rows = []
    for name, result in results.items():
        metrics, episodes = result.metrics, result.metrics["episodes"]
        row = {
            "strategy": name,
            "mean PnL" if episodes > 1 else "PnL": _amount(metrics["mean_pnl"]),
        }
        if episodes > 1:
            row["std. error"] = _amount(metrics["standard_error"])
        if result.terms.cash is not None:
            row["return"] = f"{metrics['mean_return']:.2%}"
        for key in ("gross_pnl", *costs_of(results.values())):
            row[key.removesuffix("_pnl")] = _amount(metrics[key] / episodes)
        row["drawdown"] = _amount(result.totals["max_drawdown"].mean())
        row["fills"] = f"{metrics['fills'] / episodes:,.{int(episodes > 1)}f}"
        rows.append(row)
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def remarks(results: Mapping[str, "Result"]) -> list[str]:
    """The terms, then the notes that hold for all results, then each one's own."""
    first = next(iter(results.values()))
    shared = [note for note in first.notes if all(note in each.notes for each in results.values())]
    own = [
        f"{name}: {note}"
        for name, each in results.items()
        for note in each.notes
        if note not in shared
    ]
    return [*describe_terms(first), *shared, *own]


def as_text(results: Mapping[str, "Result"]) -> str:
    return "\n".join([*aligned(table(results)), "", *map(printable, remarks(results))])


def as_html(results: Mapping[str, "Result"]) -> str:
    def line(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    heading, *rows = table(results)
    body = "".join(line(row, "td") for row in rows)
    notes = "<br>".join(map(escape, remarks(results)))
    return f"<table><thead>{line(heading, 'th')}</thead><tbody>{body}</tbody></table><p>{notes}</p>"
