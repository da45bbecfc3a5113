"""How the plots and the report colour rows, and which rows they draw."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.compute.transfer import on_host
from gdmaps.errors import InputError, Parameter
from gdmaps.inputs.record import Record
from gdmaps.inputs.targets import as_array, is_categorical, is_missing, plain_dtype

# Okabe and Ito's palette without its black, then five of Paul Tol's: both suit colour blindness.
PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442",
    "#332288", "#882255", "#999933", "#117733", "#44AA99",
)  # fmt: skip
UNLABELLED = "#BBBBBB"


@dataclass(frozen=True)
class Colouring:
    """Rows as indices into `classes` (-1 for none), or as numbers (NaN for none)."""

    values: np.ndarray
    classes: tuple[str, ...] | None

    @classmethod
    def of(cls, given: Any) -> Colouring:
        """Text, booleans, categoricals and a few whole numbers are classes."""
        values = as_array(on_host(given))
        if values.ndim != 1:
            raise InputError(
                Parameter("color"), f" needs one value for each row, but has shape {values.shape}."
            )
        missing = is_missing(values)
        known = plain_dtype(values[~missing])
        names, codes = np.unique(known, return_inverse=True)
        few = known.dtype.kind in "iu" and len(names) <= len(PALETTE)
        categorical = few or is_categorical(given) or known.dtype.kind not in "iufM"
        result = np.full(len(values), -1 if categorical else np.nan)
        if known.dtype.kind == "M":
            known = 1970 + known.astype("M8[D]").astype(float) / 365.2425
        result[~missing] = codes if categorical else known
        return cls(result, tuple(map(str, names)) if categorical else None)

    @classmethod
    def by_target(cls, record: Record) -> Colouring:
        """The fitted rows by their class, or by their first output."""
        if (target := record.target) is None:
            return cls(np.full(len(record.distinct), -1), ())
        if target.classes is None:
            return cls(target.y[:, 0], None)
        return cls(target.y, tuple(map(str, target.classes)))

    def palette(self, positions: np.ndarray) -> list[str]:
        """A colour for each class. Once colours repeat, classes that share one lie far apart."""
        count = len(self.classes or ())
        if count <= len(PALETTE):
            return list(PALETTE[:count])
        centres, chosen = self.centres(positions), np.arange(count)
        for c in range(len(PALETTE), count):
            nearest = np.full(len(PALETTE), np.inf)
            np.minimum.at(nearest, chosen[:c], np.linalg.norm(centres[:c] - centres[c], axis=1))
            chosen[c] = nearest.argmax()
        return [PALETTE[i] for i in chosen]

    def centres(self, positions: np.ndarray) -> np.ndarray:
        """For each class, the position of its row that lies nearest to the class's median."""
        order = np.argsort(self.values, kind="stable")
        bounds = np.searchsorted(self.values[order], np.arange(len(self.classes or ()) + 1))
        centres = np.zeros((len(bounds) - 1, positions.shape[1]))
        for c, own in enumerate(np.split(positions[order], bounds)[1:-1]):
            if len(own):
                centres[c] = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
        return centres

    def limits(self) -> tuple[float, float]:
        """The ends of a colour scale, which a few wild values do not stretch."""
        low, high = np.nanquantile(self.values, [0.01, 0.99])
        return (low, high) if low < high else (np.nanmin(self.values), np.nanmax(self.values))

    def drawing_order(self, most: int) -> np.ndarray:
        """About `most` rows at most, rare classes among them, shuffled so that none is on top."""
        rng, n = np.random.default_rng(0), len(self.values)
        chance = np.full(n, most / n)
        if self.classes is not None:
            sizes = np.bincount(self.values + 1)[self.values + 1]
            chance = np.maximum(chance, min(100, most / max(1, len(self.classes)) / 4) / sizes)
        return rng.permutation(np.flatnonzero(rng.random(n) < chance))


def plane(embedding: np.ndarray) -> np.ndarray:
    """The first two coordinates; a single one is spread out by noise on a second axis."""
    if embedding.shape[1] > 1:
        return embedding[:, :2]
    noise = np.random.default_rng(0).uniform(-1, 1, len(embedding))
    return np.c_[embedding, 0.15 * np.ptp(embedding) * noise]
