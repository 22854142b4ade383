"""The script that draws a page's charts."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import vl_convert

from btcore.errors import SettingError
from btcore.files import write_file
from btcore.reports.decimation import extremes


@cache
def chart_library() -> str:
    """Vega and Vega-Lite. Bundling takes a second, so the script is kept with Numba's cache."""
    any_kernel: Any = extremes
    if not (folder := any_kernel.stats.cache_path):
        return _bundle()
    kept = Path(folder, f"vl-convert-{vl_convert.__version__}.js")  # type: ignore[attr-defined]
    with suppress(OSError):
        return kept.read_bytes().decode()
    script = _bundle()
    with suppress(SettingError):
        write_file(kept, script.encode(), overwrite=True)
    return script


def _bundle() -> str:
    return vl_convert.javascript_bundle()  # type: ignore[call-arg]
