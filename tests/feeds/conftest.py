import pytest

import btcore as bt


@pytest.fixture
def write(tmp_path):
    """Save text or bytes under a name, and return the path."""

    def write(content, name="sample.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """Read text as a file."""
    return lambda content, name="sample.csv", **options: bt.feeds.read(
        write(content, name), **options
    )


@pytest.fixture
def small_blocks(monkeypatch):
    """Make files of a few thousand rows take the paths that files of many millions do."""
    from btcore.feeds import timed
    from btcore.feeds.reading import symbols
    from btcore.feeds.reading.assembly import ordering
    from btcore.feeds.reading.formats import frames, text
    from btcore.feeds.transforms import grid

    monkeypatch.setattr(text, "_BLOCK_BYTES", 9_000)
    monkeypatch.setattr(text, "_BYTES_A_COLUMN", 0)
    monkeypatch.setattr(text, "_LARGE_BYTES", 0)
    monkeypatch.setattr(frames, "_VALUES_IN_A_BLOCK", 1_200)
    monkeypatch.setattr(frames, "_MIN_BLOCK_ROWS", 1)
    monkeypatch.setattr(symbols, "_ROWS_AN_ASSET", 100)
    monkeypatch.setattr(timed, "_LEAST_ROWS", 100)
    monkeypatch.setattr(timed, "_ROWS_A_PIECE", 0)
    monkeypatch.setattr(ordering, "_VALUES_IN_A_BUCKET", 1)
    monkeypatch.setattr(ordering, "_ROWS_PER_MARK", 200)
    monkeypatch.setattr(grid, "_VALUES_IN_A_PIECE", 500)
