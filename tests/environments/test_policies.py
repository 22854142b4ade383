"""A policy does in a backtest what it did in its environment."""

import pickle

import gymnasium
import numpy as np
import pytest
from scripted_feeds import bars

import btcore as bt
from btcore.gym import BuyHoldSell, Policy, Sizes, TradingEnv, Weights

torch = pytest.importorskip("torch")
baselines = pytest.importorskip("stable_baselines3")
nn = torch.nn
COSTS = bt.Costs(per_unit=0.05)


def market(**options):
    """Its parts run as plain Python, so they are a reference for the compiled policy's."""
    return TradingEnv("theta", costs=COSTS, steps=60, compiled=False, **options)


def assert_replays(strategy, env, decide, **options):
    observation, _ = env.reset(seed=5)
    positions, over = [], False
    while not over:
        observation, _, _, over, info = env.step(decide(observation))
        positions.append(info["position"])
    result = bt.backtest(strategy, env.episode(), **options)
    replayed = result.positions["position"].to_numpy().reshape(-1, len(positions[0]))
    replayed = replayed[1:] if "open" in env.episode().series[0].columns else replayed[:-1]
    assert len(np.unique(positions)) > 1
    assert replayed[result.terms.warmup :] == pytest.approx(np.array(positions), abs=2e-4)


def shaken(model):
    """Untrained policies barely act."""
    for weight in model.policy.parameters():
        nn.init.normal_(weight, std=0.3)
    return model


def made(algorithm, env):
    small = {} if algorithm == "PPO" else {"buffer_size": 100}
    kind = getattr(baselines, algorithm)
    return shaken(kind("MlpPolicy", env, policy_kwargs={"net_arch": [21, 9]}, seed=0, **small))


@pytest.mark.parametrize(
    ("algorithm", "action"),
    [("TD3", None), ("SAC", None), ("PPO", None), ("DQN", Sizes(5)), ("PPO", Sizes(5))],
)
def test_stable_baselines_models_are_compiled(algorithm, action):
    env = market(action=action)
    model = made(algorithm, env)
    strategy = Policy(model, env)
    assert strategy.converted and strategy.label == algorithm
    assert_replays(strategy, env, lambda seen: model.predict(seen, deterministic=True)[0])


def test_a_models_normaliser_travels_with_it():
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    with pytest.warns(UserWarning, match="render_mode"):
        wrapped = VecNormalize(make_vec_env("btcore/Trading-v0"), clip_obs=1.5)
    wrapped.obs_rms.update(np.random.default_rng(0).normal(0.5, 0.7, (100, 12)))
    model = made("TD3", wrapped)

    def decide(seen):
        return model.predict(wrapped.normalize_obs(seen), deterministic=True)[0]

    for env in (wrapped, market()):
        assert_replays(Policy(model, env), market(), decide)


def test_a_loaded_model_that_has_lost_its_normaliser_is_refused(tmp_path):
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    def saved_and_loaded(env):
        model = baselines.A2C("MlpPolicy", env, policy_kwargs={"net_arch": [4]}).learn(5)
        model.save(tmp_path / "model")
        return baselines.A2C.load(tmp_path / "model")

    wrapped = VecNormalize(DummyVecEnv([market]))
    model = saved_and_loaded(wrapped)
    with pytest.raises(bt.BtcoreError, match=r"env=VecNormalize\.load"):
        Policy(model, market())
    assert Policy(model, wrapped).converted
    assert Policy(saved_and_loaded(market()), market()).converted


class Functional(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(12, 40), nn.Linear(40, 1, bias=False)

    def forward(self, x):
        return self.last(nn.functional.silu(self.first(x))).tanh()


class Residual(Functional):
    def forward(self, x):
        return super().forward(x) + x[:, :1]


def hooked():
    layer = nn.Linear(12, 1)
    layer.register_forward_hook(lambda module, given, out: -out)
    return layer


@pytest.mark.parametrize(
    ("make", "converted"),
    [
        (lambda: nn.Linear(12, 1), True),
        (Functional, True),
        (
            lambda: nn.Sequential(
                nn.Linear(12, 7), nn.LeakyReLU(), nn.Dropout(), nn.Linear(7, 1), nn.Sigmoid()
            ),
            True,
        ),
        (lambda: nn.Sequential(nn.Linear(12, 7), nn.LayerNorm(7), nn.Linear(7, 1)), False),
        (Residual, False),
        (hooked, False),
    ],
)
def test_torch_modules_are_compiled_only_if_that_gives_the_same_actions(make, converted):
    torch.manual_seed(0)
    module, env = make(), market()
    strategy = Policy(module, env)
    assert strategy.converted == converted
    module.eval()
    assert_replays(strategy, env, lambda seen: module(torch.tensor(seen)[None]).detach().numpy())


def against_the_move(seen):
    return -seen[0]


@pytest.mark.parametrize("compiled", [True, False])
def test_a_function_is_a_policy_with_its_environments_settings(compiled):
    env = market(warmup=5, bounds=(-3, 4))
    strategy = pickle.loads(pickle.dumps(Policy(against_the_move, env)))
    assert_replays(strategy, env, against_the_move, compiled=compiled)


def test_a_portfolio_policy_is_compared_under_its_own_cash_and_costs():
    env = TradingEnv(bars(), action=Weights(), cash=1e4, costs=bt.Costs(bps=5), compiled=False)
    strategy = Policy(lambda seen: np.tanh(seen[:3]), env)
    assert_replays(strategy, env, lambda seen: np.tanh(seen[:3]))
    results = bt.compare({"mine": strategy, "ucrp": bt.strategies.UCRP()}, bars(1)).results
    assert (results["ucrp"].terms.cash, results["ucrp"].terms.costs[0].bps) == (1e4, 5)
    assert "Trained for other cash: 10000" in str(bt.backtest(strategy, bars(1), cash=500))
    with pytest.raises(bt.BtcoreError, match="same order"):
        bt.backtest(strategy, bt.feeds.from_prices([1, 2]))


def test_threads_do_not_change_a_python_policys_result():
    feed = bt.feeds.RegimeOU.preset("theta").simulate(episodes=6, steps=200)
    strategy = Policy(against_the_move, market())
    one, three = (bt.backtest(strategy, feed, threads=n).episodes["pnl"] for n in (1, 3))
    assert one.to_list() == three.to_list()


class Counting:
    """Predicts as a recurrent model of Stable-Baselines3's kind does."""

    def __init__(self, env):
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def predict(self, observation, state, episode_start, deterministic):
        count = 0 if state is None else state + 1
        assert episode_start[0] == (count == 0)
        return np.array([count / 10]), count


def test_a_recurrent_models_state_lasts_one_episode():
    env, feed = market(), bt.feeds.from_prices(np.ones((4, 3)))
    result = bt.backtest(Policy(Counting(env), env), feed, threads=2)
    assert result.positions["position"].to_list() == pytest.approx([0, 1, 2] * 4)


def test_a_policy_passes_check():
    torch.manual_seed(0)
    assert bt.testing.check(Policy(Functional(), market()), examples=3).fills > 100


def test_what_would_replay_wrongly_is_refused():
    env, feed = market(), bt.feeds.from_prices([1, 2, 3])
    with pytest.raises(bt.BtcoreError, match="wrapper NormalizeObservation"):
        Policy(against_the_move, gymnasium.wrappers.NormalizeObservation(env))
    with pytest.raises(bt.BtcoreError, match="Give its own"):
        Policy(made("DQN", market(action=BuyHoldSell())), env)
    with pytest.raises(bt.BtcoreError, match="takes 5 inputs"):
        Policy(nn.Linear(5, 1), env)
    with pytest.raises(bt.BtcoreError, match="is not a policy"):
        Policy("model.zip", env)
    with pytest.raises(bt.BtcoreError, match="does not fit the action space"):
        bt.backtest(Policy(lambda seen: seen, env), feed)
    with pytest.raises(ZeroDivisionError, match="tick 0"):
        bt.backtest(Policy(lambda seen: 1 / 0, env), feed)
