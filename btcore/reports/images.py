"""Figures as PNG, SVG or PDF files, drawn without a browser."""

import io
import os
import textwrap
from collections.abc import Iterable
from pathlib import Path

import vl_convert

from btcore.errors import SettingError, suggest
from btcore.files import write_set
from btcore.reports.vega import SOFT, Figure

FORMATS = ("png", "svg", "pdf")


def check_format(format: str) -> str:
    """The file suffix, without its dot, for a format as a user may write it."""
    suffix = str(format).lower().removeprefix(".")
    if suffix not in FORMATS:
        raise SettingError(f"Figures cannot be saved as {format!r}. {suggest(suffix, FORMATS)}")
    return suffix


def render(figure: Figure, suffix: str) -> bytes:
    title = {
        "text": figure.title,
        "subtitle": textwrap.wrap(figure.caption, 135),
        "fontSize": 16,
        "subtitleFontSize": 12,
        "subtitlePadding": 6,
        "subtitleColor": SOFT,
        "frame": "bounds",
        "offset": 14,
    }
    spec = figure.spec(draw_legend=True) | {"title": title, "padding": 16, "background": "white"}
    if suffix == "png":
        return _recompressed(vl_convert.vegalite_to_png(spec, scale=1.5, allowed_base_urls=[]))
    if suffix == "pdf":
        return vl_convert.vegalite_to_pdf(spec, allowed_base_urls=[])
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()


def _recompressed(png: bytes) -> bytes:
    """The same pixels in a fraction of the bytes: vl-convert hardly compresses them."""
    from PIL import Image

    smaller = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").save(smaller, "png")
    return smaller.getvalue()


def write_images(
    figures: Iterable[Figure], folder: str | os.PathLike[str], suffix: str, *, overwrite: bool
) -> list[Path]:
    images = {Path(folder, f"{figure.name}.{suffix}"): render(figure, suffix) for figure in figures}
    write_set(images, overwrite=overwrite)
    return list(images)
