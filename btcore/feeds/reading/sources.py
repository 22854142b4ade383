"""Finding the files behind a path, and opening them as plain bytes."""

import bz2
import glob
import gzip
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any

from btcore.errors import FeedError, suggest

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
COLUMNAR = (".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc")
_DATA = (".csv", ".tsv", ".txt", ".dat", ".dbn", ".zip", *WORKBOOKS, *COLUMNAR)
_COMPRESSED = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd)$", re.IGNORECASE)
_NOT_DATA = re.compile(
    r"^[._]|^~\$|read_?me|licen[cs]e|^HISTDATA.*\.txt|^DAT_.*\.txt", re.IGNORECASE
)
_OTHER_ARCHIVES = (".7z", ".rar", ".tar", ".tgz")

# How many times its stored size a file may inflate to, once past `_SMALL` bytes. Deep books with
# many empty levels pack best; deflate cannot exceed about 1,000.
MAX_DEFLATE_RATIO = 400
MAX_RATIO = 4_000
_SMALL = 2**26
_MANY_MEMBERS = 64
_CODECS: dict[bytes, tuple[Callable[[IO[bytes]], Any], int]] = {
    b"\x1f\x8b": (gzip.open, MAX_DEFLATE_RATIO),
    b"BZh": (bz2.open, MAX_RATIO),
    b"\xfd7zXZ": (lzma.open, MAX_RATIO),
    b"\x28\xb5\x2f\xfd": (zstd.open, MAX_RATIO),
}
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Source:
    """A file, or a member of a zip archive.

    Attributes:
        opened: An archive of many members stays open, as opening it reads the list of them all.
    """

    path: Path
    member: str | None = None
    opened: zipfile.ZipFile | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        """The file's name, less the suffix of any compression."""
        return _COMPRESSED.sub(
            "", PurePosixPath(self.member).name if self.member else self.path.name
        )

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    @property
    def folder(self) -> str:
        """The name of the folder or archive that holds the file."""
        if self.member:
            return PurePosixPath(self.member).parent.name or self.path.stem
        return self.path.absolute().parent.name

    @cached_property
    def size(self) -> int:
        """About how many bytes it holds, inflated."""
        with self._stored() as (stored, size):
            return size * 8 if stored.read(6).startswith(tuple(_CODECS)) else size

    @contextmanager
    def open(self) -> Iterator["Inflated"]:
        with self._stored() as (stored, _), ExitStack() as stack:
            magic = stored.read(6)
            stored.seek(0)
            codec = next(
                (codec for start, codec in _CODECS.items() if magic.startswith(start)), None
            )
            if codec is None:
                yield Inflated(self, stored, None, 0)
            else:
                yield Inflated(self, stack.enter_context(codec[0](stored)), stored, codec[1])

    @contextmanager
    def _stored(self) -> Iterator[tuple[IO[bytes], int]]:
        with _faults(self):
            if self.member is None:
                with self.path.open("rb") as file:
                    yield file, self.path.stat().st_size
            else:
                opening = nullcontext(self.opened) if self.opened else zipfile.ZipFile(self.path)
                with opening as archive, archive.open(self.member) as file:
                    yield file, archive.getinfo(self.member).file_size


@dataclass
class Inflated:
    """A source's bytes, which stop coming if they inflate absurdly."""

    source: Source
    plain: IO[bytes]
    packed: IO[bytes] | None
    max_ratio: int

    def read(self, size: int) -> bytes:
        data = self.plain.read(size)
        if self.packed is not None:
            _check_ratio(self.source, self.plain.tell(), self.packed.tell(), self.max_ratio)
        return data


def _check_ratio(source: Source, inflated: int, stored: int, limit: int) -> None:
    if inflated > max(_SMALL, stored * limit):
        raise FeedError(
            f"{source} inflates to more than {limit:,} times its size, which market data does not. "
            "If the file is sound, unpack it first."
        )


@contextmanager
def _faults(source: Source) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise FeedError(f"{source} is damaged or cut short ({error}). Fetch it again.") from None
    except (OSError, NotImplementedError) as error:
        raise FeedError(
            f"{source} cannot be read: {getattr(error, 'strerror', 0) or error}."
        ) from None


def members(archive: Source, data: IO[bytes] | None = None) -> list[str]:
    """The files in a zip archive, once it is clear that they can be unpacked safely."""
    with _faults(archive), zipfile.ZipFile(data or archive.path) as opened:
        entries = [entry for entry in opened.infolist() if not entry.is_dir()]
    deflated = all(entry.compress_type <= zipfile.ZIP_DEFLATED for entry in entries)
    inflated, stored = sum(entry.file_size for entry in entries), archive.path.stat().st_size
    _check_ratio(archive, inflated, stored, MAX_DEFLATE_RATIO if deflated else MAX_RATIO)
    if any(entry.flag_bits & 1 for entry in entries):
        raise FeedError(f"{archive} has a password. Unpack it first.")
    return [entry.filename for entry in entries]


def as_list(paths: Paths) -> list[str]:
    try:
        return [
            os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
        ]
    except TypeError:
        raise FeedError(
            f"Expected a path or a list of paths, not {type(paths).__name__}. For data in memory, "
            "use bt.feeds.from_frame or bt.feeds.from_prices."
        ) from None


def find(paths: Paths) -> list[Source]:
    """Every data file that files, folders, archives and glob patterns stand for, each once."""
    found = [source for path in as_list(paths) for source in _expand(path)]
    if not found:
        raise FeedError("The list of files is empty.")
    return list(dict.fromkeys(found))


def inside(place: Path) -> list[Source]:
    """The data files directly in a folder, or anywhere in an archive."""
    if not place.is_dir():
        return _unzip(place)
    return list(
        filter(is_data, (Source(path) for path in sorted(place.iterdir()) if path.is_file()))
    )


def _expand(text: str) -> list[Source]:
    path = Path(text).expanduser()
    if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for a name that is too long.
        return _unzip(path)
    if os.path.isdir(path) and text:  # noqa: PTH112
        files = [file for file in path.rglob("*") if not _hidden(file.relative_to(path).parts)]
    elif matches := glob.glob(str(path), recursive=True):  # noqa: PTH207 - may be absolute.
        files = [file for match in map(Path, matches) for file in (match, *match.glob("**/*"))]
    else:
        beside = [file.name for file in path.parent.glob("*")]
        advice = suggest(path.name, beside)
        raise FeedError(f"No file matches {text!r}.{f' {advice}' * advice.endswith('?')}")
    data = [file for file in files if file.is_file() and is_data(Source(file))]
    if not data:
        raise FeedError(f"{text} holds no data file. These end in one of: {' '.join(_DATA)}.")
    return [source for file in sorted(data, key=_natural) for source in _unzip(file)]


def _unzip(path: Path) -> list[Source]:
    source = Source(path)
    if source.suffix in _OTHER_ARCHIVES:
        raise FeedError(f"{path}: of archives, only zip is read. Unpack it and give the folder.")
    if source.suffix != ".zip":
        return [source]
    names = [name for name in members(source) if not _hidden(PurePosixPath(name).parts)]
    opened = zipfile.ZipFile(path) if len(names) > _MANY_MEMBERS else None
    held = [Source(path, name, opened) for name in sorted(names, key=_natural)]
    if any(member.suffix == ".zip" for member in held):
        raise FeedError(f"{path} holds other archives. Unpack it and give the folder.")
    data = held if len(held) == 1 else list(filter(is_data, held))
    if not data:
        raise FeedError(f"{path} holds no data file. These end in one of: {' '.join(_DATA)}.")
    return data


def _hidden(parts: Iterable[str]) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in parts)


def is_data(source: Source) -> bool:
    return source.suffix in _DATA + _OTHER_ARCHIVES and not _NOT_DATA.search(source.name)


def _natural(path: Path | str) -> str:
    """A key that sorts day2 before day10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
