"""The flags for a run's costs, bounds, execution and account."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from btcore.cli import options

if TYPE_CHECKING:
    from btcore.settings import Settings

Number = float | None


@dataclass(frozen=True)
class TermFlags:
    heading = "Costs, bounds and execution"

    cost_per_unit: options.CostPerUnit = None
    cost_bps: options.CostBps = None
    cost_per_order: options.CostPerOrder = None
    max_position: options.MaxPosition = None
    min_position: options.MinPosition = None
    multiplier: options.Multiplier = None
    cash: Annotated[Number, Option(help="Starting capital, for limits, returns and ruin.")] = None
    leverage: Annotated[Number, Option(help="Exposure per unit of equity. [default: 1]")] = None
    shorting: Annotated[bool, Option(help="Allow short positions.")] = True
    borrow: Annotated[Number, Option(help="Yearly rate on short positions, such as 0.03.")] = None
    maker_per_unit: Annotated[Number, Option(help="Fee per unit for resting orders.")] = None
    maker_bps: Annotated[Number, Option(help="Fee in basis points for resting orders.")] = None
    slippage: Annotated[float, Option(help="Slippage as an amount of price.")] = 0.0
    slippage_bps: Annotated[float, Option(help="Slippage in basis points.")] = 0.0
    slippage_by_size: Annotated[float, Option(help="Slippage for each unit ordered.")] = 0.0
    latency: options.Latency = None
    only_visible: Annotated[
        bool, Option("--only-visible", help="What the visible book cannot fill expires.")
    ] = False
    lot: Annotated[Number, Option(help="The step of quantities.")] = None
    tick_size: Annotated[Number, Option(help="The step of prices.")] = None
    close: Annotated[
        Literal["day", "end"] | None, Option(help="Close positions when a day or an episode ends.")
    ] = None
    warmup: Annotated[int, Option(min=0, help="Ticks before orders count.")] = 0
    seed: options.Seed = 0

    def given(self) -> dict[str, Any]:
        """The settings that differ from the defaults."""
        usual: Any = TermFlags().settings()
        return {name: value for name, value in self.settings().items() if value != usual[name]}

    def settings(self) -> "Settings":
        from btcore.engine.costs import Slippage

        makers = self.maker_per_unit, self.maker_bps
        return {
            "costs": options.costs_from(self.cost_per_unit, self.cost_bps, self.cost_per_order),
            "maker_costs": None
            if makers == (None, None)
            else options.costs_from(*makers, self.cost_per_order),
            "bounds": options.bounds_from(self.min_position, self.max_position),
            "slippage": Slippage(
                fixed=self.slippage, bps=self.slippage_bps, by_size=self.slippage_by_size
            ),
            "latency": self.latency and options.parse_value(self.latency),
            "multiplier": self.multiplier,
            "cash": self.cash,
            "leverage": self.leverage,
            "shorting": self.shorting,
            "borrow": self.borrow,
            "depth": "visible" if self.only_visible else "walk",
            "lot": self.lot,
            "tick_size": self.tick_size,
            "close": self.close,
            "warmup": self.warmup,
            "seed": self.seed,
        }
