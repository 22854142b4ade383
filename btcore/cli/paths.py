"""The flags for a simulated feed's size, and the choice between simulating and reading."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from typer import Option

from btcore.cli.feed_options import FeedFlags
from btcore.errors import SettingError
from btcore.progress import progress_bar


@dataclass(frozen=True)
class PathFlags:
    heading = "A simulated market"

    episodes: Annotated[int | None, Option(min=1, help="Paths of a market. [default: 500]")] = None
    steps: Annotated[int | None, Option(min=1, help="Steps in each path. [default: 2000]")] = None

    def open(self, data: FeedFlags, strategies: Iterable[Any], seed: int, **how: Any) -> Any:
        """Without --feed, the strategies' own market, or else the preset theta."""
        from btcore.feeds.market import RegimeOU

        market = data.market()
        size = {name: value for name, value in asdict(self).items() if value}
        if data.feed and not market:
            if size:
                raise SettingError("--episodes and --steps are for simulated markets only.")
            with progress_bar("Reading the feed"):
                return data.open(**how)
        if any(data.options().values()):
            raise SettingError("Flags such as --tz and --column are for files: give one as --feed.")
        if not market:
            markets = {own for each in strategies if (own := getattr(each, "market", None))}
            if len(markets) > 1:
                raise SettingError("These strategies have different markets. Choose with --feed.")
            market = markets.pop() if markets else RegimeOU.preset("theta")
        return data.transform(market.simulate(seed=seed, **size))
