"""Finished candidates in an SQLite file, each under a digest of all that its figures depend on."""

import json
import math
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from btcore.arrays import Floats
from btcore.errors import SettingError
from btcore.feeds.feed import Feed
from btcore.replay import set_up
from btcore.sweeps.fingerprint import Fingerprints, software
from btcore.sweeps.runner import Job, Scores

VERSION = 1
_APPLICATION = int.from_bytes(b"btsw")
_SECONDS_UNSAVED = 0.5


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[sqlite3.Connection]:
    file = Path(path)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(file.absolute(), timeout=60)) as database:
            with database:
                database.execute("BEGIN IMMEDIATE")
                _claim(database, file)
            yield database
    except sqlite3.Error as error:
        raise SettingError(f"{file} cannot be a checkpoint: {error}. Name another file.") from None


def _claim(database: sqlite3.Connection, file: Path) -> None:
    application, version, changes = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version", "schema_version")
    )
    if not (application or changes):
        database.execute(f"PRAGMA application_id = {_APPLICATION}")
        database.execute(f"PRAGMA user_version = {VERSION}")
        database.execute("CREATE TABLE results (key BLOB PRIMARY KEY, figures TEXT) WITHOUT ROWID")
    elif application != _APPLICATION:
        raise SettingError(f"{file} is not a sweep's checkpoint. Name another file.")
    elif version > VERSION:
        raise SettingError(
            f"{file} is a checkpoint of version {version}, and this btcore reads up to {VERSION}. "
            "Upgrade btcore, or name another file."
        )


class Checkpoint:
    """One job's view of the file. Results of other code, data or settings stay, and never match."""

    def __init__(self, database: sqlite3.Connection, job: Job, feed: Feed) -> None:
        self._database, self._job, self._digest = database, job, Fingerprints()
        self._feed = feed = job.part(feed)
        data = feed.series, feed.episode_edges, feed.time, feed.zone, feed.end_stamped
        figures = job.measures.names, job.measures.score
        self._shared = self._digest((software(), data, figures, job.compiled))
        self._missing: dict[int, bytes] = {}
        self._unsaved: list[tuple[bytes, str]] = []
        self._saved_at = -math.inf

    def recall(self, number: int, point: Floats) -> Any:
        """A candidate's figures, or None if it must be replayed.

        The state after `setup` stands for the parameters, and for any file that it read.
        """
        try:
            strategy, terms = self._job.candidates.at(point.tolist(), self._feed)
            ready = set_up(strategy, self._feed, terms)
        except Exception:  # Its replay will fail likewise, and say why.
            return None
        # A function may hand a candidate its values by changing a global or a class.
        digest = Fingerprints() if self._job.candidates.from_function else self._digest
        key = digest((self._shared, ready, repr(terms)))
        row = self._database.execute("SELECT figures FROM results WHERE key = ?", [key]).fetchone()
        if row is None:
            self._missing[number] = key
        return row and json.loads(row[0])

    def keep(self, numbers: list[int], scores: Scores) -> None:
        """The figures of candidates that could not be recalled. Failures are tried again."""
        for at, number in enumerate(numbers):
            if (key := self._missing.pop(number, None)) and at not in scores.errors:
                self._unsaved.append((key, json.dumps(scores.rows[at].tolist())))
        if time.monotonic() - self._saved_at > _SECONDS_UNSAVED:
            self.save()

    def save(self) -> None:
        with self._database:
            self._database.executemany("REPLACE INTO results VALUES (?, ?)", self._unsaved)
        self._unsaved, self._saved_at = [], time.monotonic()
