import io
import json
import os
import re
import shutil
import subprocess
from datetime import datetime, timedelta
from html.parser import HTMLParser
from xml.etree import ElementTree

import altair
import numpy as np
import polars as pl
import pytest
from PIL import Image

import btcore as bt
from btcore.strategies import ZScore

THETA = bt.feeds.RegimeOU.preset("theta")
STUDY = {"costs": bt.Costs(per_unit=0.05), "bounds": (-10, 10)}
ODD_NAMES = ['</script><img src="x">', "{{ 7 * 7 }} \\ '", "__proto__", "a\0\udc80\n" + "b" * 9_999]


class Hold(bt.Strategy):
    size: float = 1.0

    def on_tick(self, ctx):
        for asset in range(ctx.assets):
            ctx.target(self.size, asset)
        if ctx.tick % 2 == 1:
            ctx.record("<i>equity</i>", ctx.equity)


class Page(HTMLParser):
    """A page's elements, visible text, table cells and charts."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.charts = [], "", {}
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.inside = tag
        if tag == "section":
            self.section = dict(attributes).get("id")

    def handle_data(self, text):
        if self.tags and self.tags[-1] == ("script", {"type": "application/json"}) and text.strip():
            self.charts[self.section] = json.loads(text)
        elif self.tags and self.inside not in ("script", "style"):
            self.text = " ".join([self.text, *text.split()])

    def rows(self, chart, panel=0, layer=-1):
        values = self.charts[chart]["vconcat"][panel]["layer"][layer]["data"]["values"]
        return pl.read_csv(io.StringIO(values), infer_schema_length=None)


@pytest.fixture
def page(tmp_path):
    return lambda outcome, **options: Page(outcome.report(tmp_path / "run.html", **options))


@pytest.fixture(scope="module")
def odd():
    strategies = {name: Hold(size=size) for size, name in enumerate(ODD_NAMES)}
    return bt.compare(strategies, THETA.simulate(episodes=30, steps=300), **STUDY)


def held(prices, **terms):
    return bt.backtest(Hold(), bt.feeds.from_prices(np.array(prices, float)), **terms)


def sessions(*starts, minutes=60, zone="America/New_York"):
    times = [start + timedelta(minutes=minute) for start in starts for minute in range(minutes)]
    frame = pl.DataFrame({"time": times, "price": np.arange(len(times)) + 100.0})
    return bt.feeds.from_frame(frame, tz=zone)


def test_two_million_ticks_make_a_small_page_that_shows_one_dip(tmp_path, page):
    prices = np.full(2_000_000, 100.0)
    prices[1_234_567] = 50
    shown = page(bt.backtest(ZScore(), bt.feeds.from_prices(prices)))
    assert (tmp_path / "run.html").stat().st_size < 1_500_000
    assert shown.rows("price-and-position").filter(v=50)["x"].to_list() == [1_234_567]
    assert shown.rows("cumulative-reward")["v"].max() == pytest.approx(495)  # Bought at z = -9.9.
    curve = pl.read_parquet(tmp_path / "run.curves.parquet")
    assert len(curve) <= 100_000
    assert curve["cumulative_pnl"].max() == pytest.approx(495)


def test_the_largest_input_stays_under_three_megabytes(tmp_path, page):
    rng = np.random.default_rng(0)
    columns = {"<" * 500 + str(asset): 1e12 + rng.normal(size=6_000) for asset in range(4)}
    times = pl.Series("time", 10**18 + rng.integers(1, 10**9, 6_000).cumsum(), pl.Datetime("ns"))
    result = bt.backtest(
        Hold(size=1 / 3), bt.feeds.from_frame(pl.DataFrame(columns).with_columns(times))
    )
    result.notes += ["<" * 700 + str(note) for note in range(70)]  # Past what a page shows.
    results = {"&" * 1_000 + str(number): result for number in range(210)}
    path = bt.reports.write_report(results, tmp_path / "run.html")
    assert path.stat().st_size <= 3_000_000
    assert "30 best of 210" in Page(path).text
    assert len(json.loads(path.with_suffix(".json").read_text())["results"]) == 210


def test_the_mean_band_and_drawdown_over_episodes(page):
    prices = 100 + np.random.default_rng(0).normal(size=(40, 25)).cumsum(axis=1)
    pnl = prices - prices[:, :1]
    shown = page(held(prices))
    assert shown.rows("cumulative-reward")["v"].to_numpy() == pytest.approx(pnl.mean(0), abs=1e-5)
    band = shown.rows("cumulative-reward", layer=0).select("v", "high").to_numpy().T
    assert band == pytest.approx(np.percentile(pnl, [5, 95], axis=0), abs=1e-5)
    drawdown = (pnl - np.maximum.accumulate(pnl, axis=1)).mean(axis=0)
    assert shown.rows("drawdown")["v"].to_numpy() == pytest.approx(drawdown, abs=1e-5)
    bins = shown.rows("episode-totals")
    counts, _ = np.histogram(pnl[:, -1], round(np.ptp(pnl[:, -1]) / (bins["x2"] - bins["x"])[0]))
    assert bins["n"].to_list() == counts[counts > 0].tolist()
    assert f"{pnl[:, -1].std(ddof=1) / 40**0.5:.3f}" in shown.text


@pytest.mark.parametrize("keep", ["all", 2])
def test_a_ruined_episode_keeps_its_loss_in_the_mean(page, keep):
    result = held(
        [[100, 80, 100, 100, 100, 100], [100, 101, 102, 103, 104, 106]],
        cash=10,
        leverage=20,
        keep=keep,
    )
    assert page(result).rows("cumulative-reward")["v"][-1] == result.metrics["mean_pnl"] == -7


def test_gross_leads_to_net_through_spread_and_fees(page):
    feed = bt.feeds.from_frame(pl.DataFrame({"bid": [99.0, 109.0], "ask": [101.0, 111.0]}))
    shown = page(bt.backtest(Hold(size=2), feed, costs=bt.Costs(per_unit=0.25)))
    bars = shown.rows("gross-to-net", layer=1)
    assert (bars["v"][0], bars["v"][1:-1].sum(), bars["v"][-1]) == (20, -2.5, 17.5)
    assert bars["x2"][-2] == 17.5
    assert "17.50 20.00 2.00 0.500" in shown.text


def test_one_episode_has_histograms_of_scored_ticks(page):
    shown = page(held([100, 100, 100, 101, 99, 104], warmup=2))
    for chart, ends in [("cumulative-reward-histogram", (-1, 4)), ("step-rewards", (-2, 5))]:
        rows = shown.rows(chart)
        assert (rows["n"].sum(), rows["x"].min(), rows["x2"].max()) == (4, *ends)
    assert shown.rows("recorded").select("x", "v").rows() == [(1, 0), (3, 1), (5, 4)]


def test_cents_on_a_million_survive(page):
    prices = [1e6, 1e6 + 0.01, 1e6 - 0.02]
    assert page(held(prices)).rows("price-and-position")["v"].to_list() == prices


def test_nights_are_cut_out_and_times_are_local_across_daylight_saving(page):
    feed = sessions(datetime(2024, 3, 8, 9, 30), datetime(2024, 3, 11, 9, 30))
    shown = page(bt.backtest(Hold(), feed))
    rows = shown.rows("cumulative-reward")
    assert np.diff(rows["x"]) == pytest.approx(10_000 / 119, rel=1e-3)
    assert rows["x"][59] < shown.rows("cumulative-reward", layer=0)["x"].item() < rows["x"][60]
    assert rows["t"].cast(pl.Datetime("ms"))[60] == datetime(2024, 3, 11, 9, 30)
    axis = shown.charts["drawdown"]["vconcat"][0]["layer"][-1]["encoding"]["x"]["axis"]
    labels = re.findall(r"'(Mar \d+)', '([\d:]+)'", axis["labelExpr"])
    assert axis["values"][labels.index(("Mar 11", "10:00"))] == pytest.approx(rows["x"][90], 1e-6)
    assert "long gaps are cut out" in shown.text


def test_many_assets_show_the_most_traded_and_the_largest(page):
    prices = {f"A{asset}": [10.0, 10.0 + asset] for asset in range(100)} | {"A0": [np.nan] * 2}
    shown = page(bt.backtest(Hold(), bt.feeds.from_frame(pl.DataFrame(prices))))
    assert "Price and position: A1" in shown.text
    assert "Price and position: A0" not in shown.text
    assert shown.rows("pnl-by-asset", layer=0)["x"].to_list() == list(range(99, 79, -1))


SHAPES = {
    "one tick": lambda: held([100]),
    "one tick on a clock": lambda: bt.backtest(Hold(), sessions(datetime(2024, 1, 2), minutes=1)),
    "no trades": lambda: bt.backtest(Hold(size=0), bt.feeds.from_prices([1.0, 2.0, 3.0]), cash=5),
    "missing prices": lambda: held([np.nan, np.nan, 100, np.nan, 102]),
    "totals": lambda: held([[1, 2], [3, 5]], keep="totals"),
    "one interval": lambda: bt.backtest(Hold(), sessions(datetime(2024, 1, 2, 9)), keep="1d"),
    "days": lambda: bt.backtest(
        Hold(), sessions(*(datetime(2024, 1, day, 9) for day in range(1, 30))).by_day(), keep="7m"
    ),
    "years": lambda: bt.backtest(
        Hold(), sessions(*(datetime(year, 5, 5, 9) for year in range(1960, 2030)), minutes=1)
    ),
    "many episodes": lambda: held(np.random.default_rng(0).normal(size=(100_000, 3))),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_run_has_a_page_and_strict_numbers(tmp_path, page, shape):
    result = SHAPES[shape]()
    shown = page(result)
    assert ("cumulative-reward" in shown.charts) == (shape != "totals")
    assert not re.search(r"\b(nan|inf|None)\b", shown.text.partition("run this again")[0])
    (stored,) = json.loads((tmp_path / "run.json").read_text(), parse_constant=pytest.fail)[
        "results"
    ]
    assert stored["metrics"]["total_pnl"] == result.metrics["total_pnl"]
    assert pl.read_parquet(tmp_path / "run.parquet").drop("strategy").equals(result.episodes)


def test_a_streamed_run_draws_what_one_in_memory_does(tmp_path, page):
    days = sessions(datetime(2024, 1, 2, 9), datetime(2024, 1, 3, 9))
    days.to_frame().select("time", price="mid").write_parquet(file := tmp_path / "days.parquet")
    streamed, whole = (
        page(bt.backtest(Hold(), opened(file), keep="5m")).charts
        for opened in (bt.feeds.stream, bt.feeds.read)
    )
    assert streamed == whole
    assert "price-and-position" in whole


def test_a_simulated_run_shows_its_share_and_can_be_run_again(tmp_path, page):
    result = bt.backtest(ZScore(window=20), THETA.simulate(episodes=50, seed=3), **STUDY)
    share, shown = bt.optimum.shares(result.results)["ZScore"], page(result)
    assert f"{share.value:.1%}".replace("-", "\N{MINUS SIGN}") in shown.text
    assert "Full-information bound" in shown.text
    document = json.loads((tmp_path / "run.json").read_text())
    assert document["version"] == 1
    assert document["results"][0]["share_of_optimum"] == share._asdict()

    rerun = document["results"][0]["rerun"]
    size = rerun["feed"]["simulate"]
    again = bt.backtest(
        ZScore(**rerun["strategy"]["parameters"]),
        bt.feeds.RegimeOU.from_dict(size.pop("market")).simulate(**size),
        costs=bt.Costs(**rerun["costs"][0]),
        bounds=rerun["bounds"],
    )
    assert again.metrics["total_pnl"] == result.metrics["total_pnl"]
    assert "share-of-optimum" not in page(result, optimum=False).charts


def test_results_under_different_terms_say_so(tmp_path):
    results = {"free": held([1, 2]), "dear": held([[1, 2, 3]] * 2, costs=bt.Costs(bps=7))}
    text = Page(bt.reports.write_report(results, tmp_path)).text
    assert "free: Costs: none" in text
    assert "dear: Costs: 7 bps" in text


def test_names_stay_text_and_nothing_is_fetched(tmp_path, page, odd):
    shown = page(odd, title="<b>Title</b>")
    assert all(name in shown.text for name in [*ODD_NAMES[:3], "<b>Title</b>"])
    assert not {"img", "b"} & {tag for tag, _ in shown.tags}
    links = [each[key] for _, each in shown.tags for key in ("src", "href") if key in each]
    assert links == ["data:,"]
    stored = json.loads((tmp_path / "run.json").read_text())["results"]
    assert [each["name"] for each in stored] == ODD_NAMES


def test_charts_follow_the_vega_lite_schema(page, odd):
    for spec in page(odd).charts.values():
        altair.VConcatChart.validate(spec)


def test_a_browser_draws_every_chart(tmp_path, page, odd):
    browser = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    charts = len(page(odd).charts)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--virtual-time-budget=20000",
        "--dump-dom",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", tmp_path / "run.html"]
    drawn = tmp_path / "drawn.html"
    drawn.write_bytes(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout)
    assert [tag for tag, _ in Page(drawn).tags].count("canvas") == charts > 5


def test_an_earlier_report_is_kept_unless_it_is_the_same(tmp_path):
    path = tmp_path / "run.html"
    for last in (2, 2, 3, 4):
        held([1, last]).report(path)
    held([1, 5]).report(path, overwrite=True)
    pnl = {
        stem: pl.read_parquet(tmp_path / f"{stem}.parquet")["pnl"].item()
        for stem in ("run", "run.1", "run.2")
    }
    assert pnl == {"run": 4, "run.1": 1, "run.2": 2}
    assert len(list(tmp_path.iterdir())) == 12
    assert (tmp_path / "run.1.curves.parquet").exists()


def test_a_sweeps_table_stays_with_its_own_report(tmp_path):
    feed = bt.feeds.from_prices([1.0, 2.0])
    bt.sweep(Hold, feed, {"size": [1.0, 2.0]}).report(tmp_path / "run.html")
    held([1, 2]).report(tmp_path / "run.html")
    assert [file.name for file in tmp_path.glob("*candidates*")] == ["run.1.candidates.parquet"]


@pytest.mark.parametrize("name", ["run.html", "run.json", "run.parquet"])
def test_a_users_own_file_is_never_touched(tmp_path, name):
    pl.DataFrame({"price": [1.0]}).write_parquet(own := tmp_path / name)
    before = own.read_bytes()
    with pytest.raises(bt.BtcoreError, match=f"{name}, which is not part of a report"):
        held([1, 2]).report(tmp_path / "run.html")
    assert (list(tmp_path.iterdir()), own.read_bytes()) == ([own], before)


def test_a_failed_write_leaves_the_earlier_report_whole(tmp_path):
    held([1, 2]).report(tmp_path / "run.html")
    (tmp_path / "run.curves.parquet").unlink()
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    (tmp_path / "run.curves.parquet").mkdir()
    with pytest.raises(bt.BtcoreError, match="is a folder"):
        held([1, 3]).report(tmp_path / "run.html", overwrite=True)
    assert {file: file.read_bytes() for file in tmp_path.iterdir() if file.is_file()} == before


def test_paths_as_users_give_them(tmp_path):
    result = held([1, 2])
    assert result.report(tmp_path / "gain0.5").name == "gain0.5.html"
    assert result.report(f"{tmp_path}/new/") == tmp_path / "new" / "report.html"
    with pytest.raises(bt.BtcoreError, match="save_figures"):
        result.report(tmp_path / "run.pdf")
    with pytest.raises(bt.BtcoreError, match="Cannot write"):
        result.report(tmp_path / "gain0.5.html" / "run.html")


def test_svg_figures_hold_names_as_text(tmp_path, page, odd):
    files = odd.save_figures(tmp_path / "figures", "svg")
    assert [file.stem for file in files] == list(page(odd).charts)
    for file in files:
        assert "__proto__" in list(ElementTree.parse(file).getroot().itertext())


def test_png_and_pdf_figures(tmp_path):
    result = held([1, 2], keep="totals")
    (png,), (pdf,) = (result.save_figures(tmp_path, format) for format in ("png", ".PDF"))
    assert (27, 63, 112) in [colour for _, colour in Image.open(png).getcolors(2**24)]  # Net's bar.
    assert pdf.read_bytes().startswith(b"%PDF")
    with pytest.raises(bt.BtcoreError, match="png, svg, pdf"):
        result.save_figures(tmp_path, "bmp")


def test_a_plot_is_one_picture_of_the_figures_named():
    result = held([1, 2], keep="totals")
    picture = result.plot()
    assert (27, 63, 112) in [colour for _, colour in picture.getcolors(2**24)]
    assert picture._repr_png_().startswith(b"\x89PNG")
    assert result.plot("gross-to-net", "gross-to-net").height == 2 * picture.height
    with pytest.raises(bt.BtcoreError, match="no figure 'drawdown'"):
        result.plot("drawdown")


def test_a_long_curve_is_thinned_to_exact_values_with_its_extremes(tmp_path):
    prices = np.random.default_rng(1).normal(size=250_000).cumsum()
    pnl = prices - prices[0]
    drawdown = np.maximum.accumulate(pnl) - pnl
    held(prices).report(tmp_path / "run.html", benchmark=False)
    curve = pl.read_parquet(tmp_path / "run.curves.parquet")
    assert len(curve) <= 100_000
    assert {0, pnl.argmax(), pnl.argmin(), drawdown.argmax(), len(pnl) - 1} <= set(curve["tick"])
    assert np.allclose(curve["cumulative_pnl"], pnl[curve["tick"]])
    assert np.allclose(curve["drawdown"], drawdown[curve["tick"]])
