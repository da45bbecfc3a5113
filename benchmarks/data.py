"""The data that the benchmarks run on, split into fitted and new rows."""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler


@dataclass(frozen=True)
class Split:
    """Rows to fit on and rows to place, with their targets."""

    name: str
    X: Any
    y: np.ndarray
    X_new: Any
    y_new: np.ndarray
    task: str = "classification"

    @classmethod
    def of(cls, name: str, X: Any, y: np.ndarray, task: str = "classification") -> Split:
        """The first three quarters against the rest."""
        cut = 3 * len(X) // 4
        return cls(name, X[:cut], y[:cut], X[cut:], y[cut:], task)


def from_file(path: Path, most: int | None = 8000, seed: int = 0) -> Split:
    """A random sample of the distinct rows of an .npz file: X, y and task, or X and label."""
    with np.load(path) as saved:
        X, task = saved["X"], str(saved.get("task", "classification"))
        y = saved["y"] if "y" in saved else np.unique(saved["label"], return_inverse=True)[1]
    rows = np.random.default_rng(seed).permutation(len(X))[:most]
    X, y = np.ascontiguousarray(X[rows], dtype=np.float32), y[rows]
    first = np.sort(np.unique(X.view(f"V{X[0].nbytes}"), return_index=True)[1])
    return Split.of(path.stem, X[first], y[first], task)


def tables(folder: Path, most: int = 8000) -> Iterator[Split]:
    """Every set in a folder of .npz files."""
    return (from_file(path, most) for path in sorted(folder.glob("*.npz")))


def mixed(folder: Path, most: int | None, turn: int = 0) -> Iterator[Split]:
    """Every set in a folder of Parquet files, as frames. The column `target` is y.

    Each turn holds back another quarter.
    """
    import pandas as pd

    for path in sorted(folder.glob("*.parquet")):
        frame = pd.read_parquet(path).sample(frac=1, random_state=0)[:most]
        frame = frame.iloc[np.roll(np.arange(len(frame)), turn * len(frame) // 4)]
        y = frame.pop("target").to_numpy()
        yield Split.of(
            path.stem, frame, y, "regression" if y.dtype.kind == "f" else "classification"
        )


def fashion_mnist(folder: Path) -> Split:
    """The 60,000 and 10,000 images, from the four IDX files."""

    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    parts = []
    for part in ("train", "t10k"):
        parts.append(read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784).astype(np.float32))
        parts.append(read(f"{part}-labels-idx1-ubyte.gz", 8).astype(int))
    return Split("fashion_mnist", parts[0], parts[1], parts[2], parts[3])


def synthetic(rows: int, columns: int = 50, classes: int = 10, new: int = 10_000) -> Split:
    """Overlapping classes in 12 hidden dimensions, bent into the columns, with noise."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows + new)
    centres = rng.standard_normal((classes, 12), np.float32)
    mix = rng.standard_normal((12, columns), np.float32) / 5
    X = np.empty((rows + new, columns), np.float32)
    for block in np.array_split(np.arange(len(X)), X.size // 2**22 + 1):
        hidden = 1.2 * centres[y[block]] + rng.standard_normal((len(block), 12), np.float32)
        X[block] = np.tanh(hidden @ mix) + 0.1 * rng.standard_normal(X[block].shape, np.float32)
    return Split(f"synthetic {rows:,} x {columns}", X[:rows], y[:rows], X[rows:], y[rows:])


def standardised(data: Split, spread: bool = True) -> Split:
    """Centred columns, of unit variance if `spread`, and outputs too if there are several."""
    scaler = StandardScaler(with_std=spread).fit(data.X)
    y = data.y if data.y.ndim == 1 else StandardScaler().fit_transform(data.y)
    return replace(data, X=scaler.transform(data.X), y=y, X_new=scaler.transform(data.X_new))
