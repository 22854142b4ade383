"""Hidden Markov chains over a price, fitted by expectation-maximisation."""

from btcore.feeds.regimes.levels import SwitchingLevels as SwitchingLevels
