"""How far the trend's effects are believed: prior variances by MacKay's fixed point."""

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import backend_of, namespace, to_host
from gdmaps.gradients.expansion import Centred
from gdmaps.gradients.steadying import STEADY, steadied
from gdmaps.gradients.steps import Steps
from gdmaps.inputs.labels import N_FOLDS, Labels

ROUNDS = 4  # the second tests the fine steps, and the third the coarse ones
# Starting priors of lines, coarse steps and fine ones. Fine steps can mimic coarse ones, with a far
# noisier gradient, so they start with what the others leave.
FIRST_CLAIM = (10, 100, 1)
EARNED = 1.0  # what a block of steps must add to the log marginal likelihood
POOLED = 0.3  # the weight, in parameters, of a prior on a variance


def block_ridge(
    sums: Centred, steps: Steps, owners: np.ndarray, allowed: np.ndarray
) -> tuple[np.ndarray, float]:
    """Coefficients with their constant (steps + 1, c), and the variance of the noise.

    Steps of one fineness and owner share a prior variance. A line is never dropped, and borrows
    from the other lines, since many weak ones add up. Other steps must earn their place, since they
    bend the gradient far more than the value.
    """
    solution, live = np.zeros(sums.cross.shape), np.flatnonzero(allowed)
    c, total = len(sums.squares), max(float(sums.squares.mean()), 1e-30)
    _, first, blocks = np.unique(
        3 * owners + steps.fineness, return_index=True, return_inverse=True
    )
    fineness, count, noise = steps.fineness[first], len(first), total / sums.weight / 2
    is_line, priors = fineness == 0, 2 * noise / count * np.take(FIRST_CLAIM, fineness)
    # Among more columns than rows, all of them fix each other, and the priors alone must choose.
    steady = STEADY * (sums.rows > len(np.unique(owners[live])))
    for done in range(ROUNDS if len(live) else 0):
        sizes, block = steps.sizes[live, None], blocks[live]
        gram, cross = sums.gram[live][:, live] * sizes * sizes.T, sums.cross[live] * sizes
        # The penalty takes the columns to be less correlated than they are.
        apart = owners[live, None] != owners[live]
        loosened = gram * np.where(apart, 1 / (1 + steady * noise * sums.weight / total), 1)
        inverse, ridge = _regularised_inverse(loosened, noise / priors[block])
        np.fill_diagonal(gram, np.diag(loosened))
        coefs = steadied(inverse.__matmul__, gram, cross, noise, sums.rows)
        solution[:], solution[live] = 0, coefs * sizes

        tested = np.unique(block[(fineness[block] == ROUNDS - 1 - done) & ~is_line[block]])
        parts = (np.flatnonzero(block == each) for each in tested)
        gains = [_gain(inverse[at][:, at], ridge[at], coefs[at], noise) for at in parts]
        live = live[~np.isin(block, tested[np.less(gains, EARNED)])]

        found = np.bincount(block, (1 - ridge * np.diag(inverse)).clip(1e-12), count)
        size = np.bincount(block, (coefs**2).mean(axis=1), count)
        left = total - (coefs * (2 * cross - gram @ coefs + ridge[:, None] * coefs)).sum() / c
        noise = max(left / max(sums.rows - found.sum(), 1), 1e-6 * total / sums.weight)
        pooled = POOLED * size[is_line].sum() / found[is_line].sum()
        priors = (size + is_line * POOLED / c * pooled) / (found + POOLED / c) + 1e-12 * noise
    return sums.with_levels(solution), noise


def _regularised_inverse(gram: np.ndarray, ridge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(gram + diag(ridge))^-1, and that ridge, raised as far as rounding in the sums requires."""
    diagonal = np.diag(gram).clip(0)
    for floor in (1e-6, 1e-4, 1e-2, 1):
        raised = ridge + floor * (diagonal + 1e-3)
        np.fill_diagonal(gram, diagonal + raised)
        if (inverse := backend_of("cpu").invert_positive(gram[None])) is not None:
            return inverse[0], raised
    raise FloatingPointError("The trend's equations could not be solved.")


def _gain(inverse: np.ndarray, ridge: np.ndarray, coefs: np.ndarray, noise: float) -> float:
    """What a block adds to the log marginal likelihood: its prior over its posterior, at 0."""
    cost = -coefs.shape[1] * np.linalg.slogdet(inverse * ridge)[1]
    return float((coefs * np.linalg.solve(inverse, coefs)).sum() / noise - cost) / 2


def shrunk_means(
    codes: Array, count: int, left: Array, labels: Labels, noise: np.ndarray
) -> np.ndarray:
    """Levels (count, models, c): each label's mean of what is `left`, shrunk by its evidence."""
    xp = namespace(left)
    weights = labels.weights[:, None] * (labels.folds[:, None] != xp.arange(N_FOLDS + 1))
    weights = (weights * (codes > 0)[:, None])[:, :, None]
    both = xp.concatenate([weights * left, weights], axis=2)
    sums = to_host(sum_by(codes, both.reshape(len(both), -1), count)).reshape(
        count, N_FOLDS + 1, -1
    )
    sums, sizes, ridge = sums[..., :-1], sums[..., -1], np.full(N_FOLDS + 1, 10.0)
    for _ in range(4 * ROUNDS):
        size = ((sums / (sizes + ridge)[..., None]) ** 2).mean(axis=2).sum(axis=0)
        ridge = noise * ((sizes / (sizes + ridge)).sum(axis=0) + POOLED) / (size + 1e-4 * noise)
    return sums / (sizes + ridge)[..., None]
