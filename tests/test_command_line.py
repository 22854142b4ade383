import json
import shlex
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from btcore.cli.main import main
from btcore.workspace.creation import workspace_files

ROOT = Path(__file__).parents[1]
SMALL = "--episodes 3 --steps 300"
TWO_CLASSES = """
import btcore as bt
from sizes import SIZE

class Long(bt.Strategy):
    scale: float = 1.0
    def on_tick(self, ctx):
        ctx.target(SIZE * self.scale)

class Broken(bt.Strategy):
    def on_tick(self, ctx):
        ctx.target(ctx.mdi())
"""


@pytest.fixture
def btcore(tmp_path, monkeypatch, capsys):
    """Runs a command in a new folder. Returns what it printed, or its error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run(line, fails=False):
        with pytest.raises(SystemExit) as ended:
            main(shlex.split(line))
        assert bool(ended.value.code) == fails, ended.value.code
        printed = capsys.readouterr().out
        return ended.value.code if fails else json.loads(printed) if "--json" in line else printed

    return run


def metrics(printed, key="total_pnl"):
    return {name: result["metrics"][key] for name, result in printed["results"].items()}


def test_the_demo_beats_120_beside_a_users_own_strategies_file_and_without_torch(tmp_path):
    (tmp_path / "strategies.py").write_text("raise SystemExit('the wrong module')")
    program = (
        "import atexit, os, sys; from btcore.cli.main import main;"
        "atexit.register(lambda: 'torch' in sys.modules and os._exit(9)); main(['demo', '--json'])"
    )
    printed = json.loads(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path))
    means = metrics(printed, "mean_pnl")
    assert list(means) == ["zscore", "hid-ddpg", "prob-ddpg", "reg-ddpg"]
    assert all(120 < means[name] < 150.6 * 1.03 for name in list(means)[1:])
    assert set(metrics(printed, "ticks").values()) == {500 * 2_001}
    assert (tmp_path / printed["report"]).stat().st_size < 3_000_000


def test_the_zscore_on_a_real_order_book(btcore, data):
    file = data / "lobster" / "AMZN_2012-06-21_34200000_57600000_message_1.csv"
    printed = btcore(
        f"run zscore --feed {file} --resample 1s --set gain=3 "
        "--max-position 10 --cost-per-unit 0.005"
    )
    assert "-670.8822" in printed
    assert Path(printed.rpartition("Report: ")[2].strip()).is_file()


def test_the_repositorys_workspace_is_what_init_writes():
    for name, content in workspace_files().items():
        if name != Path("reports", "README.md"):
            assert (ROOT / name).read_bytes() == content, name


@pytest.mark.parametrize(
    "example", sorted((ROOT / "strategies").glob("*.py")), ids=lambda path: path.stem
)
def test_each_example_runs_as_its_first_line_says(btcore, monkeypatch, example):
    monkeypatch.chdir(ROOT)
    command = example.read_text().splitlines()[0].strip('"').removeprefix("btcore ")
    size = SMALL if "--feed theta" in command else ""
    compiled, interpreted = (
        btcore(f"{command} {size} --no-report --json {flag}") for flag in ("", "--no-compile")
    )
    assert all(metrics(compiled, "fills").values())
    assert metrics(compiled) == pytest.approx(metrics(interpreted))


def test_init_keeps_files_that_exist(btcore):
    btcore("init")
    Path("strategies/bands.py").write_text("mine")
    assert btcore("init --json")["written"] == []
    assert Path("strategies/bands.py").read_text() == "mine"


def test_a_file_a_class_and_settings_for_each_strategy(btcore):
    Path("mine.py").write_text(TWO_CLASSES)
    Path("sizes.py").write_text("SIZE = 2")
    printed = btcore(
        f"run mine.py:Long zscore {SMALL} --set scale=3 --set zscore.window=5 --json --no-report"
    )
    assert metrics(printed, "volume")["Long"] == 3 * 6
    assert printed["results"]["zscore"]["rerun"]["strategy"]["parameters"]["window"] == 5
    assert "mine.py:Long or mine.py:Broken" in btcore("run mine.py", fails=True)
    assert "--no-compile" in btcore(f"run mine.py:Broken {SMALL}", fails=True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run zscor", "Did you mean 'zscore'"),
        ("run zscore --set windw=5", "Did you mean 'window'"),
        ("run zscore --set window", "window=50"),
        ("run zscore --set window=0.5", "whole number"),
        ("run zscore --feed missing.csv", "missing.csv"),
        ("run zscore --cost-bps nan", "finite"),
        ("run zscore --min-position 0", "--max-position"),
        ("run zscore zscore", "twice"),
    ],
)
def test_a_mistake_is_one_line_and_a_failing_status(btcore, line, message):
    error = btcore(line, fails=True)
    assert message in error
    assert "\n" not in error


def test_earlier_reports_are_never_overwritten_unasked(btcore):
    first, second = (btcore(f"run zscore {SMALL} --json")["report"] for _ in range(2))
    assert first != second
    before = Path(first).read_bytes()
    btcore(f"run zscore {SMALL} --seed 1 --out {first}")
    assert before != Path(first).read_bytes()
    assert before in [page.read_bytes() for page in Path(first).parent.glob("*.html")]
    Path("notes.html").write_text("mine")
    assert "not part of a report" in btcore("run zscore --out notes.html", fails=True)


TALKATIVE = """
import btcore as bt
print("loading")

class Base(bt.Strategy):
    ticker: str = ""

class Long(Base):
    def on_tick(self, ctx):
        print("tick")
        ctx.target(len(self.ticker), 0)
"""


def write_days(*days):
    for day in days:
        rows = "".join(f"2024-01-0{day} 10:0{n},{10 * day + n}\n" for n in range(3))
        Path(f"X_2024-01-0{day}.csv").write_text(f"time,price\n{rows}")


def test_two_days_of_one_asset_are_one_asset_and_prints_stay_out_of_the_json(btcore):
    write_days(2, 3)
    Path("mine.py").write_text(TALKATIVE)
    feeds = "--feed X_2024-01-03.csv --feed X_2024-01-02.csv"
    printed = btcore(f"run mine.py {feeds} --set ticker=7203 --no-compile --no-report --json")
    assert printed["results"]["mine"]["rerun"]["assets"] == ["X"]
    assert metrics(printed) == {"mine": 4 * (32 - 20)}


def test_a_name_in_feeds_needs_no_suffix(btcore):
    write_days(2)
    Path("feeds").mkdir()
    Path("X_2024-01-02.csv").rename("feeds/mine.csv")
    assert btcore("inspect mine --json")["ticks"] == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--feed X_2024-01-02.csv X_2024-01-03.csv", "X_2024-01-03.csv is data, not a strategy"),
        ("--out X_2024-01-02.csv", "X_2024-01-02.csv is a file"),
        ("--out chart.png", "end its name in .html"),
        ("--no-report --figures png", "--no-report writes nothing"),
        ("--tz Asia/Tokyo", "are for files"),
    ],
)
def test_flags_that_would_be_misread_or_ignored_are_refused(btcore, flags, message):
    write_days(2, 3)
    assert message in btcore(f"run zscore {flags}", fails=True)


def test_quitting_the_debugger_is_no_traceback(btcore):
    Path("mine.py").write_text(
        TALKATIVE.replace('print("tick")', "raise __import__('bdb').BdbQuit")
    )
    assert btcore(f"run mine.py {SMALL} --no-compile", fails=True) == "Stopped in the debugger."


def test_an_error_never_steers_the_terminal(btcore):
    Path("mine.py").write_text("raise ValueError('\\x1b[2J')")
    assert "\\x1b[2J" in btcore("run mine.py", fails=True)


def test_a_file_means_the_same_strategies_to_run_and_to_check(btcore):
    Path("mine.py").write_text(f"{TALKATIVE}\nchosen = Long(ticker='AB')")
    ran = btcore(f"run mine.py {SMALL} --no-compile --no-report --json")
    assert ran["results"]["mine"]["rerun"]["strategy"]["parameters"] == {"ticker": "AB"}
    checked = btcore("check mine.py --no-compile --examples 1 --ticks 5 --json")
    assert list(checked) == ["chosen"]  # And the strategy's prints stayed out of the JSON.
    assert "Did you mean 'mine.py'" in btcore("run mine", fails=True)


def test_only_the_feeds_notes_are_spelled_as_flags(btcore):
    write_days(2)
    Path("mine.py").write_text(TALKATIVE.replace('print("tick")', """ctx.warn("name='a'")"""))
    printed = btcore("run mine.py --feed X_2024-01-02.csv --no-compile --no-report")
    assert "name='a'" in printed
    assert "--tz sets another" in printed


@pytest.mark.parametrize("line", ["run zscore", "train band --feed theta", "reproduce"])
def test_a_folder_that_cannot_be_written_is_refused_before_the_work(btcore, monkeypatch, line):
    monkeypatch.setattr("os.access", lambda *_: False)
    assert "Choose another place with --out" in btcore(line, fails=True)
    assert not list(Path().iterdir())


def test_help_groups_the_flags_and_the_version_is_shown(btcore):
    assert "The feed:\n  --feed" in btcore("run --help")
    assert "..." not in btcore("--help").partition("Commands:")[2]
    assert btcore("--version") == f"btcore {metadata.version('btcore')}\n"
