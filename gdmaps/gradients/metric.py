"""Stage 1: learn the coordinates in which a kernel model predicts the target best.

Rounds climb the pilot cells' marginal likelihood: first a weight for each column, then a
stretch along each column, then a full linear map. Rows that the likelihood never saw decide
what is kept.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.device import Array, dense, namespace, to_host
from gdmaps.gradients.kernel_ridge import Kernel
from gdmaps.gradients.pilot import Pilot, Trial
from gdmaps.inputs.columns import head, square_roots, with_quantile_knots
from gdmaps.inputs.labels import Labels
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.projection import Projection, gram_eigenpairs
from gdmaps.inputs.warp import Warp

MOST_WEIGHED = 2048  # columns that get a weight each; wider data starts from its components
MOST_STRETCHED = 64
MOST_COORDINATES = 128
FEWEST_LABELS = 20  # below this nothing can be validated
FEW_LABELS = 600
P = dict(colrounds=16, fullrounds=8, warprounds=8, z=1.0, leak=1.0, gain=1.0, patience=3, ridgemin=1e-4, fgain=0.5, wgain=1.0, roughmin=1e-3, prior=0.3, debug=0, root=1, r0=0.06, rg=10.0, rfloor=3e-3, w0=1.7, wp=0.6)


@dataclass(frozen=True)
class Candidate:
    """Coordinates and a kernel, with their trial."""

    projection: Projection
    kernel: Kernel
    z: Array
    trial: Trial


class Steps:
    """Turns pairs of likelihood terms into steps in log space that grow while they agree."""

    def __init__(self, gain: float, most: float) -> None:
        self.gain, self.most = gain, most
        self.previous: Array = 0.0

    def __call__(self, signal: Array) -> Array:
        agreement = np.tanh(1e3 * signal * self.previous)
        self.gain = self.gain * np.where(agreement > 0, 1 + 0.3 * agreement, 1 + 0.5 * agreement)
        self.previous = signal
        return self.most * np.tanh(self.gain * signal / self.most)


def contrast(asked: Array, cost: Array, floor: Array = 1e-30) -> Array:
    """About log(asked / cost), but bounded, and defined when a term is negative."""
    return 2 * (asked - cost) / (np.abs(asked) + np.abs(cost) + floor)


class Search:
    """The best candidate so far, and the rounds that try to beat it."""

    def __init__(self, X: Array, pilot: Pilot, seen_share: float) -> None:
        self.X, self.pilot, self.seen_share = X, pilot, seen_share
        self.kernel_steps = Steps(np.array([1.0, P["rg"], 2.0]), 1.5)

    def attempt(self, projection: Projection, kernel: Kernel, z: Array = None) -> Candidate:
        z = projection(self.X, self.pilot.y.dtype) if z is None else z
        return Candidate(projection, kernel, z, self.pilot.trial(z, kernel))

    def loss(self, candidate: Candidate) -> float:
        """The loss of a candidate that was not learned. Leave-one-out does not respect groups."""
        trial = candidate.trial
        return trial.unseen.sum() + (0 if self.pilot.grouped else trial.seen.sum())

    def best_start(self, projections: list[Projection]) -> Candidate:
        """The projection that predicts best, with a kernel that suits it."""
        few = self.pilot.rows.size <= FEW_LABELS or self.pilot.grouped
        ridges = (0.003, 0.03, 0.3) if few else (0.03,)
        trials = [self.attempt(p, Kernel(P["w0"], P["r0"], ridge)) for p in projections for ridge in ridges]
        best = min(trials, key=self.loss)
        for _ in range(2):
            tuned = self.attempt(best.projection, self.next_kernel(best), best.z)
            if self.loss(tuned) > self.loss(best):
                break
            best = tuned
        return best

    def next_kernel(self, current: Candidate) -> Kernel:
        wider, rougher, noisier = np.exp(self.kernel_steps(contrast(*current.trial.moves)))
        kernel = current.kernel
        width = float(np.clip(kernel.width / wider**P["wp"], 0.8, 6))
        return Kernel(
            width,
            float(np.clip(kernel.roughness * rougher, P["roughmin"], 1)),
            float(np.clip(kernel.ridge * noisier, P["ridgemin"] + P["rfloor"] * kernel.roughness, 10)),
        )

    def merit(self, candidate: Candidate, base: Candidate) -> float:
        """The share of loss saved on unseen rows, less its noise and any gain on seen rows alone."""
        new, old = candidate.trial, base.trial
        before, after = old.unseen.mean() + 1e-30, new.unseen.mean() + 1e-30
        noise = (new.unseen - after / before * old.unseen).std() / before / np.sqrt(len(new.unseen))
        leak = max(0, 1 - new.seen.mean() / (old.seen.mean() + 1e-30) * before / after)
        # Where next to no loss is left, there is next to none to hide.
        leak *= self.seen_share * min(1, after / (0.03 * self.pilot.variance + 1e-30))
        return 1 - after / before - P["z"] * noise - leak

    def climb(self, base: Candidate, rounds: Iterator[Candidate], most: int, patience: int = 2) -> Candidate:
        best, best_merit, stale = base, 0.0, 0
        lowest = base.trial.unseen.mean()
        for _, candidate in zip(range(most), rounds, strict=False):
            merit = self.merit(candidate, base)
            if P["debug"]: print(rounds.__name__, f"{candidate.trial.seen.mean():.4f} {candidate.trial.unseen.mean():.4f} {merit:.3f}", f"w{candidate.kernel.width:.1f} r{candidate.kernel.roughness:.3f} l{candidate.kernel.ridge:.4f}")
            if merit > best_merit:
                best, best_merit = candidate, merit
            loss = candidate.trial.unseen.mean()
            stale = 0 if loss < 0.99 * lowest else stale + 1
            lowest = min(lowest, loss) if stale == 0 else lowest
            if stale >= patience:
                break
        return best

    def column_rounds(self, current: Candidate) -> Iterator[Candidate]:
        xp, steps = namespace(self.pilot.y), Steps(P["gain"], 0.8)
        while True:
            warp = current.projection.warp
            z = self.pilot.fitted(current.z)
            asked, cost = to_host(xp.einsum("tij,ij->tj", current.trial.pulls, z)).astype(float)
            signal = contrast(asked / abs(asked.sum()), cost / abs(cost.sum()))
            factors = np.exp(steps(signal))
            factors = xp.asarray(factors / factors.mean())
            z = current.z * factors.astype(z.dtype)
            yield (current := self.attempt(Projection(warp.scaled(factors)), self.next_kernel(current), z))

    def stretch_rounds(self, current: Candidate, quantiled: Warp) -> Iterator[Candidate]:
        xp, steps = namespace(self.pilot.y), Steps(P["wgain"], 0.8)
        knots = quantiled.knots
        X = self.pilot.fitted(self.X)
        X = xp.where(xp.isnan(X), quantiled.fill, X).T
        ramps = (X[:, :, None] - knots[:, None, :-1]) / xp.maximum(xp.diff(knots), 1e-300)[:, None]
        ramps = xp.clip(ramps, 0, 1).astype(self.pilot.y.dtype)
        rises = xp.diff(current.projection.warp(knots.T).T)
        while True:
            pulls = current.trial.pulls.transpose(2, 0, 1)
            asked, cost = to_host((pulls @ ramps) * rises[:, None]).swapaxes(0, 1)
            asked, cost = asked / abs(asked.sum()), cost / abs(cost.sum())
            # A bin with little evidence of its own follows its column.
            asked, cost = (t + P["prior"] * t.mean(axis=1, keepdims=True) for t in (asked, cost))
            rises = rises * xp.asarray(np.exp(steps(contrast(asked, cost))))
            projection = Projection(quantiled.with_rises(rises))
            yield (current := self.attempt(projection, self.next_kernel(current)))

    def full_rounds(self, current: Candidate) -> Iterator[Candidate]:
        xp = namespace(self.pilot.y)
        while True:
            z = self.pilot.fitted(current.z)
            asked, cost = to_host((z - z.mean(axis=0)).T @ current.trial.pulls).astype(float)
            asked, cost = ((m + m.T) / abs(2 * np.trace(m) + 1e-30) for m in (asked, cost))
            values, vectors = np.linalg.eigh(cost)
            values = np.abs(values) + 1e-4 * np.abs(values).max() + 1e-30
            scaled = vectors / np.sqrt(values)
            signal, axes = np.linalg.eigh(scaled.T @ (asked - cost) @ scaled)
            factors = np.exp(P["fgain"] * contrast(1 + signal, 1))
            step = (scaled @ axes * factors) @ (axes.T @ (vectors * np.sqrt(values)).T)
            step = xp.asarray(step)
            projection, z = current.projection.then(step), current.z @ step.astype(z.dtype)
            yield (current := self.attempt(projection, self.next_kernel(current), z))


def learn_metric(
    rows: Rows, labels: Labels, rescale: bool, rng: np.random.Generator
) -> tuple[Projection, Kernel]:
    """The projection and kernel for the field. If `rescale`, other scalings are tried as starts."""
    xp, X, d = namespace(rows.points), rows.X, rows.X.shape[1]
    labelled = xp.flatnonzero(labels.weights > 0)
    warp = rows.projection.warp
    if len(labelled) < FEWEST_LABELS:
        return rows.projection, Kernel()
    pilot = Pilot.choose(rows.points[labelled], labels, labelled)
    sample = X[pilot.rows.ravel()]
    seen_share = len(pilot.rows) * pilot.n_fit / len(labelled)
    search = Search(dense(sample) if d <= MOST_WEIGHED else sample, pilot, seen_share)
    most = MOST_COORDINATES * (2 if len(labelled) <= 2500 else 1)

    starts = [warp]
    if rescale and d <= MOST_WEIGHED:
        starts.append(rows.columns.linear(standardise=not rows.scaled))
    if rescale and d > MOST_STRETCHED and not rows.scaled and P["root"]:
        starts.append(square_roots(warp))
    if d <= MOST_STRETCHED:
        quantiled, shares = with_quantile_knots(warp, dense(head(X)))
        if rescale:
            starts.append(quantiled.with_rises(shares))
    projections = [Projection(start) for start in starts]
    if d > MOST_WEIGHED:
        projections = [p.narrowed(X, most, rng) for p in projections]
    start = best = search.best_start(projections)
    if 1 < d <= MOST_WEIGHED:
        best = search.climb(best, search.column_rounds(best), P["colrounds"], P["patience"])
    if d <= MOST_STRETCHED:
        best = search.climb(best, search.stretch_rounds(best, quantiled), P["warprounds"])
    if len(labelled) <= FEW_LABELS and d >= 20:
        rival = search.best_start(_unsupervised_starts(rows, rng))
        if search.loss(rival) < search.loss(start) * (1 - max(0.02, search.merit(best, start))):
            best = rival
    if best.projection.width > most:
        best = search.attempt(best.projection.narrowed(X, most, rng), best.kernel)
    if 1 < best.projection.width <= len(pilot.rows) * pilot.n_fit / 4:
        best = search.climb(best, search.full_rounds(best), P["fullrounds"])
    return best.projection, best.kernel


def _unsupervised_starts(rows: Rows, rng: np.random.Generator) -> list[Projection]:
    """Few leading components of all the rows, and whitened ones: they need no labels."""
    xp = namespace(rows.points)
    broad = rows.projection
    if rows.X.shape[1] <= MOST_COORDINATES:
        broad = Projection(broad.warp)
    z = broad(head(rows.X))
    values, axes = gram_eigenpairs(z - z.mean(axis=0))
    leading = [broad.then(axes[:, :count]) for count in (1, 2, 4, 10, 25) if count < len(values)]
    return [*leading, broad.then(axes / xp.sqrt(values + 1e-6 * values[0]))]
