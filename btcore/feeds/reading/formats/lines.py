"""A file's bytes as blocks of whole rows in UTF-8."""

import codecs
import io
from collections.abc import Callable, Iterator
from itertools import chain, pairwise

from btcore.errors import FeedError

MAX_LINE_BYTES = 2**24
HEAD_BYTES = 2**16  # Enough to recognise a file by, and quick in a large folder.

Pieces = Callable[[int], Iterator[bytes]]  # All the bytes, about so many at a time, cut anywhere.


class Lines:
    def __init__(self, label: str, pieces: Pieces, encoding: str | None) -> None:
        self._label, self._pieces = label, pieces
        start = next(filter(None, pieces(HEAD_BYTES)), b"")[:HEAD_BYTES]
        self._encoding = encoding or self._detect_encoding(start)
        # polars takes such bytes as they are, which saves decoding most files.
        self._plain = self._encoding == "utf-8" and start.count(b"\r") <= start.count(b"\r\n") + 1
        self._plain &= b"\n" in start

    def _detect_encoding(self, start: bytes) -> str:
        import chardet

        encoding = chardet.detect(start)["encoding"]
        if encoding is None:
            raise FeedError(
                f"{self._label}, row 1: this is binary data, not a table in a known format. "
                "If it is text after all, give its encoding=."
            )
        return "utf-8" if encoding == "ascii" else encoding

    def _utf8(self, size: int) -> Iterator[bytes]:
        if self._plain:
            yield from self._pieces(size)
            return
        decoder = codecs.getincrementaldecoder(self._encoding)("replace")
        lines = io.IncrementalNewlineDecoder(decoder, translate=True)
        for piece in self._pieces(size):
            yield lines.decode(piece).encode()
        yield lines.decode(b"", final=True).encode()

    def blocks(self, size: int) -> Iterator[bytes]:
        """Of about `size` bytes each. The last is never much shorter than a footer."""
        rest = b""
        for piece, following in pairwise(chain(filter(None, self._utf8(size)), [b""])):
            cut = piece.rfind(b"\n") + 1 if following else len(piece)
            if following and len(following) < 2**12:
                cut = 0
            block = b"".join([rest, memoryview(piece)[:cut]])
            if following and _ends_in_quotes(block):
                cut = _before_last_quote(piece[:cut])
                block = rest + piece[:cut]
            if not cut or (following and _ends_in_quotes(block)):
                if len(rest) > MAX_LINE_BYTES:
                    raise FeedError(
                        f"{self._label} has a row of more than {MAX_LINE_BYTES:,} bytes, or a "
                        "quotation mark that is never closed."
                    )
                rest += piece
                continue
            rest = piece[cut:]
            yield block


def closed(text: bytes) -> bytes:
    """Text without a last row that it cuts short within quotes."""
    return text[: _before_last_quote(text)] if _ends_in_quotes(text) else text


def _ends_in_quotes(text: bytes) -> bool:
    """Whether text was cut at a line break within a quoted value."""
    return b'"' in text and text.count(b'"') % 2 == 1


def _before_last_quote(text: bytes) -> int:
    return text.rfind(b"\n", 0, max(text.rfind(b'"'), 0)) + 1
