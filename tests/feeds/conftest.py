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
    from btcore.feeds.reading import tables
    from btcore.feeds.reading.assembly import ordering
    from btcore.feeds.reading.formats import detection, text
    from btcore.feeds.transforms import grid

    monkeypatch.setattr(detection, "_FIRST_BYTES", 9_000)
    monkeypatch.setattr(detection, "_PIECE_BYTES", 9_000)
    monkeypatch.setattr(text, "_LARGE_BYTES", 0)
    monkeypatch.setattr(tables, "_VALUES_IN_A_BLOCK", 0)
    monkeypatch.setattr(tables, "_MIN_BLOCK_ROWS", 300)
    monkeypatch.setattr(ordering, "_VALUES_IN_A_BUCKET", 1)
    monkeypatch.setattr(ordering, "_ROWS_PER_MARK", 200)
    monkeypatch.setattr(grid, "_VALUES_IN_A_PIECE", 500)
