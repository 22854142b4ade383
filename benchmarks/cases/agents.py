"""The shipped strategies, the optimum, training and the environments, each on one thread."""

import contextlib
import itertools
import warnings
from functools import partial

import numpy as np

import btcore as bt
from cases import command, operation, python

KINDS = "hid-ddpg", "prob-ddpg", "reg-ddpg", "band"
TERMS = {"costs": bt.Costs(per_unit=0.03), "bounds": (-5, 5)}
FUND = {"costs": bt.Costs(bps=3), "cash": 1e6}
PATH, ASSETS = 1_000, 20


def market():
    return bt.feeds.RegimeOU.preset("theta-kappa")


def paths(ticks):
    return market().simulate(episodes=ticks // PATH, steps=PATH - 1, seed=7)


def closes(prices):
    shocks = np.random.default_rng(prices).normal(scale=0.01, size=(prices // ASSETS, ASSETS))
    return 50 * np.exp(shocks.cumsum(axis=0))


def table(prices):
    import polars as pl

    return bt.feeds.from_frame(pl.DataFrame(prices, orient="row"))


def replay(strategy, feed, **terms):
    return partial(bt.backtest, strategy, feed, threads=1, **terms)


def one_thread_of_torch():
    import torch

    torch.set_num_threads(1)
    return torch


def train(kind, source, **options):
    """A short budget's verdict means nothing, and a collapse is found after all the work."""
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(bt.errors.TrainingError):
        return bt.learn.train(kind, source, **options)


def for_each_kind(name, **case):
    def register(prepare):
        for kind in KINDS:
            operation(name=name.format(kind.removesuffix("-ddpg")), **case)(partial(prepare, kind))

    return register


@operation(size=1_000_000, unit="ticks", against="the same positions and PnL in polars")
def strategy_zscore(size):
    import polars as pl

    feed, price = paths(size), pl.col("price")
    frame = pl.DataFrame({"price": feed.marks(0)})
    held = ((price.rolling_mean(100) - price) / price.rolling_std(100)).clip(-5, 5)
    pnl = (held.shift() * price.diff() - 0.03 * held.diff().abs()).cum_sum()
    return replay(bt.strategies.ZScore(), feed, **TERMS), lambda: frame.lazy().select(pnl).collect()


@for_each_kind("strategy_{}", size=100_000, unit="ticks", against="its GRU alone in torch, batched")
def strategy_agent(kind, size):
    torch, agent = one_thread_of_torch(), bt.strategies.load(f"{kind}/theta-kappa")
    gru = torch.nn.GRU(3, agent.training["settings"]["gru_size"]).requires_grad_(False)
    features = torch.randn(PATH, size // PATH, 3)
    return replay(agent, paths(size)), lambda: gru(features)


@operation(size=200_000, unit="ticks", against="the regime filter alone in NumPy, batched")
def strategy_bayes(size):
    feed, (theta, decay, deviation, transition) = paths(size), market().regimes
    prices = feed.marks(0).reshape(-1, PATH).T[..., None]

    def filtered():
        belief = np.ones(len(theta))
        for before, price in itertools.pairwise(prices):
            surprise = (price - theta - (before - theta) * decay) / deviation
            belief = belief * np.exp(-(surprise**2) / 2) / deviation
            belief = belief / belief.sum(axis=1, keepdims=True) @ transition

    return replay(bt.strategies.BayesOptimal(market()), feed, **TERMS), filtered


@operation(size=1_000_000, unit="prices", against="a strategy that does nothing")
def strategy_buy_and_hold(size):
    class Idle(bt.Strategy):
        def on_tick(self, ctx):
            pass

    feed = table(closes(size))
    return replay(bt.strategies.BuyAndHold(), feed, **FUND), replay(Idle(), feed, **FUND)


@operation(size=300_000, unit="prices", against="its trades and wealth in NumPy, without a ledger")
def strategy_ucrp(size):
    prices = closes(size)

    def by_hand():
        relatives = prices[1:] / prices[:-1]
        growth = relatives.mean(axis=1, keepdims=True)
        traded = (growth - relatives) / ASSETS
        wealth = (growth[:, 0] - 3e-4 * abs(traded).sum(axis=1)).cumprod()
        return traded * wealth[:, None] / prices[1:]

    return replay(bt.strategies.UCRP(), table(prices), **FUND), by_hand


@operation(size=100_000, unit="prices", against="its weights in a NumPy loop")
def strategy_olmar(size):
    prices = closes(size)

    def by_hand():
        weights, ranks = np.full(ASSETS, 1 / ASSETS), np.arange(1, ASSETS + 1)
        for tick in range(5, len(prices)):
            forecast = prices[tick - 5 : tick].mean(axis=0) / prices[tick - 1]
            excess = forecast - forecast.mean()
            moved = weights + max(10 - weights @ forecast, 0) / (excess @ excess) * excess
            weights = (moved - ((np.sort(moved)[::-1].cumsum() - 1) / ranks).max()).clip(min=0)

    return replay(bt.strategies.OLMAR(), table(prices), **FUND), by_hand


@operation(size=60_000, small=6_000, unit="prices", against="the distances in a NumPy loop")
def strategy_turbulence_guard(size):
    prices = closes(size)
    returns = np.diff(prices, axis=0) / prices[:-1]

    def by_hand():
        for tick in range(252, len(returns)):
            past = returns[tick - 252 : tick]
            surprise = returns[tick] - past.mean(axis=0)
            surprise @ np.linalg.solve(np.cov(past.T), surprise)

    guarded = bt.strategies.TurbulenceGuard(strategy=bt.strategies.UCRP())
    return replay(guarded, table(prices), **FUND), by_hand


def eiie_in_torch(torch):
    nn = torch.nn
    return nn.Sequential(nn.Conv1d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(192, 20), nn.ReLU())


@operation(size=60_000, small=2_000, unit="prices", against="its convolutions in torch, batched")
def strategy_eiie(size):
    torch, prices = one_thread_of_torch(), closes(size)
    agent = train("eiie", table(closes(4_000)), iterations=2, validations=1)
    network, windows = eiie_in_torch(torch), torch.tensor(prices).float().unfold(0, 50, 1)

    @torch.no_grad()
    def batched():
        for some in windows.split(128):
            network((some / some[..., -1:] - 1).reshape(-1, 1, 50))

    return replay(agent, table(prices), **FUND), batched


@operation(size=200_000, unit="ticks", against="the replay of an agent on the same paths")
def optimum_under_new_costs(size):
    """Every call has costs of its own, so that both bands are solved again."""
    feed, fees = paths(size), itertools.count(0.03 + size * 1e-12, 1e-5)

    def solved():
        costs = bt.Costs(per_unit=next(fees))
        bt.optimum.optimum(replay(bt.strategies.ZScore(), feed, costs=costs, bounds=(-5, 5))())

    return solved, replay(bt.strategies.load("band/theta-kappa"), feed)


@operation(size=100_000, unit="ticks", against="the same with the Z-score")
def cli_run_an_agent(size):
    flags = f"--feed theta-kappa --episodes {size // PATH} --steps {PATH} --no-report".split()
    flags += ["--cost-per-unit", 0.05, "--max-position", 10]
    return command("run", "prob-ddpg/theta-kappa", *flags), command("run", "zscore", *flags)


def descents(torch, network, inputs, steps):
    """The least that training in plain torch needs: forward, backward and a step of AdamW."""
    optimiser = torch.optim.AdamW(network.parameters())

    def run():
        for _ in range(steps):
            optimiser.zero_grad()
            output = network(inputs)
            (output[0] if isinstance(output, tuple) else output).square().mean().backward()
            optimiser.step()

    return run


def short_budget(kind, iterations):
    first = iterations if kind in ("prob-ddpg", "reg-ddpg") else 0
    budget = {"iterations": iterations, "validations": 1, "validation_ticks": 20_000}
    return budget | ({"encoder_iterations": first} if first else {})


def gru_descents(kind, iterations):
    torch = one_thread_of_torch()
    gru = torch.nn.GRU(3, 16 if kind == "hid-ddpg" else 32)
    return descents(torch, gru, torch.randn(17, 128, 3), iterations)


TRAINING = {"size": 20, "small": 2, "unit": "iterations", "against": "torch training its GRU alone"}


@for_each_kind("train_{}_on_a_market", **TRAINING)
def train_on_a_market(kind, size):
    work = partial(train, kind, market(), **TERMS, **short_budget(kind, size))
    return work, gru_descents(kind, size)


@for_each_kind(
    "train_{}_on_a_feed", size=500_000, unit="ticks", against="the same 10 iterations on a market"
)
def train_on_a_feed(kind, size):
    drawn = market().draw(1, size - 1, np.random.default_rng(size))
    labels = {"labels": drawn.theta_level[0]} if kind == "prob-ddpg" else {}
    work = partial(train, kind, **TERMS, **short_budget(kind, 10))
    return partial(work, bt.feeds.from_prices(drawn.prices), **labels), partial(work, market())


@operation(size=20, small=2, unit="iterations", against="torch training its convolutions alone")
def train_eiie(size):
    torch, feed = one_thread_of_torch(), table(closes(50_000))
    work = partial(train, "eiie", feed, costs=FUND["costs"], iterations=size, validations=1)
    return work, descents(torch, eiie_in_torch(torch), torch.randn(128 * ASSETS, 1, 50), size)


def stepping(env, steps, resets):
    env.reset(seed=0)
    actions = [env.action_space.sample() for _ in range(50)]

    def run():
        for action in itertools.islice(itertools.cycle(actions), steps):
            _, _, terminated, truncated, _ = env.step(action)
            if resets and (terminated or truncated):
                env.reset()

    return run


@operation(size=10_000, unit="steps", against="Gymnasium's CartPole")
def environment_single(size):
    import gymnasium

    ours = gymnasium.make("btcore.gym:btcore/Trading-v0", source=market(), steps=500, **TERMS)
    return stepping(ours, size, True), stepping(gymnasium.make("CartPole-v1"), size, True)


@operation(size=300, unit="environments", against="Gymnasium's batched CartPole")
def environment_vector(size):
    import gymnasium

    ours = bt.gym.VectorTradingEnv(market(), size, steps=500, **TERMS)
    return stepping(ours, 1_002, False), stepping(
        gymnasium.make_vec("CartPole-v1", size), 1_002, False
    )


@operation(size=100_000, unit="ticks", against="the same network in torch, batched")
def environment_policy_replay(size):
    torch = one_thread_of_torch()
    layers = torch.nn.Linear(12, 64), torch.nn.ReLU(), torch.nn.Linear(64, 64), torch.nn.ReLU()
    network = torch.nn.Sequential(*layers, torch.nn.Linear(64, 1)).requires_grad_(False)
    policy = bt.gym.Policy(network, bt.gym.TradingEnv(market(), **TERMS))
    seen = torch.randn(PATH, size // PATH, 12)
    return replay(policy, paths(size)), lambda: [network(tick) for tick in seen]


IMPORTS = "import numba, polars, vl_convert"


@operation(size=40, small=20, unit="iterations", against="importing torch, Numba and an optimiser")
def cli_train(size):
    words = [
        "train",
        "band",
        "--feed",
        "theta-kappa",
        "--cost-per-unit",
        "0.03",
        "--set",
        "validations=2",
    ]
    optimiser = "import numba, torch; torch.optim.AdamW(torch.nn.Linear(1, 1).parameters())"
    return command(*words, "--set", f"iterations={size}"), python("-c", optimiser)


@operation(size=500, unit="episodes", against="importing its libraries")
def cli_demo(size):
    return command("demo", "--episodes", size), python("-c", IMPORTS)


@operation(size=50, unit="episodes", against="importing its libraries")
def cli_reproduce(size):
    return command("reproduce", "--episodes", size), python("-c", IMPORTS)
