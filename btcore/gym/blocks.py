"""Many copies of a block side by side, which share the queues that are empty between steps."""

import ctypes
import mmap
from typing import Any

import numpy as np

from btcore.engine import records
from btcore.engine.block import Block
from btcore.engine.players import context_layout
from btcore.errors import SettingError

MAX_BYTES = 2**33


class Blocks:
    """A block's queues are sized for one large run, and its head is a few thousand bytes.

    Attributes:
        memory: A row for each copy of the head.
        runs: The record at the start of each.
    """

    def __init__(self, block: Block, count: int, levels: int) -> None:
        self._block, origin = block, block.address
        size = block.views["warnings"].ctypes.data - origin
        stride = size | records.CACHE_LINE  # An odd number of lines spreads them over the cache.
        if count * stride > MAX_BYTES:
            raise SettingError(
                f"{count:,} environments need {count * stride:,} bytes, and the limit is "
                f"{MAX_BYTES:,}. Lower num_envs, or shorten the observation's windows."
            )
        spare = np.zeros(count * stride + records.CACHE_LINE, np.uint8)
        spare = spare[-spare.ctypes.data % records.CACHE_LINE :]
        self.memory = spare[: count * stride].reshape(count, stride)
        self.memory[:, :size] = np.frombuffer(ctypes.string_at(origin, size), np.uint8)
        self._inside = {
            name: offset
            for name, view in block.views.items()
            if (offset := view.ctypes.data - origin) < size
        }
        self.runs = self.part("run")[:, 0]
        for name in ("strategy", "context", "sources", "columns"):
            self.runs[name] = (
                self.memory.ctypes.data + np.arange(count) * stride + self._inside[name]
            )
        self._orders = [_order_list(block) for _ in range(count)]
        self.runs["orders"] = [orders.ctypes.data for orders in self._orders]
        self._lay_out_contexts(levels)

    def part(self, name: str) -> Any:
        """A view of one of the head's parts, with a row for each copy."""
        view, at = self._block.views[name], self._inside[name]
        return self.memory[:, at : at + view.nbytes].view(view.dtype)

    def _lay_out_contexts(self, levels: int) -> None:
        own = {name: self.part(name) for name in self._inside} | {"orders": self._orders}
        for row, origin in enumerate(self.runs["context"].tolist()):
            parts = self._block.views | {name: each[row] for name, each in own.items()}
            image = context_layout(parts, levels, origin).image
            own["context"][row][: len(image)] = np.frombuffer(image, np.uint8)


def _order_list(block: Block) -> Any:
    """Working orders outlive a step. Pages that none has been written to take no memory."""
    shared = block.views["orders"]
    if not block.run["venue"]:
        return shared
    pages = mmap.mmap(-1, shared.nbytes, access=mmap.ACCESS_COPY)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(pages, shared.dtype)
