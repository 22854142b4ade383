"""The one way to store arrays: safetensors, with a versioned JSON header. Nothing in one is run."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from btcore.errors import BtcoreError
from btcore.files import write_file

SUFFIX = ".safetensors"
Contents = TypeVar("Contents")
# What building an object from a damaged header can raise.
_DAMAGE = (
    BtcoreError,
    SafetensorError,
    ValueError,
    TypeError,
    KeyError,
    AttributeError,
    RuntimeError,
)


@dataclass(frozen=True, kw_only=True)
class StoredFormat:
    """One kind of file.

    Attributes:
        key: The entry of safetensors' metadata that holds the header.
        noun: What messages call such a file.
        remedy: The sentence for someone who gave another file.
    """

    key: str
    version: int
    noun: str
    remedy: str
    error: type[BtcoreError]
    max_bytes: int = 2**30

    def to_bytes(self, header: Mapping[str, Any], tensors: Mapping[str, Any]) -> bytes:
        text = json.dumps({"version": self.version, **header}, sort_keys=True)
        return save(dict(tensors), {self.key: text})

    def write(self, path: Path, content: bytes, *, overwrite: bool) -> None:
        write_file(path, content, overwrite=overwrite, error=self.error)

    def read(
        self, path: Path, build: Callable[[dict[str, Any], dict[str, Any]], Contents]
    ) -> Contents:
        """What `build(header, tensors)` makes of a file. It may raise to say what is wrong."""
        try:
            if path.stat().st_size > self.max_bytes:
                raise ValueError(f"it is larger than the limit of {self.max_bytes:,} bytes")
            with safe_open(path, "numpy") as file:
                if (text := (file.metadata() or {}).get(self.key)) is None:
                    raise ValueError("its header is not that of one")
                header = json.loads(text)
                if (version := header.pop("version")) == self.version:
                    names = file.keys()
                    return build(header, {name: file.get_tensor(name) for name in names})
        except OSError as error:
            cause = error.strerror or error
            raise self.error(f"{path}: cannot read the {self.noun}: {cause}.") from error
        except _DAMAGE as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise self.error(
                f"{path} is not a usable {self.noun}: {cause:.200}. {self.remedy}"
            ) from error
        raise self.error(
            f"{path} has format version {version!r:.20}, and this btcore reads version "
            f"{self.version}. Upgrade btcore."
        )
