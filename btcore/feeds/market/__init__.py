"""The simulated market: an Ornstein-Uhlenbeck price whose parameters switch between regimes."""

from btcore.feeds.market.chains import Regimes as Regimes
from btcore.feeds.market.checks import MAX_LEVELS as MAX_LEVELS
from btcore.feeds.market.model import PRESET_FOLDER as PRESET_FOLDER
from btcore.feeds.market.model import PRESETS as PRESETS
from btcore.feeds.market.model import RegimeOU as RegimeOU
from btcore.feeds.market.simulation import MAX_PRICES as MAX_PRICES
from btcore.feeds.market.simulation import Simulation as Simulation
from btcore.feeds.market.simulation import training_generator as training_generator
