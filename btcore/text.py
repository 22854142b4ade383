"""Text for a terminal."""

from collections.abc import Iterable


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a name cannot steer a terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def aligned(rows: Iterable[Iterable[str]]) -> list[str]:
    """A table's lines, with the first column flush left and the others flush right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells]
