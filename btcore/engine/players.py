"""The two ways to call a strategy from the loop: as machine code, or as plain Python."""

import ctypes
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numba
import numpy as np

from btcore.engine import context, loop, records
from btcore.engine.block import PARTS, Block, Chunk, book_levels, column_names
from btcore.engine.compiler.checked import NOT_REAL
from btcore.engine.compiler.layout import Layout
from btcore.engine.compiler.program import compile_strategy
from btcore.engine.context import Context
from btcore.engine.copies import fresh_copy
from btcore.engine.kernels import machine_code
from btcore.engine.terms import Terms

_DIVISIONS = "scalar divide", "scalar floor_divide", "scalar remainder"


@cache
def loop_entry() -> Callable[[int], int]:
    """`replay(block.address)`, which runs until the block's segments end or Python is needed."""
    return machine_code(loop.replay, numba.int64)[0]


@cache
def venue_address() -> int:
    from btcore.engine.venue.entry import venue

    return machine_code(venue, numba.from_dtype(records.RUN), numba.int64)[1]


class Player:
    """A strategy after `setup`, ready to be called by the loop."""

    threaded: bool
    labels: dict[str, int]

    def __init__(self, terms: Terms, chunk: Chunk, on_fill: bool) -> None:
        self.levels = book_levels(chunk.series)
        self._terms, self._on_fill = terms, on_fill
        self._respond = context.on_fills_and_tick if on_fill else context.on_tick
        self._resume = loop_entry()  # Compiled here, and not in a worker, so Ctrl-C can reach it.

    def _block(self, chunk: Chunk, strategy: bytes | bytearray, uses_venue: bool) -> Block:
        names = column_names(self.levels, self.labels)
        block = Block(self._terms, chunk, strategy, names, self._on_fill)
        block.run["venue"] = venue_address() if uses_venue or block.needs_venue else 0
        return block

    def new_block(self, chunk: Chunk) -> Block:
        raise NotImplementedError

    def play(self, block: Block) -> int:
        """Resume the loop until it returns for a reason other than the strategy."""
        return self._resume(block.address)


def context_layout(parts: Mapping[str, Any], levels: int, address: int) -> Layout:
    """A context that will stand at an address, and refer to these parts of a block."""
    account, *rest = (parts[name] for name in context.PARTS)
    return Layout(Context([account.reshape(()), *rest], levels), address)


@cache
def _context_type() -> Any:
    return context_layout({name: np.zeros(1, kind) for name, kind in PARTS.items()}, 1, 0).type


class Compiled(Player):
    threaded = True

    def __init__(self, strategy: Any, terms: Terms, chunk: Chunk, on_fill: bool) -> None:
        super().__init__(terms, chunk, on_fill)
        self._layout = Layout(strategy)
        self._program = compile_strategy(self._respond, self._layout.type, _context_type())
        self.labels = self._program.unit.labels

    def is_stale(self) -> bool:
        return self._program.unit.is_stale()

    def new_block(self, chunk: Chunk, room: int = 0) -> Block:
        """With `room`, the block can be restarted with any strategy of up to so many bytes."""
        state = self._layout.image.ljust(room, b"\0")
        block = self._block(chunk, state, self._program.unit.reaches(Context._for_venue))
        image = context_layout(block.views, self.levels, int(block.run["context"])).image
        block.views["context"][: len(image)] = image
        block.run["respond"] = self._program.address
        return block


class _RaiseOnWarning:
    """NumPy's scalars only warn where compiled code raises."""

    def write(self, message: str) -> None:
        if any(operation in message for operation in _DIVISIONS):
            raise ZeroDivisionError("division by zero")
        if "invalid value encountered in scalar power" in message:
            raise ValueError(NOT_REAL)


def errors_as_compiled() -> np.errstate:
    """The context in which a strategy runs as plain Python."""
    return np.errstate(divide="log", invalid="log", call=_RaiseOnWarning())


class Interpreted(Player):
    threaded = False

    def __init__(self, strategy: Any, terms: Terms, chunk: Chunk, on_fill: bool) -> None:
        super().__init__(terms, chunk, on_fill)
        self._prepared = self._strategy = strategy
        names = dict.fromkeys(name for series in chunk.series for name in series.columns)
        self.labels = {name: number for number, name in enumerate(names)}

    def new_block(self, chunk: Chunk) -> Block:
        block = self._block(chunk, b"", uses_venue=False)
        # Unlike NumPy's records, ctypes gives plain Python numbers, and is several times faster.
        accounts, books, *rest = (
            (_as_ctypes(view.dtype) * len(view)).from_buffer(view)
            for view in (block.views[name] for name in context.PARTS)
        )
        self._context = Context([accounts[0], list(books), *rest], self.levels)
        self._context._labels = self.labels
        for_venue = self._context._for_venue

        def load_venue_first(*request: Any) -> int:
            block.run["venue"] = venue_address()
            return for_venue(*request)

        vars(self._context)["_for_venue"] = load_venue_first
        return block

    def play(self, block: Block) -> int:
        ctx, respond, resume, address = self._context, self._respond, self._resume, block.address
        account = ctx._account
        with errors_as_compiled():
            while (status := resume(address)) == loop.NEEDS_STRATEGY:
                if account.tick == 0 and account.rounds == 0:
                    self._strategy = fresh_copy(self._prepared)
                respond(self._strategy, ctx)
        return status


@cache
def _as_ctypes(dtype: Any) -> Any:
    """Records are aligned as C aligns them, so the two layouts agree."""
    if not dtype.names:
        return np.ctypeslib.as_ctypes_type(dtype)
    fields = [(name, _as_ctypes(dtype[name])) for name in dtype.names]
    return type("Record", (ctypes.Structure,), {"_fields_": fields})
