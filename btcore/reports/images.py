"""Figures as PNG, SVG or PDF files, drawn without a browser."""

import io
import os
import textwrap
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

import vl_convert

from btcore.errors import SettingError, suggest
from btcore.files import write_set
from btcore.reports.vega import SOFT, Figure, Spec

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = ("png", "svg", "pdf")


def check_format(format: str) -> str:
    """The file suffix, without its dot, for a format as a user may write it."""
    suffix = str(format).lower().removeprefix(".")
    if suffix not in FORMATS:
        raise SettingError(f"Figures cannot be saved as {format!r}. {suggest(suffix, FORMATS)}")
    return suffix


def _titled(figure: Figure) -> Spec:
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
    return figure.spec(draw_legend=True) | {"title": title, "padding": 16, "background": "white"}


def _picture(figure: Figure) -> "Image":
    from PIL import Image

    png = vl_convert.vegalite_to_png(_titled(figure), scale=1.5, allowed_base_urls=[])
    return Image.open(io.BytesIO(png)).convert("RGB")


def render(figure: Figure, suffix: str) -> bytes:
    if suffix == "pdf":
        return vl_convert.vegalite_to_pdf(_titled(figure), allowed_base_urls=[])
    if suffix == "svg":
        return vl_convert.vegalite_to_svg(_titled(figure), allowed_base_urls=[]).encode()
    smaller = io.BytesIO()  # vl-convert hardly compresses its pixels.
    _picture(figure).save(smaller, "png")
    return smaller.getvalue()


def stacked(figures: Iterable[Figure]) -> "Image":
    """One picture, with the figures one above another."""
    from PIL import Image

    pictures = list(map(_picture, figures))
    *tops, height = accumulate((each.height for each in pictures), initial=0)
    whole = Image.new("RGB", (max(each.width for each in pictures), height), "white")
    for picture, top in zip(pictures, tops, strict=True):
        whole.paste(picture, (0, top))
    return whole


def write_images(
    figures: Iterable[Figure], folder: str | os.PathLike[str], suffix: str, *, overwrite: bool
) -> list[Path]:
    images = {Path(folder, f"{figure.name}.{suffix}"): render(figure, suffix) for figure in figures}
    write_set(images, overwrite=overwrite)
    return list(images)
