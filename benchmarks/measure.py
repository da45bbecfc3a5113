"""Timing and scoring."""

import logging
import multiprocessing
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from benchmarks.data import Split


def timed(task: Callable[..., Any], *arguments: Any, repeats: int = 1) -> tuple[Any, float]:
    """The task's result, and the median of its seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = task(*arguments)
        seconds.append(time.perf_counter() - start)
    return result, float(np.median(seconds))


@contextmanager
def stage_seconds(before: Callable[[], Any] = lambda: None) -> Iterator[Counter]:
    """Collect the seconds that gdmaps logs for each stage."""
    seconds: Counter = Counter()

    class Collect(logging.Handler):
        def emit(self, record: Any) -> None:
            seconds[record.args[0]] += record.args[1] + timed(before)[1]

    logger, handler = logging.getLogger("gdmaps"), Collect()
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    try:
        yield seconds
    finally:
        logger.removeHandler(handler)


def fit_and_place(model: Any, data: Split) -> tuple[Any, Any]:
    """The embeddings of the fitted and the new rows."""
    return model.fit_transform(data.X, data.y), model.transform(data.X_new)


def loss(predicted: np.ndarray, truth: np.ndarray, task: str) -> float:
    """The error rate, or 1 - R²."""
    if task == "classification":
        return float(np.mean(predicted != truth))
    return float(np.mean(((predicted - truth) ** 2).mean(axis=0) / truth.var(axis=0)))


def neighbour_loss(data: Split, fitted: np.ndarray, placed: np.ndarray | None) -> float:
    """The loss of 10 neighbours in the embedding: on new rows, or leave-one-out on fitted ones."""
    kind = KNeighborsClassifier if data.task == "classification" else KNeighborsRegressor
    predicted = kind(10).fit(fitted, data.y).predict(placed)
    return loss(predicted, data.y if placed is None else data.y_new, data.task)


def row(*cells: Any) -> None:
    """Print one row of a Markdown table."""
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def header(*names: str) -> None:
    """Start a Markdown table."""
    print()
    row(*names)
    row(*["---"] * len(names))


def in_new_process(task: Callable[..., Any], *arguments: Any) -> Any:
    """The task's result, from a process whose peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(task, *arguments).result()


def peak_gib() -> float:
    """This process's peak resident memory, on Linux."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 2**20
