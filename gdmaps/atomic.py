"""Files that appear whole or not at all."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path to write to, whose content goes to `path` only if the block completes.

    A file keeps its permissions. A link, a device or a pipe is written through.
    """
    path = Path(path)
    target, exists = path.resolve(), path.exists()
    # Renaming would replace a device or a pipe, and part a file from its other names.
    through = exists and (
        not path.is_file() or path.stat().st_nlink > 1 or path.parent == Path("/dev")
    )
    folder = Path(tempfile.gettempdir()) if through else target.parent
    if not folder.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {folder} does not exist.")
    partial = folder / f".{uuid.uuid4().hex}{path.suffix}"
    try:
        partial.touch(0o600 if exists else 0o666)
        yield partial
        with partial.open("r+b") as file:
            if through:
                with path.open("wb") as out:
                    shutil.copyfileobj(file, out)
                return
            os.fsync(file.fileno())
        if exists:
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
