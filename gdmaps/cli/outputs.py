"""The files that a command writes: checked before the work, and written all or none."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from gdmaps.atomic import replacing
from gdmaps.errors import InputError
from gdmaps.files.reading import WORKBOOKS

_WRITES = {"out": "CSV", "png": "PNG", "report": "HTML", "save": "a gdmaps model"}
_OTHER_FORMATS = [*WORKBOOKS, ".parquet", ".pq", ".h5ad", ".json", ".pdf", ".svg", ".jpg", ".jpeg"]
_PROMISES = {".csv": "out", ".tsv": "out", ".png": "png", ".html": "report"}
_PROMISES |= dict.fromkeys(_OTHER_FORMATS, "")


def check_outputs(inputs: list[Path], options: Namespace) -> None:
    """Refuse a name that would lose a file, cannot be written, or promises another format."""
    taken = list(inputs)
    for option, content in _WRITES.items():
        if (path := vars(options).get(option)) is None or path.is_char_device():
            continue
        for other in taken:
            both = path.exists() and other.exists()
            if path.resolve() == other.resolve() or (both and path.samefile(other)):
                role = "an input" if other in inputs else "named for two outputs"
                raise InputError(
                    f"{path} is {role}, and would be overwritten. Choose another name.",
                    parameter=option,
                )
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise InputError(
                f"{path} cannot be written: name a file in a folder that exists.", parameter=option
            )
        if _PROMISES.get(path.suffix.lower(), option) != option:
            raise InputError(
                f"--{option} writes {content}, so its name cannot end in {path.suffix}.",
                parameter=option,
            )
        taken.append(path)


def write_all(writers: list[tuple[Path | None, Callable[[Path], object]]]) -> str:
    """No file appears until every one has been written."""
    with ExitStack() as stack:
        for path, write in writers:
            if path is not None:
                write(stack.enter_context(replacing(path)))
    return f"Wrote {', '.join(str(path) for path, _ in writers if path)}."
