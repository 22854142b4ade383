"""The transforms that feeds in memory and streams share.

Each is a step from chunks to chunks, and a feed in memory is a single chunk, so that both give
the same ticks from the same code.
"""

from btcore.feeds.transforms.methods import Step as Step
from btcore.feeds.transforms.methods import Transforms as Transforms
from btcore.feeds.transforms.methods import extend_source as extend_source
