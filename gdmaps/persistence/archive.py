"""The container: an uncompressed zip of one JSON manifest and NumPy arrays."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from gdmaps.atomic import replacing
from gdmaps.compute import memory
from gdmaps.errors import InputError

MANIFEST = "gdmaps.json"
ZIP_HEADER_BYTES = 30  # before the first member's name


def write_archive(
    path: str | os.PathLike[str], header: dict[str, Any], entries: dict[str, Any]
) -> None:
    """Write arrays as members and the rest as JSON. An array under two names is written once."""
    values, members, arrays = {}, {}, dict[int, tuple[str, np.ndarray]]()
    for name, value in entries.items():
        if not isinstance(value, np.ndarray):
            values[name] = value
        elif value.dtype == object:  # long labels, or integers too long for NumPy
            values[name] = value.tolist()
        else:
            members[name] = arrays.setdefault(id(value), (f"{name}.npy", value))[0]
    manifest = json.dumps({**header, "values": values, "arrays": members}, default=np.generic.item)
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(MANIFEST, manifest)
        for member, array in arrays.values():
            with archive.open(member, "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)


class Archive:
    """An open file. Each member is read once, against its checksum."""

    def __init__(self, members: zipfile.ZipFile) -> None:
        self.manifest = json.loads(members.read(MANIFEST))
        self.array = cache(lambda name: np.load(io.BytesIO(members.read(name))))

    def entries(self) -> dict[str, Any]:
        """The values and arrays by name, in format version 2 or later."""
        arrays = {name: self.array(member) for name, member in self.manifest["arrays"].items()}
        return self.manifest["values"] | arrays


@contextmanager
def read_archive(path: str | os.PathLike[str]) -> Iterator[Archive]:
    """Open a file. Whatever goes wrong in making sense of it is a refusal that names it."""
    with open(path, "rb") as file:
        if MANIFEST.encode() not in file.read(ZIP_HEADER_BYTES + len(MANIFEST)):
            raise InputError(
                f"{path} is not a gdmaps model. Pass a file that gdmaps.save wrote.",
                parameter="path",
            )
        size = file.seek(0, os.SEEK_END)
        memory.require({f"load a smaller model than {path}": size})
        try:
            with zipfile.ZipFile(file) as members:
                listed = members.infolist()
                if any(m.compress_type for m in listed) or sum(m.file_size for m in listed) > size:
                    raise zipfile.BadZipFile("it would unpack to more than gdmaps wrote")
                yield Archive(members)
        except Exception as error:  # damage can raise almost anything, from zipfile, json or NumPy
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
            raise InputError(
                f"{path} is truncated or damaged ({cause}). Save it again.", parameter="path"
            ) from error
