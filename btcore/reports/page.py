"""One HTML page that needs nothing but a browser."""

import json
from collections.abc import Iterable, Sequence
from functools import cache

import jinja2

from btcore.feeds import clock
from btcore.reports import numbers, risk, table, vega
from btcore.reports.contents import Entry
from btcore.reports.figures import MOST_STRATEGIES, POINTS, charted, figures_of
from btcore.reports.library import chart_library
from btcore.reports.preface import Preface
from btcore.reports.text import shorten
from btcore.results.history import EveryTick
from btcore.results.summary import describe_terms
from btcore.text import counted

MAX_BYTES = 3_000_000
_MOST_ROWS = 200
_MOST_NOTES = 60
_MOST_RERUN_LETTERS = 20_000


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("btcore.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shorten"] = shorten
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("page.html")


def render(
    entries: list[Entry],
    usual: list[vega.Figure],
    title: str | None,
    preface: Preface,
    held: risk.Held,
) -> bytes:
    """`usual` is `figures_of(entries)`, which is drawn again if the page would be too large."""
    drawn = charted(entries)
    colours = {entry.name: vega.colour(key) for key, entry in enumerate(drawn)}
    listed = charted(entries, _MOST_ROWS)
    rows = table.rows_of(listed)
    terms = _merged([(entry.name, _terms(entry)) for entry in entries])
    notes = _merged([(entry.name, entry.notes) for entry in entries])
    rerun = json.dumps({entry.name: entry.result.rerun for entry in listed}, indent=2)
    text = {
        "generator": numbers.FORMAT,
        "title": title or _title(entries),
        "preface": preface,
        "terms": _capped(terms),
        "notes": _capped([*_omissions(entries), *notes]),
        "rows": rows,
        "summary": table.summary(rows),
        "leading": [table.Sheet.of(each, _MOST_ROWS) for each in preface.tables],
        "risk": risk.tables(drawn, held),
        "colours": colours,
        "many": any(entry.episodes > 1 for entry in entries),
        "version": entries[0].result.rerun["btcore"],
        "rerun": rerun if len(rerun) <= _MOST_RERUN_LETTERS else None,
    }
    # The text is capped well below the limit, so thinning the charts is sure to reach it.
    points = POINTS
    while True:
        own = list(preface.figures(points))
        figures, text["prefaced"] = [*own, *usual], len(own)
        page = _template().render(text, figures=figures, library=chart_library()).encode()
        if len(page) <= MAX_BYTES or not points:
            return page
        points //= 2
        usual = figures_of(entries, points)


def _title(entries: Sequence[Entry]) -> str:
    names = [shorten(entry.name, 50) for entry in entries]
    return " against ".join(names) if len(names) <= 2 else f"{len(names):,} strategies compared"


def _terms(entry: Entry) -> list[str]:
    lines = describe_terms(entry.result)
    if simulation := getattr(entry.result.feed, "simulation", None):
        size = f"{counted(simulation.episodes, 'episode')} of {counted(simulation.steps, 'step')}"
        lines[0] = f"Simulated market {simulation.market.name}: {size}, seed {simulation.seed}."
    history = entry.result.history
    if isinstance(history, EveryTick) and history.time is not None:
        zone = entry.result.zone
        first, last = (
            clock.show(history.time[end], zone)[:19].removesuffix(" 00:00:00") for end in (0, -1)
        )
        lines[0] += f" From {first} to {last}, {zone}."
    return lines


def _merged(sentences: Sequence[tuple[str, Iterable[str]]]) -> list[str]:
    """Each sentence once, with the names that it holds for unless it holds for all."""
    holders: dict[str, dict[str, None]] = {}
    for name, own in sentences:
        for sentence in own:
            holders.setdefault(sentence, {})[name] = None
    return [
        sentence
        if len(names) == len(sentences)
        else f"{shorten(', '.join(names), 120)}: {sentence}"
        for sentence, names in holders.items()
    ]


def _capped(sentences: list[str]) -> list[str]:
    if (more := len(sentences) - _MOST_NOTES) > 0:
        return [*sentences[:_MOST_NOTES], f"{more:,} more are in the JSON file."]
    return sentences


def _omissions(entries: Sequence[Entry]) -> Iterable[str]:
    if len(entries) > MOST_STRATEGIES:
        yield f"The charts show the {MOST_STRATEGIES} best of {len(entries):,} strategies."
    if len(entries) > _MOST_ROWS:
        yield f"The table lists the {_MOST_ROWS} best. All are in the JSON file."
    if not all(entry.curves for entry in entries):
        yield "A run that kept only totals has no charts over time. For those, keep an interval."
