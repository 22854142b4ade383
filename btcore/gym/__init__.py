"""Gymnasium environments on the backtester's own loop, and trained policies as strategies.

Importing this package registers the environment "btcore/Trading-v0".
"""

import lazy_loader

from btcore.errors import needs_extra

with needs_extra("gym", "An environment"):
    import gymnasium

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

gymnasium.register(
    "btcore/Trading-v0",
    entry_point="btcore.gym.single:TradingEnv",
    vector_entry_point="btcore.gym.vector:VectorTradingEnv",
)
