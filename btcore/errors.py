"""Errors about a user's input. Each message names the place, the value and the remedy."""

import difflib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class BtcoreError(Exception):
    """Base of every error about a user's input."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the user's own lines, without a screenful of the package's."""
        frames = traceback.extract_tb(self.__traceback__)[1:]  # The first is IPython's.
        own = [each for each in frames if Path(__file__).parent not in Path(each.filename).parents]
        return ["".join([*traceback.format_list(own), f"{type(self).__name__}: {self}"])]


class SettingError(BtcoreError):
    """An argument or option has a value that cannot be used."""


class FeedError(BtcoreError):
    """Market data cannot be read, or cannot be used as asked."""


class StrategyError(BtcoreError):
    """A strategy is defined wrongly, or failed during a replay."""


class CompileError(StrategyError):
    """A strategy uses Python that cannot be compiled."""


class AgentError(BtcoreError):
    """An agent file cannot be read or written."""


class TrainingError(BtcoreError):
    """Training stopped without a usable agent."""


class MissingExtraError(BtcoreError, ImportError):
    """A library that only one of the package's extras installs is needed."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of an optional library: `with needs_extra("train", "Training"):`."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = str(error.name).partition(".")[0]
        raise MissingExtraError(
            f"{purpose} needs {library}. Install it with: pip install 'btcore[{extra}]'"
        ) from None


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a mistyped one, or else lists them all."""
    names = list(known)
    nearest = (
        difflib.get_close_matches(name, names, cutoff=0.8)
        or [word for word in name.split("_")[:1] if word in names]  # sharpe for sharpe_ratio
        or difflib.get_close_matches(name, names)
    )
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"The choices are: {', '.join(names)}." if names else "There are none."
