"""The workload through backtesting.py, with the z-score worked out beforehand, as it advises."""

import warnings

import pandas as pd
from backtesting import Backtest, Strategy
from workloads import BOUND, COST, GAIN, WINDOW

CASH = 1e7  # Enough that no order is refused.
warnings.simplefilter("ignore", UserWarning)  # About open trades, and thinning the plot.


def targets(prices):
    rolling = pd.Series(prices).rolling(WINDOW)
    zscore = (prices - rolling.mean()) / rolling.std()
    return (-GAIN * zscore).round().clip(-BOUND, BOUND).fillna(0).to_numpy()


class RoundedZScore(Strategy):
    def init(self):
        self.target = self.I(targets, self.data.Close, plot=False)

    def next(self):
        if quantity := int(self.target[-1] - self.position.size):
            (self.buy if quantity > 0 else self.sell)(size=abs(quantity))


def run(prices):
    frame = pd.DataFrame(dict.fromkeys(("Open", "High", "Low", "Close"), prices[0]))
    frame.index = pd.date_range("2000-01-01", periods=len(frame), freq="min")
    backtest = Backtest(
        frame,
        RoundedZScore,
        cash=CASH,
        commission=lambda size, price: COST * abs(size),
        trade_on_close=True,
    )
    stats = backtest.run()
    return stats["Equity Final [$]"] - CASH, stats["# Trades"], backtest


def report(backtest, path):
    backtest.plot(filename=str(path), open_browser=False)
