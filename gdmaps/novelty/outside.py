"""The outside score: several signs of a strange row, each as a surprise, in one number."""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import namespace
from gdmaps.gradients.field import Field
from gdmaps.graph.geometry import Geometry, Located
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.warp import Warp
from gdmaps.novelty.company import Company
from gdmaps.novelty.envelope import Envelope
from gdmaps.novelty.oddity import Oddity

NEAR_ROWS, NEAR_ANCHORS, PROBES = 10, 5, 4
LOCAL = 0.8  # the power of the local reach that a distance is judged against
ALONE = 3.0  # what one sign's surprise loses, in nats, for standing alone
DISCARDED, ABSENT = 3, 5  # the envelope's first sign; that of gaps and unseen labels
OF_THE_FIELD = slice(1, DISCARDED)
GEOMETRIC = (True, False, False, True, False, False, False)  # the signs from the input geometry
OF_A_BATCH = (True, False, False, True, True, False, True)  # those that its noise changes
HALF_BELIEVED = 2.0  # nats past the threshold, at which confidence is capped halfway to the prior
# Among several classes, a row just outside is often of a new one. Of two, it is seldom of a third.
YES_OR_NO_GRACE = 4.0  # nats
TOWARDS_A_TIE = 0.95
MATCHED_LEVELS = (0.5, 0.8)  # the quantiles by which a new batch's signs are scaled


@dataclass(frozen=True)
class Signs:
    """How the signs are measured. In order, they are:

    0. the distance to the nearest fitted rows, over that which is usual there;
    1, 2. `Oddity.parts`, or 0 without one;
    3 to 6. `Envelope.parts`.

    held, reaches : the signs of the first distinct rows, the *anchors*, and that distance, when
        they were held out
    in_sample : what to add to the signs of the other rows below `sampled`, which also shaped the
        components
    """

    held: Array
    reaches: Array
    oddity: Oddity | None
    envelope: Envelope
    in_sample: Array
    sampled: int

    def of(
        self, geometry: Geometry, field: Field | None, rows: Located, values: Array | None
    ) -> Array:
        """The signs (n, 7) of rows, at which the field has these values."""
        xp, projection = namespace(rows.points), geometry.projection
        is_twin, odd = rows.share > 0.5, xp.zeros((len(rows.points), 2))
        own = xp.where(is_twin, rows.twins, -1)
        anchors = NeighborIndex.build(geometry.index.points[: len(self.reaches)])
        usual = usual_reach(anchors, self.reaches, rows.points, own)
        if self.oddity is not None and field is not None and values is not None:
            values = xp.where(is_twin[:, None], field.held_out[rows.twins], values)
            odd = self.oddity.parts(field, values)
        distance = reach(geometry.index, rows.points, own) / usual
        rest = self.envelope.parts(rows.X, projection.warp, projection.basis)
        signs = xp.concatenate([distance[:, None], odd, rest], axis=1)
        signs += (is_twin & (rows.twins < self.sampled))[:, None] * self.in_sample
        anchored = xp.flatnonzero(is_twin & (rows.twins < len(self.held)))
        held = self.held[rows.twins[anchored]]
        # A gap reads as the median, so it can make a row the twin of one that had none.
        held[:, ABSENT] = xp.maximum(held[:, ABSENT], signs[anchored, ABSENT])
        signs[anchored] = held
        return signs


@dataclass(frozen=True)
class Outside:
    """From signs to a score, which is above 1 for a twentieth of the rows like the fitted ones.

    surprise : maps each sign to -log of the share of held-out rows that reach it
    pooled : each sign's weight in the sum by which several weak ones add up
    prior : the probabilities that far rows fall back on; None for numbers
    company : in a new batch, the scores of its other rows
    """

    signs: Signs
    surprise: Warp
    pooled: Array
    threshold: float
    prior: Array | None
    company: Company | None = None

    def score(
        self, geometry: Geometry, field: Field | None, rows: Located, values: Array | None
    ) -> Array:
        """Of rows at which the field has these values."""
        return self.of_signs(self.signs.of(geometry, field, rows, values), rows.points)

    def of_signs(self, signs: Array, points: Array) -> Array:
        """The score of rows with these signs, at these points of the input geometry."""
        scores = self.total(signs) / self.threshold
        return scores if self.company is None else self.company(scores, points)

    def doubted(
        self, p: Array, geometry: Geometry, field: Field, rows: Located, values: Array, lost: Array
    ) -> Array:
        """Probabilities, nearer to the prior as rows lie farther outside.

        A gap or a new label may be in a column that does not matter. So neither counts here as a
        sign, nor does the distance that it makes. Gaps count by the importance `lost` with them.
        """
        if self.prior is None:
            return p
        signs = self.signs.of(geometry, field, rows, values)
        xp, absent = namespace(p), self.surprise(signs)[:, ABSENT, None] > ALONE
        signs[:, ABSENT] = 0
        signs = xp.where(absent & xp.asarray(GEOMETRIC), self.surprise.fill, signs)
        grace = YES_OR_NO_GRACE * (self.prior.shape[-1] == 2)
        excess = (self.threshold * (self.of_signs(signs, rows.points) - 1) - grace).clip(0)
        belief = (1 - lost**2) / (1 + excess / HALF_BELIEVED)
        far = xp.flatnonzero(belief < 1)
        p[far] = capped(p[far], self.prior, belief[far])
        return p

    def like(self, signs: Array, weights: Array, points: Array) -> Outside:
        """For a new batch, in main memory, whose usual rows have these signs and weights.

        A batch has noise of its own. So a sign's scale is moved to put those rows' middle where
        the held-out rows' is, and stretched if they vary more. The field's signs keep theirs.
        """
        held = self.signs.held
        levels = np.array(MATCHED_LEVELS)
        middle, upper = np.quantile(held, levels, axis=0)
        own, high = np.array([quantiles(sign, weights, levels) for sign in signs.T]).T
        stretch = ((upper > middle) * (high - own) / (upper - middle + 1e-30)).clip(1)
        changed = np.array(OF_A_BATCH)
        own, stretch = np.where(changed, own, middle), np.where(changed, stretch, 1)
        knots = own[:, None] + stretch[:, None] * (self.surprise.knots - middle[:, None])
        alone = replace(self, surprise=Warp(knots, self.surprise.heights, knots[:, 0]))
        return replace(alone, company=Company.of(points, alone.of_signs(signs, points)))

    def blind_to_gaps(self) -> Outside:
        """For rows whose gaps are columns that were not measured, and say nothing of the row."""
        envelope = replace(self.signs.envelope, gaps=0 * self.signs.envelope.gaps)
        return replace(self, signs=replace(self.signs, envelope=envelope))

    def total(self, signs: Array) -> Array:
        """The pooled surprise, or that of the strongest sign. Roots favour signs that agree."""
        surprises = self.surprise(signs).clip(0)
        pooled = (surprises**0.5 @ self.pooled) ** 2
        return namespace(signs).maximum(pooled, surprises.max(axis=1) - ALONE)


@dataclass(frozen=True)
class Distant:
    """The score of a model from format version 1, which holds nothing to calibrate one with.

    It is the distance to the two nearest fitted rows, over the 99th percentile of that among them.
    """

    def score(
        self, geometry: Geometry, field: Field | None, rows: Located, values: Array | None
    ) -> Array:
        """As `Outside.score`."""
        xp, index, n = namespace(rows.points), geometry.index, len(geometry.index.points)
        own = index.own_neighbors(k := min(2, n - 1), xp.arange(min(n, 1000)), probes=16)[1]
        distances = index.query(rows.points, k + 1, probes=16)[1] ** 0.5
        fitted, new = distances[:, 1:].mean(axis=1), distances[:, :-1].mean(axis=1)
        usual = xp.quantile((own**0.5).mean(axis=1), 0.99)
        return (rows.share * fitted + (1 - rows.share) * new) / usual


def reach(index: NeighborIndex, points: Array, own: Array) -> Array:
    """The mean distance from points to their nearest indexed ones, other than `own`."""
    k = min(NEAR_ROWS, max(1, len(index.members) // 4))
    return (index.query(points, k, own, PROBES)[1] ** 0.5).mean(axis=1)


def usual_reach(anchors: NeighborIndex, reaches: Array, points: Array, own: Array) -> Array:
    """The mean reach of the anchors nearest to each point."""
    k = min(NEAR_ANCHORS, max(1, len(anchors.members) - 1))
    local = reaches[anchors.query(points, k, own)[0]].mean(axis=1) / reaches.mean()
    return reaches.mean() * (local + 1e-3) ** LOCAL


def quantiles(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Of weighted values."""
    order = np.argsort(values)
    shares = np.cumsum(weights[order]) / weights.sum()
    return values[order[np.searchsorted(shares, levels).clip(max=len(values) - 1)]]


def capped(p: Array, prior: Array, belief: Array) -> Array:
    """Probabilities of classes or of labels, moved towards the prior as far as a cap requires.

    The cap on the likeliest answer lies between its prior, at belief 0, and certainty, at 1. They
    stop short of the point at which another answer would become the likeliest.
    """
    xp = namespace(p)
    pairs = p[:, None] if prior.ndim == 1 else xp.stack([1 - p, p], axis=2)
    likeliest, prior = pairs.argmax(axis=2)[:, :, None], xp.broadcast_to(prior, pairs.shape)
    top, usual = (xp.take_along_axis(each, likeliest, 2) for each in (pairs, prior))
    room = belief[:, None, None] * (1 - usual)
    step = 1 - room / xp.maximum(top - usual, room + 1e-300)
    lead, lag = top - pairs, (prior - usual).clip(0)
    tie = xp.where(lag > 0, lead / (lead + lag + 1e-300), 1).min(axis=2, keepdims=True)
    pairs = pairs + xp.minimum(step * (top > usual), TOWARDS_A_TIE * tie) * (prior - pairs)
    return pairs[:, 0] if pairs.shape[1] == 1 else pairs[:, :, 1]
