"""Numbers as people and spreadsheets write them."""

import numpy as np
import polars as pl

from btcore.arrays import Flags, Floats
from btcore.feeds.notes import Notes
from btcore.feeds.reading.tables import Cells

MISSING = (
    *("", "-", "--", ".", "\u2013", "\u2014", "nan", "nat", "na", "n/a", "<na>", "null", "none"),
    *("#n/a", "#n/a n/a", "#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!", "\\n"),
)
_SUFFIXES = {"k": "e3", "m": "e6", "b": "e9", "%": "e-2"}
_FLAGS = {"true": "1", "false": "0"}


def _spelling(decimal: str) -> str:
    """The pattern of a number with this decimal mark, its thousands grouped or not."""
    group = "[, ']" if decimal == "." else "[. ']"
    whole = rf"\d*|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}"
    return rf"^[-+]?({whole})([{decimal}]\d*)?(e[-+]?\d+)?$"


def _bare(text: pl.Series) -> pl.Series:
    """Without currency signs, suffixes, brackets or typography; null where a value is missing."""
    simple = text.str.strip_chars(" $")
    if simple.str.contains(r"^-?[0-9.,]*[0-9]$").all():
        return simple
    cell = pl.first().str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    bare = (
        cell.str.replace_many(["\u2212", "\u2019"], ["-", "'"])
        .str.replace_all(r"\s*\p{Sc}\s*", "")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
        .replace(_FLAGS)
    )
    for suffix, exponent in _SUFFIXES.items():
        bare = bare.str.replace(rf"(\d) ?{suffix}$", "${1}" + exponent)
    return text.to_frame().select(pl.when(~cell.is_in(MISSING)).then(bare)).to_series()


def _value(bare: pl.Series, decimal: str) -> pl.Series:
    digits = bare.str.replace_all("[, ']" if decimal == "." else "[. ']", "").str.replace(",", ".")
    return digits.cast(pl.Float64, strict=False).set(~bare.str.contains(_spelling(decimal)), None)


def is_numeric(column: pl.Series) -> bool:
    """Whether most of a column's values are numbers. A column without values counts as numeric."""
    if column.dtype != pl.String:
        return column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)
    if is_plain(column):
        return True
    return 2 * leniently(column).count() >= _bare(column).count()


def leniently(text: pl.Series) -> pl.Series:
    """Each cell with whichever decimal mark fits it. Not for prices, which share one."""
    if text.dtype.is_numeric() or (text.dtype == pl.String and is_plain(text)):
        return text.cast(pl.Float64).fill_nan(None)
    bare = _bare(text.cast(pl.String))
    return _value(bare, ".").fill_null(_value(bare, ","))


def is_plain(column: pl.Series, dtype: type[pl.DataType] = pl.Float64) -> bool:
    """Whether polars can parse a column of text unaided."""
    return column.cast(dtype, strict=False).null_count() == column.null_count()


class NumberReader:
    """Reads the numeric columns of one table, which all share one decimal mark."""

    def __init__(self, sample: Cells, columns: list[int], decimal: str | None) -> None:
        self.decimal = decimal
        self._assumed = False
        texts = [sample[at] for at in columns if sample[at].dtype == pl.String]
        if decimal is None and texts:
            cells = pl.concat(texts, rechunk=True)
            if cells.str.contains(",", literal=True).any():
                self._decide(_bare(cells))
            elif cells.str.contains(".", literal=True).any():
                if (european := sample.table.separator == ";") or not is_plain(cells):
                    self._decide(cells)
                self._assumed = self.decimal is None and european
                self.decimal = self.decimal or "."

    def _decide(self, bare: pl.Series) -> None:
        """Take the mark that more cells need. 1,234 and 1.234 alone settle nothing."""
        point, comma = (bare.str.contains(_spelling(mark)) for mark in ".,")
        if votes := int((point & ~comma).sum()) - int((comma & ~point).sum()):
            self.decimal = "." if votes > 0 else ","

    def dtype(self, sample: pl.Series) -> type[pl.DataType]:
        """The type in which to ask for a column of text."""
        if sample.dtype != pl.String or self.decimal == "," or not is_plain(sample):
            return pl.String
        return pl.Float64

    def read(self, cells: Cells, column: int, notes: Notes, *, strict: bool) -> Floats:
        """A column with NaN where a value is missing, or, unless `strict`, is not a number."""
        if self._assumed:
            notes.say(
                "Numbers such as 1.234 were read with a decimal point; decimal=',' changes it."
            )
        raw = cells[column]
        unreadable: Flags | None = None
        if raw.dtype.is_numeric() or raw.dtype in (pl.Boolean, pl.Null):
            values = raw.cast(pl.Float64).to_numpy()
        else:
            values, unreadable = self._from_text(cells, column)
        if not raw.dtype.is_integer() and (infinite := np.isinf(values)).any():
            unreadable = infinite if unreadable is None else unreadable | infinite
        if unreadable is None or not unreadable.any():
            return values
        if strict:
            cells.refuse(
                unreadable,
                column,
                f"is not a finite number with the decimal mark {self.decimal or '.'!r}. "
                "Mend the cell, empty it if the value is missing, or give decimal=.",
            )
        what = f"Cells of column {cells.table.title(column)} that are not numbers, taken as missing"
        notes.count(what, int(unreadable.sum()))
        return np.where(unreadable, np.nan, values)

    def _from_text(self, cells: Cells, column: int) -> tuple[Floats, Flags | None]:
        text = cells[column].cast(pl.String, strict=False)
        quick = text.str.replace_many([".", ","], ["?", "."]) if self.decimal == "," else text
        parsed = quick.cast(pl.Float64, strict=False)
        if parsed.null_count() == text.null_count():
            return parsed.to_numpy(), None
        rest = (parsed.is_null() & text.is_not_null()).arg_true().to_numpy()
        values, unreadable = parsed.to_numpy(writable=True), np.zeros(len(text), dtype=bool)
        bare = _bare(text.gather(rest))
        if self.decimal is None:
            self._decide(bare)
        if self.decimal is None:
            commas = bare.str.contains(",", literal=True) & bare.str.contains(_spelling(","))
            unreadable[rest] = commas.fill_null(False).to_numpy()
            if unreadable.any():
                advice = (
                    "has a decimal comma or a thousands comma. Give decimal=',' or decimal='.'."
                )
                cells.refuse(unreadable, column, advice)
        slow = _value(bare, self.decimal or ".")
        values[rest] = slow.to_numpy()
        unreadable[rest] = (slow.is_null() & bare.is_not_null()).to_numpy()
        return values, unreadable
