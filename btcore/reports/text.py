"""Names and numbers as a reader sees them."""

import math

UNDEFINED = "\N{EN DASH}"


def shorten(text: str, limit: int) -> str:
    """One printable line. The middle is cut, because long names tend to differ at their ends."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}\N{HORIZONTAL ELLIPSIS}{text[-(limit // 2 - 1) :]}"
    return "".join(
        letter if letter.isprintable() else " " if letter.isspace() else "\N{REPLACEMENT CHARACTER}"
        for letter in text
    )


def amount(value: float | None, *, scale: float | None = None) -> str:
    """A number with the decimals that suit `scale`, so that those of a column line up."""
    if value is None or not math.isfinite(value):
        return UNDEFINED
    size = abs(value) if scale is None else scale
    if size and not 1e-5 <= size < 1e15:
        text = f"{value:z.4g}"
    else:
        decimals = 0 if size >= 1e5 else max(2, 2 - math.floor(math.log10(size or 100)))
        text = f"{value:z,.{decimals}f}"
    return text.replace("-", "\N{MINUS SIGN}")


def percent(value: float | None, decimals: int = 2) -> str:
    if value is None or not math.isfinite(value):
        return UNDEFINED
    return f"{value:z,.{decimals}%}".replace("-", "\N{MINUS SIGN}")
