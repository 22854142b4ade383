"""Writing files so that none is ever half written, and none is replaced unasked."""

import os
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from btcore.errors import BtcoreError, SettingError

_LOCK = ".btcore.lock"
_LOCK_SECONDS = 30  # It is held for a few renames, and taken over from a dead process on this host.
Moves = list[tuple[Path, Path | None]]  # A file with no target is deleted.


def write_file(
    path: str | os.PathLike[str],
    content: bytes,
    *,
    overwrite: bool,
    error: type[BtcoreError] = SettingError,
) -> Path:
    """Write one file. A different one at `path` is an `error`, unless `overwrite` is set."""
    file = Path(path)

    def make_room() -> Moves:
        if not overwrite and file.exists() and file.read_bytes() != content:
            raise error(f"{file} exists. Choose another path, or pass overwrite=True.")
        return []

    _write({file: content}, make_room, error)
    return file


def write_set(
    contents: Mapping[Path, bytes], *, overwrite: bool, leftovers: Iterable[Path] = ()
) -> None:
    """Write files that belong together, in one folder. Their names never hold a mix of two sets.

    Unless `overwrite` is set, an earlier set that differs is kept under the first free number:
    run.html and run.json as run.1.html and run.1.json. `leftovers` are files of the earlier set
    that the new one lacks, and go the same way.
    """
    first, *_ = names = [*contents, *leftovers]

    def numbered(path: Path, number: int) -> Path:
        """The number goes after the stem that the files share: run.1.curves.parquet."""
        stem = first.stem if path.name.startswith(f"{first.stem}.") else path.stem
        return path.with_name(f"{stem}.{number}{path.name.removeprefix(stem)}")

    def make_room() -> Moves:
        earlier = [path for path in names if path.exists() and path.stat().st_size]
        if all(path.read_bytes() == contents.get(path) for path in earlier):
            return []
        if overwrite:
            return [(path, None) for path in earlier if path != first]
        free = (n for n in count(1) if not any(os.path.lexists(numbered(p, n)) for p in names))
        number = next(free)
        return [(path, numbered(path, number)) for path in earlier]

    _write(contents, make_room, SettingError)


def _write(
    contents: Mapping[Path, bytes], make_room: Callable[[], Moves], error: type[BtcoreError]
) -> None:
    """Nothing moves until all is on disk, and only one writer at a time looks and moves."""
    from filelock import SoftFileLock, Timeout

    first = next(iter(contents))
    for folder in filter(os.path.isdir, contents):
        raise error(f"{folder} is a folder. Choose another name.")
    arrivals = [(path.with_name(f".btcore-{secrets.token_hex(8)}.part"), path) for path in contents]
    try:
        first.parent.mkdir(parents=True, exist_ok=True)
        for scratch, path in arrivals:
            with scratch.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        with SoftFileLock(first.with_name(_LOCK), timeout=_LOCK_SECONDS):
            _move_all([*make_room(), *arrivals])
    except Timeout as cause:
        raise error(
            f"Cannot write {first}: another run holds {cause.lock_file}. If none does, delete that."
        ) from None
    except OSError as cause:
        raise error(f"Cannot write {first}: {cause.strerror}. Choose another path.") from cause
    finally:
        for scratch, _ in arrivals:
            with suppress(OSError):
                scratch.unlink()


def _move_all(moves: Moves) -> None:
    """Ctrl-C takes effect after the last move."""
    left = deque(moves)
    try:
        while left:
            source, target = left[0]
            if target is None:
                source.unlink(missing_ok=True)
            elif os.path.lexists(source):  # Else it moved just before the interruption.
                source.replace(target)
            left.popleft()
    except KeyboardInterrupt:
        _move_all(list(left))
        raise
