"""What a notebook shows, and what an install without its extras says."""

import sys
from itertools import count
from types import SimpleNamespace

import pytest

import btcore as bt
from btcore.errors import needs_extra, suggest
from btcore.progress import progress_bar


def test_a_kernel_gets_a_bar_that_needs_no_widgets_and_goes_away(monkeypatch):
    shown = []
    handle = SimpleNamespace(update=lambda bundle, raw: shown.append(bundle))
    ipython = SimpleNamespace(
        get_ipython=lambda: SimpleNamespace(kernel=None),
        display=SimpleNamespace(display=lambda *_, **__: handle),
    )
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    monkeypatch.setattr("btcore.progress.time", SimpleNamespace(monotonic=count().__next__))
    with progress_bar("<b>") as update:
        update(1, 4)
    assert shown == [
        {"text/html": "&lt;b&gt; <progress value='0.250'></progress> 25%"},
        {"text/plain": ""},
    ]


def test_an_error_shows_the_users_lines_and_none_of_the_packages():
    def cell():
        bt.strategies.ZScore(windw=3)

    with pytest.raises(bt.BtcoreError) as caught:
        cell()
    (shown,) = caught.value._render_traceback_()
    assert shown.count("File ") == 1
    assert "ZScore(windw=3)\nStrategyError: " in shown


def test_a_missing_extra_is_named_with_its_command():
    message = r"Flying needs wings. Install it with: pip install 'btcore\[fly\]'"
    with pytest.raises(bt.BtcoreError, match=message) as caught, needs_extra("fly", "Flying"):
        __import__("wings.left")
    assert isinstance(caught.value, ImportError)


def test_a_longer_name_for_the_same_thing_is_recognised():
    assert suggest("sharpe_ratio", ["sharpe_error", "sharpe"]) == "Did you mean 'sharpe'?"
    assert suggest("sharpe_eror", ["sharpe_error", "sharpe"]) == "Did you mean 'sharpe_error'?"
