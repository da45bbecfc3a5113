"""The lift: each row as one point (space, g f), among which neighbours are searched."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import namespace
from gdmaps.gradients.field import Field
from gdmaps.gradients.softmax import Softmax
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.projection import Projection

# Neighbourhood radii that one standard error of the field is worth. Classes only have to fall on
# the right side of a boundary, so need less than a number does.
CLASS_GAIN, OUTPUT_GAIN = 0.67, 1.25
SPAN = 1.6  # and the radii that one deviation of the field is worth, if its skill is near 0


@dataclass(frozen=True)
class Lift:
    """The map from a row's place x in the input geometry, and its field value f, to its point.

    The point is (scale * x, gain * f), and its first `width` columns have total variance 1.
    reach : the radius of a neighbourhood in those columns
    lean : from 0 to 1, how far both the caller and the field's skill favour the target
    emphasis : what scarce labels multiply the supervision by; 1 if every row has a label
    projection : gives x, if that is not the input geometry; see `fading.faded`
    """

    width: int
    scale: float
    gain: float
    reach: float
    lean: float
    emphasis: float
    projection: Projection | None

    @classmethod
    def fit(
        cls,
        geometry: NeighborIndex,
        projection: Projection | None,
        field: Field,
        supervision: float,
        k: int,
    ) -> Lift:
        """Weigh the field against the geometry."""
        x = geometry.points
        scale = float(x[:4096].var(axis=0).sum()) ** -0.5
        squares = geometry.own_neighbors(k, namespace(x).arange(min(len(x), 256)), probes=16)[1]
        reach = scale * float(squares[:, -1].mean()) ** 0.5
        emphasis = _emphasis(x, field)
        supervision *= emphasis
        sharp = (CLASS_GAIN if isinstance(field.link, Softmax) else OUTPUT_GAIN) / field.noise
        weak = SPAN * (1 - field.skill) / (float(field.lifted().var(axis=0).sum()) + 1e-12) ** 0.5
        gain = supervision * field.trust * reach * float(np.hypot(sharp, weak))
        lean = field.trust * min(1, supervision)
        return cls(x.shape[1], scale, gain, reach, lean, emphasis, projection)

    def points(self, x: Array, f: Array) -> Array:
        """The lifted points, in x's precision."""
        return namespace(x).concatenate([self.scale * x, (self.gain * f).astype(x.dtype)], axis=1)


def _emphasis(x: Array, field: Field) -> float:
    """With few labels, lean on whichever of the geometry and the field knows more.

    If near rows already share labels, the unlabelled rows carry them better than a field fitted
    to the few. If not, the geometry only puts noise between a row and the nearest labelled ones.
    """
    xp = namespace(x)
    rows = xp.flatnonzero(field.labelled)
    if len(rows) == len(x) or len(rows) < 20 or field.skill == 0:
        return 1.0
    share, rows = len(rows) / len(x), rows[:4096]
    y = field.means[rows, : field.link.lifted_width]
    y = y - y.mean(axis=0)
    near = y[NeighborIndex.build(x[rows]).own_neighbors(5)[0]].mean(axis=1)
    near -= near.mean(axis=0)
    skill = max(0, float((near * y).sum())) ** 2 / (float((near**2).sum() * (y**2).sum()) + 1e-30)
    return float(max(share, 0.05) ** np.clip(2 * skill / field.skill - 1, -0.5, 1))
