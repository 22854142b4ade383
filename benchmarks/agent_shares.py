"""Trains tuned agents, and gives their share of the Bayes-optimal PnL on 500 unseen episodes."""

import argparse
import statistics

import btcore as bt
from btcore.optimum import optimum
from btcore.strategies.agents.model import KINDS
from btcore.strategies.catalogue import SHIPPED_FOLDER

RegimeOU, Costs = bt.feeds.RegimeOU, bt.Costs
PRESETS = {
    name: (RegimeOU.preset(name), Costs(per_unit=0.05), (-10, 10))
    for name in ("theta", "theta-kappa", "theta-kappa-sigma")
}
# No default was chosen by looking at these.
OTHERS = {
    "100 with moves of cents, 1 bp": (
        RegimeOU([99.95, 100.05], 3, 0.07, dt=0.1),
        Costs(bps=1),
        (-500, 500),
    ),
    "5,000, five levels, long-only": (
        RegimeOU([4_960, 4_980, 5_000, 5_020, 5_040], 2, [15, 30], theta_rates=0.02),
        Costs(per_unit=4),
        (0, 3),
    ),
    "one regime about -0.002, no costs": (RegimeOU(-0.002, 1, 1e-4), Costs(), (-1e5, 1e5)),
    "four levels, uneven bounds, a fee per order": (
        RegimeOU([39, 39.6, 40, 41], [3, 6], 1),
        Costs(per_unit=0.04, per_order=0.6),
        (-4, 6),
    ),
    "half-life of 46 ticks": (RegimeOU(250, 0.015, 0.1, dt=1), Costs(bps=2), (-10, 10)),
    "slow, two levels": (
        RegimeOU([9.8, 10.2], 0.05, 0.03, dt=1, theta_rates=0.005),
        Costs(per_unit=0.01),
        (-10, 10),
    ),
    "costs of twice a move": (
        RegimeOU([0.8, 1, 1.2], 4, 0.2),
        Costs(per_unit=0.15),
        (-10, 10),
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("markets", choices=["presets", "others"])
    parser.add_argument("--seeds", type=int, default=3, help="training seeds, from 0")
    parser.add_argument(
        "--ship", action="store_true", help="replace the shipped agents by seed 0's"
    )
    arguments = parser.parse_args()
    print(f"| Market | Optimum | {' | '.join(KINDS)} |\n|{'---|' * (len(KINDS) + 2)}")
    markets = PRESETS if arguments.markets == "presets" else OTHERS
    for name, (market, costs, bounds) in markets.items():
        feed, cells = market.simulate(seed=0), []
        for kind in KINDS:
            shares = []
            for seed in range(arguments.seeds):
                agent = bt.learn.train(kind, market, costs=costs, bounds=bounds, seed=seed)
                if arguments.ship and name in PRESETS and not seed:
                    agent.save(SHIPPED_FOLDER / kind / f"{name}.safetensors", overwrite=True)
                result = bt.backtest(agent, feed, keep="totals")
                best = optimum(result).bayes.mean()
                shares.append(result.metrics["mean_pnl"] / best)
            lowest = f" ({min(shares):.1%})" if len(shares) > 1 else ""
            cells.append(f"{statistics.median(shares):.1%}{lowest}")
        print(f"| {name} | {best:.1f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
