"""Where the trend's smooth steps stand along each column. They owe nothing to the target."""

from typing import NamedTuple

import numpy as np

MOST_STEPS = 128  # fine ones along a column
COARSE_STEPS = 3
BOW = 60.0  # the size of each of the two steps that make a parabola
LINE_WIDTH = 8  # spans of its column: so wide a step is a straight line
BY_ROWS, BY_VALUES = 0.5, 0.35  # shares of the knots; the rest are evenly spaced


class Steps(NamedTuple):
    """Step i is tanh((z[columns[i]] - centres[i]) / widths[i]).

    sizes : factors that give the steps of one column and fineness a variance near 1 together
    fineness : 0 for a line, 1 for a coarse step and 2 for a fine one
    """

    columns: np.ndarray
    centres: np.ndarray
    widths: np.ndarray
    sizes: np.ndarray
    fineness: np.ndarray


def place_steps(sample: np.ndarray, most: int) -> Steps:
    """A line for each column of the sample, and up to about `most` steps in all."""
    found = [np.unique(column, return_counts=True) for column in sample.T]
    gaps = np.array([len(values) - 1 for values, _ in found])
    # The columns share the steps equally, but one of few values leaves its share to the others.
    counts = np.minimum(np.arange(MOST_STEPS + 1)[:, None], gaps * (gaps > COARSE_STEPS))
    spare = most - len(gaps) - (COARSE_STEPS + 2) * (gaps > 1).sum()
    fine = int((counts.sum(axis=1) <= spare).sum()) - 1
    rows = []
    for j, (values, repeats) in enumerate(found):
        span = float(np.ptp(values)) or 1.0
        unit = float(sample[:, j].std()) if gaps[j] > 1 else span
        middle, width = (values[0] + values[-1]) / 2, LINE_WIDTH * span
        rows.append(np.array([[j], [middle], [width], [width / unit], [0]]))
        wanted = (
            COARSE_STEPS * (gaps[j] > 1 and spare > -most / 2),
            fine * (min(fine, gaps[j]) > COARSE_STEPS),
        )
        if wanted[0]:
            rows.append(
                np.array([[j, j], values[[0, -1]], [2 * span, 2 * span], [BOW, BOW], [1, 1]])
            )
        for fineness, count in enumerate(wanted, 1):
            if count:
                knots = knots_among(values, repeats, int(count))
                lengths, each = np.diff(knots), np.ones(len(knots) - 1)
                shape = knots[:-1] + lengths / 2, lengths / fineness, each / len(each) ** 0.5
                rows.append(np.stack([j * each, *shape, fineness * each]))
    columns, centres, widths, sizes, finenesses = np.concatenate(rows, axis=1)
    return Steps(columns.astype(int), centres, widths, sizes, finenesses.astype(int))


def knots_among(values: np.ndarray, repeats: np.ndarray, count: int) -> np.ndarray:
    """Ends of up to `count` stretches, which are short where rows, or distinct values, crowd."""
    if len(values) <= count + 1:
        return values
    share = BY_ROWS * (np.cumsum(repeats) - repeats / 2) / repeats.sum()
    share += BY_VALUES * np.arange(len(values)) / len(values)
    share += (1 - BY_ROWS - BY_VALUES) * (values - values[0]) / np.ptp(values)
    at = np.searchsorted(share, np.linspace(share[0], share[-1], count + 1))
    return values[np.unique(at.clip(max=len(values) - 1))]
