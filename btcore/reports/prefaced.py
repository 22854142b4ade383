"""Outcomes that say something of their own before a backtest's usual summary and page."""

from collections.abc import Iterable
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from btcore.reports.preface import Preface, Table
from btcore.reports.text import amount
from btcore.results.result import Reportable
from btcore.text import aligned, printable

if TYPE_CHECKING:
    from btcore.luck import Intervals


_STYLE = "font-family: monospace; white-space: pre-wrap; word-break: normal"


class Prefaced(Reportable):
    def _title(self) -> str:
        raise NotImplementedError

    def _preface(self) -> Preface:
        raise NotImplementedError

    def _introduction(self) -> str:
        """What is printed before the summary."""
        raise NotImplementedError

    def report(self, path: str | PathLike[str], **options: Any) -> Path:
        return super().report(path, preface=self._preface(), **{"title": self._title()} | options)

    def save_figures(self, folder: str | PathLike[str], format: str = "png", **options: Any) -> Any:
        return super().save_figures(folder, format, preface=self._preface(), **options)

    def plot(self, *names: str, **options: Any) -> Any:
        return super().plot(*names, preface=self._preface(), **options)

    def __repr__(self) -> str:
        return f"{self._introduction()}\n\n{super().__repr__()}"

    def _repr_html_(self) -> str:
        return f"<pre style='{_STYLE}'>{escape(self._introduction())}</pre>{super()._repr_html_()}"


def as_text(verdict: Iterable[str], tables: Iterable[Table], notes: Iterable[str]) -> str:
    blocks = [list(verdict)]
    for title, caption, rows in tables:
        blocks.append([f"{title}. {caption}", *aligned(rows)])
    blocks.append(list(notes))
    text = "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)
    return text.replace("\N{MINUS SIGN}", "-")  # As in the summary, and as Python reads it.


def interval_table(found: "Intervals", caution: str = "") -> Table:
    rows = [["Figure", "Value", "Low", "High"]]
    for name, (*values, _) in (("Total PnL", found.pnl), ("Sharpe", found.sharpe)):
        rows.append([name, *map(amount, values)])
    caption = f"{found.level:.0%} intervals from a bootstrap of {found.blocks:,} blocks.{caution}"
    return Table("Intervals", caption if found.blocks else "There are too few periods.", rows)
