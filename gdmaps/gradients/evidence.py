"""What the labels say of the distinct rows: which of them count, and for how much."""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.gradients.verdict import Units
from gdmaps.gradients.wild import wild_observations
from gdmaps.inputs.chance import chance_shares
from gdmaps.inputs.labels import Kin, Observations, truncated
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.targets import Target


@dataclass(frozen=True)
class Evidence:
    """The observations, and how they relate.

    chance_ties : whether any equal rows are separate observations
    wild : the input rows whose target is set aside
    own : for each input row, the share of its distinct row's weight that is left out with it. None
        unless there are chance ties.
    """

    target: Target
    seen: Observations
    kin: Kin
    chance_ties: bool
    wild: np.ndarray
    own: np.ndarray | None

    @classmethod
    def of(cls, rows: Rows, target: Target, weights: np.ndarray, kin: Kin) -> Evidence:
        """Gather the target and weights of the input rows."""
        used = np.flatnonzero(target.labelled & (rows.distinct >= 0))
        seen, of_row = Observations.of(rows.distinct[used], target.y[used], weights[used])
        shares = chance_shares(seen, rows.X, rows.roles)
        seen = replace(seen, counts=1 + shares * (seen.counts - 1))
        if shares.min() < 1:
            totals = np.bincount(seen.distinct, seen.weights)
            factors = truncated(totals)[seen.distinct] / totals[seen.distinct]
            seen = replace(seen, weights=seen.weights * factors)
        wild, own = np.zeros(len(seen.y), bool), None
        if target.kind == "regression":
            wild = wild_observations(rows, seen, kin)
        if ties := bool(shares.any()) and kin.groups is None:
            own = np.zeros(len(weights))
            own[used] = replace(seen, weights=seen.weights * ~wild).own_shares()[of_row]
        return cls(target, seen.only(~wild), kin, ties, used[wild[of_row]], own)

    def only(self, kept: np.ndarray) -> Evidence:
        """Some of the observations. If they are of one group, that is no longer left out whole."""
        seen, kin = self.seen.only(kept), self.kin
        if kin.groups is not None and np.ptp(kin.groups[seen.distinct]) == 0:
            kin = replace(kin, groups=None)
        return replace(self, seen=seen, kin=kin)

    def units(self) -> Units:
        """What was observed independently."""
        seen, together = self.seen, self.kin.units
        if self.chance_ties and together is None:
            return Units(np.arange(len(seen.y)), seen.weights, seen.counts)
        index = seen.distinct if together is None else together[seen.distinct]
        return Units(index, seen.weights, np.ones(len(index)))
