"""Where fitted regions wait, so that no process holds them all and a lost worker loses none."""

import atexit
import pickle
import shutil
import tempfile
import uuid
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import fsspec


@dataclass(frozen=True)
class Store:
    """A folder, or any fsspec URL, that the client and every worker can reach."""

    url: str

    @classmethod
    def inside(cls, folder: Any) -> Store:
        """A new store in a folder; without one, a temporary store that lasts until exit."""
        if folder is None:
            folder = tempfile.mkdtemp(prefix="gdmaps-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
        return cls(f"{str(folder).rstrip('/')}/{uuid.uuid4().hex}")

    def put(self, name: str, value: Any) -> None:
        """Write a value. A task that is run again writes the same bytes again."""
        with fsspec.open(f"{self.url}/{name}", "wb") as file:
            pickle.dump(value, file, protocol=5)

    def get(self, name: str) -> Any:
        """Read a value. The last two stay in memory: a model, and the region that it is on."""
        return _read(f"{self.url}/{name}")


@lru_cache(maxsize=2)
def _read(url: str) -> Any:
    try:
        with fsspec.open(url, "rb") as file:
            return pickle.load(file)
    except FileNotFoundError as error:
        raise FileNotFoundError(
            f"Part of the model is missing at {url}. Fit with storage= set to a lasting folder "
            "or URL that the client and every worker can reach."
        ) from error
