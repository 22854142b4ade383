"""The terms and results of Macrì, Jaimungal and Lillo's simulated experiment."""

from btcore.engine.costs import Costs

COSTS = Costs(per_unit=0.05)
BOUNDS = -10.0, 10.0
STEPS = 2_000
AGENT_NAMES = {
    "hid-ddpg": "hid-DDPG",
    "prob-ddpg": "prob-DDPG",
    "reg-ddpg": "reg-DDPG",
    "band": "band",
}

# The mean and standard deviation of PnL over 500 episodes, by kind of agent and then by market.
Table = dict[str, dict[str, tuple[float, float]]]

PUBLISHED: Table = {
    "hid-ddpg": {
        "theta": (15.70, 1.39),
        "theta-kappa": (8.08, 1.54),
        "theta-kappa-sigma": (1.29, 3.49),
    },
    "reg-ddpg": {
        "theta": (8.69, 0.60),
        "theta-kappa": (2.95, 0.30),
        "theta-kappa-sigma": (-0.07, 0.11),
    },
    "prob-ddpg": {
        "theta": (25.65, 3.35),
        "theta-kappa": (15.59, 3.83),
        "theta-kappa-sigma": (4.51, 3.75),
    },
}

# What `recipe="paper"` gave in one full run of each cell. docs/study.md has the method.
PAPER_RECIPE: Table = {
    "hid-ddpg": {
        "theta": (126.68, 15.71),
        "theta-kappa": (110.3, 15.22),
        "theta-kappa-sigma": (144.43, 32.57),
    },
    "reg-ddpg": {
        "theta": (-0.51, 1.46),
        "theta-kappa": (-0.48, 1.45),
        "theta-kappa-sigma": (-0.55, 1.63),
    },
    "prob-ddpg": {
        "theta": (-0.55, 1.42),
        "theta-kappa": (-0.54, 1.5),
        "theta-kappa-sigma": (-0.42, 1.6),
    },
}

# The cells above whose agent ended on one constant position.
COLLAPSED = [(kind, preset) for kind in ("reg-ddpg", "prob-ddpg") for preset in PUBLISHED[kind]]
