"""Files as people save them, and files that are damaged."""

import bz2
import gzip
import lzma
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from feed_checks import assert_same, column, noted, utc

import btcore as bt
from btcore.feeds.reading.sources import zstd

CLEAN = {
    "quotes": "time,bid,ask\n2024-01-30 10:00:00,1200.25,1200.5\n"
    "2024-01-30 10:00:01,-1201.75,1202\n2024-01-31 10:00:00,1203.5,1204.25\n",
    "bars": "date,open,high,low,close,volume\n2024-01-29,1200.25,1210.5,1190,1205.5,1500\n"
    "2024-01-30,1205.5,1220,1200,1210.75,1234567\n2024-01-31,1210,1215,1201.5,1202,900\n",
    "table": "date,A,B\n2024-01-29,1200.25,1.5\n2024-01-30,1201.5,-2.25\n2024-01-31,1202,3\n",
}
NUMBER = re.compile(r"(?<=,)-?[\d.]+(?=[,\n])")


def rows(change):
    return lambda text: "".join(f"{line}\n" for line in change(text.splitlines()))


def numbers(change):
    return lambda text: NUMBER.sub(lambda match: f'"{change(float(match[0]))}"', text)


def european(text, group=""):
    marks = str.maketrans({",": group, ".": ","})
    spelled = NUMBER.sub(lambda m: f"{float(m[0]):,.2f}".translate(marks).replace(",", "~"), text)
    return spelled.replace(",", ";").replace("~", ",")


def dates(form):
    return lambda text: re.sub(r"2024-01-(\d\d)", form, text)


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last line end": str.strip,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "cp1252": lambda text: ("Cours de clôture à Zürich, en €\n" + text).encode("cp1252"),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "padded": lambda text: text.replace(",", " , "),
    "quoted": rows(lambda lines: ['"' + line.replace(",", '", "') + '"' for line in lines]),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "trailing separator in the data": rows(lambda lines: [lines[0], *(f"{x}," for x in lines[1:])]),
    "capitals": str.upper,
    "reversed columns": rows(lambda lines: [",".join(line.split(",")[::-1]) for line in lines]),
    "index": rows(lambda lines: [f"{n - 1 if n else ''},{line}" for n, line in enumerate(lines)]),
    "text column": rows(lambda lines: [f"{lines[0]},remark", *(f'{x},"a, b"' for x in lines[1:])]),
    "title": lambda text: "Prices for 2024\n\nExported:,2024-02-01\n# Source: a desk\n" + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "units": rows(lambda lines: [lines[0], ",USD" * lines[0].count(","), *lines[1:]]),
    "empty rows": rows(lambda lines: ["", *lines[:2], "", ",,", "  ", *lines[2:], "", ",,"]),
    "footer": lambda text: text + "Total,1,2\n\nDownloaded on 2024-02-01\n",
    "glued": rows(lambda lines: [*lines[:2], lines[0], *lines[2:]]),
    "newest first": rows(lambda lines: [lines[0], *lines[:0:-1]]),
    "decimal commas": european,
    "thousands points": lambda text: european(text, "."),
    "thousands spaces": lambda text: european(text, "\xa0"),
    "thousands commas": numbers(lambda value: f"{value:,}"),
    "currency": numbers(lambda value: f"${value}" if value > 0 else f"(${-value})"),
    "typographic minus": numbers(lambda value: str(value).replace("-", "\u2212")),
    "exponents": numbers(lambda value: f"{value:.9E}"),
    "day first": dates(r"\1/01/2024"),
    "month first": dates(r"1/\1/2024"),
    "month name": dates(r"\1 Jan 2024"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zstd": lambda text: zstd.compress(text.encode()),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("kind", CLEAN)
def test_a_file_saved_another_way_reads_the_same(read, kind, way):
    clean = read(CLEAN[kind])
    assert_same(read(SAVED[way](CLEAN[kind]), assets=clean.names), clean)


def test_the_clean_files_hold_what_they_say(read):
    quotes, bars, table = map(read, CLEAN.values())
    assert (column(quotes, "bid"), utc(quotes)[2]) == (
        [1200.25, -1201.75, 1203.5],
        "2024-01-31 10:00",
    )
    assert (column(bars, "volume"), utc(bars)[0]) == ([1500, 1234567, 900], "2024-01-30")
    assert (table.names, column(table, "price", 1)) == (("A", "B"), [1.5, -2.25, 3])


@pytest.mark.parametrize("kind", CLEAN)
@pytest.mark.parametrize(
    ("suffix", "method"),
    [("parquet", "parquet"), ("feather", "ipc"), ("arrows", "ipc_stream"), ("XLSX", "excel")],
)
def test_binary_formats(read, tmp_path, kind, suffix, method):
    path = tmp_path / f"sample.{suffix}"
    getattr(pl.read_csv(CLEAN[kind].encode(), try_parse_dates=True), f"write_{method}")(path)
    assert_same(bt.feeds.read(path), read(CLEAN[kind]))
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as archive:
        archive.write(path, path.name)
    assert_same(bt.feeds.read(tmp_path / "packed.zip"), read(CLEAN[kind]))
    if suffix != "arrows":
        path.write_bytes(path.read_bytes()[:-40])
        with pytest.raises(bt.BtcoreError, match=f"sample.{suffix}"):
            bt.feeds.read(path)


def test_a_workbook_keeps_every_digit_and_offers_its_sheets(tmp_path):
    from xlsxwriter import Workbook

    with Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("Cover").write_column(0, 0, ["Prices", "as of 2024"])
        pl.DataFrame({"price": [1.226271629333496, 2]}).write_excel(book, "First", position="B3")
        pl.DataFrame({"price": [3, 4]}).write_excel(book, "Second")
    assert column(bt.feeds.read(path), "price") == [1.226271629333496, 2]
    assert noted(bt.feeds.read(path), "Of 3 sheets, only 'First'")
    assert column(bt.feeds.read(path, sheet="Second"), "price") == [3, 4]
    with pytest.raises(bt.BtcoreError, match="Did you mean 'Second'"):
        bt.feeds.read(path, sheet="Secnd")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty: row 1"),
        ("\n\n", "no rows"),
        ("price\n1\n2\nabc\n", "row 4"),
        (CLEAN["table"] + "soon,1,2\n", "row 5"),
        ("time,bid,ask\n", "ends at row 1"),
        ("time,bid,ask\n2024-01-30 10:00,1,2\n", "one row only, row 2"),
        (CLEAN["quotes"] + "2024-01-31 10:00:01,12", "row 5 has 2 fields"),
        (CLEAN["quotes"] + "2024-01-3", "row 5 has 1 fields"),
        (CLEAN["quotes"] + "2024-01-31 10:00:01,1203.5,12", "row 5.*cut short"),
        (CLEAN["quotes"] + '2024-01-31 10:00:01,1203.5,"12', "row 5"),
        (CLEAN["quotes"].replace("-1201.75,", ""), "row 3 has 2 fields"),
        (CLEAN["quotes"].replace("-1201.75", "1,201.75"), "row 3 has 4 fields"),
        (CLEAN["quotes"].replace(".", ","), "row 2 has 5 fields"),
        (CLEAN["quotes"].replace("1200.25", "about 1200"), "row 2, column 'bid': 'about 1200'"),
        (CLEAN["quotes"].replace("1203.5", "inf"), "row 4, column 'bid': 'inf'"),
        (CLEAN["quotes"].replace("1203.5", '"12,03.5"'), "row 4, column 'bid'"),
        (CLEAN["quotes"].replace("ask", "bid"), "two columns called 'bid'"),
        (CLEAN["quotes"].replace("ask", "x"), "no price was found"),
        (CLEAN["table"].replace("B", "A"), "two columns called 'A'"),
        ('price\n"1,234"\n"1,250"\n', "row 2.*decimal="),
        ("2024-01-02,1,2\n2024-01-03,1,2\n", "no header.*columns="),
        (np.random.default_rng(0).bytes(5_000), "row 1: this is binary"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(50), "row 1: this is binary"),
        (gzip.compress(CLEAN["quotes"].encode())[:-12], "cut short"),
        (zstd.compress(CLEAN["quotes"].encode())[:-12], "cut short"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_a_damaged_file_is_named_with_its_row(read, content, message):
    with pytest.raises(bt.BtcoreError, match=f"sample.csv.*{message}"):
        read(content)


def test_a_fault_far_down_has_its_own_row_number(read, small_blocks):
    lines = ["A title", "price", *["1.5"] * 9_000, "", "1.5x", "2"]
    with pytest.raises(bt.BtcoreError, match="row 9004, column 'price'"):
        read("\n".join(lines))


@pytest.mark.parametrize("missing", ["", "NaN", "n/a", "null", "#DIV/0!", "-"])
def test_missing_values_are_kept_and_counted(read, missing):
    feed = read(CLEAN["quotes"].replace("1200.25", missing))
    assert column(feed, "bid") == [None, -1201.75, 1203.5]
    assert noted(feed, "without a bid or an ask: 1")


def test_what_was_skipped_is_counted_in_the_summary_of_a_run(read):
    text = SAVED["footer"](SAVED["title"](CLEAN["quotes"] + ",5,6\n"))
    summary = str(bt.backtest(bt.strategies.ZScore(), read(text), compiled=False))
    for tally in ("above the data that were skipped: 3", "skipped: 2", "were dropped: 1"):
        assert tally in summary


def test_an_ambiguous_comma_is_settled_by_the_option(read):
    with pytest.raises(bt.BtcoreError, match="decimal=','"):
        read("price\n1,5\n2,25\n")
    assert column(read("price\n1,5\n2,25\n", decimal=","), "price") == [1.5, 2.25]
    assert column(read('price\n"1,234"\n"1,250"\n', decimal=","), "price") == [1.234, 1.25]
    assert column(read('price\n"1,234"\n"1,250"\n', decimal="."), "price") == [1234, 1250]


def test_archives_that_inflate_absurdly_are_refused(write, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", b"1\n" * 2**26)
    packed = write(zstd.compress((b"1" + b" " * 999 + b"\n") * 2**12) * 2**12, "b.csv.zst")
    for path in (tmp_path / "a.zip", packed):
        with pytest.raises(bt.BtcoreError, match="inflates to more than"):
            bt.feeds.read(path)


def test_data_too_large_for_memory_is_refused_at_once(read, monkeypatch):
    monkeypatch.setattr("btcore.feeds.reading.api.MAX_BYTES_IN_MEMORY", 10_000)
    with pytest.raises(bt.BtcoreError, match=r"bt\.feeds\.stream"):
        read("price\n" + "1\n" * 10_000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timezone": "UTC"}, "not an option"),
        ({"tz": "America/NewYork"}, "Did you mean 'America/New_York'"),
        ({"date_order": "dayfirst"}, "Did you mean 'day-first'"),
        ({"columns": {"bid": "bdi"}}, "no column 'bdi'"),
        ({"layout": "Tradis"}, "Did you mean 'Tardis'"),
        ({"assets": ["B"]}, "has no 'B'"),
        ({"kind": "bars"}, "no 'open' column"),
        ({"encoding": "klingon"}, "not known"),
        ({"trades_only": True}, "does not mark trades"),
        ({"depth": 0}, "at least 1"),
    ],
)
def test_wrong_options_are_named(read, options, message):
    with pytest.raises(bt.BtcoreError, match=message):
        read(CLEAN["quotes"], **options)


@pytest.mark.parametrize("corner", [(200_000, 12), (1_048_575, 16_383)])
def test_a_small_workbook_with_a_huge_range_is_refused(tmp_path, corner):
    from xlsxwriter import Workbook

    with Workbook(path := tmp_path / "book.xlsx") as book:
        (sheet := book.add_worksheet()).write_column(0, 0, ["price", 1, 2])
        sheet.write(*corner, "x")
    with pytest.raises(bt.BtcoreError, match=r"book\.xlsx.*as CSV"):
        bt.feeds.read(path)


def test_a_workbooks_numbers_stay_what_they_are_beside_decimal_commas(tmp_path):
    from xlsxwriter import Workbook

    with Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["price", "2,5", 2.125])
    assert column(bt.feeds.read(path, decimal=","), "price") == [2.5, 2.125]
