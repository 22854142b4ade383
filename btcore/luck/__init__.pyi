from .deflation import Deflated as Deflated
from .deflation import deflated_sharpe as deflated_sharpe
from .resampling import Estimate as Estimate
from .resampling import Intervals as Intervals
from .resampling import bootstrap as bootstrap
from .resampling import paired as paired
