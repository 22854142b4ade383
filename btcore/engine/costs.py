"""Fees and slippage. The ledger, the result frames and training all use the one fee formula."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from btcore.errors import SettingError


def unit_fee(quantity: Any, per_unit: Any) -> Any:
    return per_unit * abs(quantity)


def fee(quantity: Any, notional: Any, per_unit: Any, bps: Any, per_order: Any) -> Any:
    """What a trade costs. Takes numbers, arrays or tensors; a trade of nothing is free."""
    return unit_fee(quantity, per_unit) + per_order * (quantity != 0) + bps * 1e-4 * abs(notional)


@dataclass(frozen=True)
class _Rates:
    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, Real) or not math.isfinite(value):
                raise SettingError(
                    f"{type(self).__name__}({name}={value!r}): give a finite number."
                )
            object.__setattr__(self, name, float(value))

    @property
    def rates(self) -> tuple[float, ...]:
        return tuple(vars(self).values())

    def __str__(self) -> str:
        rates = [(rate, name.replace("_", " ")) for name, rate in vars(self).items() if rate]
        return " + ".join(f"{rate:.10g} {unit}" for rate, unit in rates) or "none"


@dataclass(frozen=True, kw_only=True)
class Costs(_Rates):
    """Fees in the currency of the prices. A negative value is a rebate.

    Attributes:
        per_unit: Charged on each unit bought or sold.
        bps: Basis points of the absolute notional, quantity x price x multiplier.
        per_order: Charged once on each order that fills.
    """

    per_unit: float = 0.0
    bps: float = 0.0
    per_order: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Slippage(_Rates):
    """How much worse than the market's price an order that takes liquidity fills.

    Attributes:
        fixed: An amount of price.
        bps: Basis points of the price.
        by_size: An amount of price for each unit in the order.
    """

    fixed: float = 0.0
    bps: float = 0.0
    by_size: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.fixed, self.bps, self.by_size) < 0:
            raise SettingError(f"{self!r}: slippage cannot be negative. For a rebate, use Costs.")
