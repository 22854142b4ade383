"""Each episode's totals, and the figures over all episodes."""

import math
from typing import Any

import numpy as np

from btcore.arrays import Floats, Records

_NOT_SUMMED = "episode", "pnl", "max_drawdown"


def episode_totals(accounts: Records, books: Records) -> dict[str, Any]:
    """One array for each column of `result.episodes`."""
    pnl = accounts["pnl"].copy()
    spread, fees, borrow = (books[name].sum(axis=1) for name in ("spread", "fees", "borrow"))
    return {
        "episode": np.arange(len(accounts)),
        "ticks": np.maximum(accounts["tick"] + 1 - accounts["warmup"], 0),
        "pnl": pnl,
        "gross_pnl": pnl + spread + fees + borrow,
        "spread": spread,
        "fees": fees,
        "borrow": borrow,
        "max_drawdown": accounts["max_drawdown"].copy(),
        "fills": books["fills"].sum(axis=1),
        "volume": books["volume"].sum(axis=1),
        "orders_cut": accounts["orders_cut"].copy(),
        "orders_expired": accounts["orders_expired"] + accounts["working_orders"],
        "orders_rejected": accounts["orders_rejected"].copy(),
        "orders_beyond_book": accounts["orders_beyond_book"].copy(),
        "crossed_quotes": accounts["crossed_quotes"].copy(),
        "ruined": accounts["ruined"] != 0,
    }


def run_metrics(totals: dict[str, Any], accounts: Records, cash: float | None) -> dict[str, Any]:
    """Sums over episodes, unless named otherwise. A figure that is undefined is None."""
    pnl, episodes = totals["pnl"], len(accounts)
    deviation = float(pnl.std(ddof=1)) if episodes > 1 else None
    return {
        "total_pnl": float(pnl.sum()),
        "mean_pnl": float(pnl.mean()),
        "std_pnl": deviation,
        "standard_error": None if deviation is None else deviation / math.sqrt(episodes),
        "max_drawdown": float(totals["max_drawdown"].max()),
        "mean_return": None if cash is None else float(pnl.mean()) / cash,
        "max_relative_drawdown": None
        if cash is None
        else float(accounts["max_relative_drawdown"].max()),
        "episodes": episodes,
        **{name: np.add.reduce(totals[name]).item() for name in totals if name not in _NOT_SUMMED},
    }


def asset_pnl(books: Records) -> Floats:
    held = books["position"] * books["multiplier"] * np.nan_to_num(books["mid"])
    return np.asarray((books["cash"] + held).sum(axis=0))
