"""Makes a workspace. The repository's own three folders are what this writes."""

from pathlib import Path

from btcore.feeds.market import PRESET_FOLDER
from btcore.files import write_file
from btcore.workspace.samples import sample_feeds

_TEMPLATE = Path(__file__).with_name("template")


def workspace_files() -> dict[Path, bytes]:
    files = {
        path.relative_to(_TEMPLATE): path.read_bytes()
        for pattern in ("*.py", "*.md")
        for path in _TEMPLATE.rglob(pattern)
    }
    files |= {Path("feeds", path.name): path.read_bytes() for path in PRESET_FOLDER.glob("*.toml")}
    files |= {Path("feeds", name): text.encode() for name, text in sample_feeds().items()}
    files[Path("reports", ".gitignore")] = b"runs/\n"
    return dict(sorted(files.items()))


def create_workspace(folder: Path) -> tuple[list[Path], list[Path]]:
    """Returns the files that were written, and those that were there already and were kept."""
    written, kept = [], []
    for name, content in workspace_files().items():
        path = folder / name
        if path.exists():
            kept.append(path)
        else:
            written.append(write_file(path, content, overwrite=False))
    return written, kept
