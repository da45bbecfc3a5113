"""What batches add to a file, written and read."""

from gdmaps.graph.correction import Correction
from gdmaps.graph.offsets import Offsets
from gdmaps.inputs.batches import Batches
from gdmaps.persistence.entries import Entries, Saved, part


def batch_entries(batches: Batches | None) -> Entries:
    """Those of a record."""
    if batches is None:
        return part("rows", batches=None, batch_names=None, nested=False)
    return part("rows", batches=batches.codes, batch_names=batches.names, nested=batches.nested)


def batches_of(saved: Saved) -> Batches | None:
    """The reverse."""
    names, codes, nested = saved.take("rows", "batch_names batches nested")
    return None if codes is None else Batches(names, codes, nested)


def correction_entries(correction: Correction | None) -> Entries:
    """Those of a graph."""
    if correction is None:
        return {}
    own = {"gain": correction.gain, "levels": correction.levels, "batches": correction.batches}
    return part("correction", **vars(correction.offsets), **own)


def correction_of(saved: Saved) -> Correction | None:
    """The reverse."""
    if (names := saved["rows/batch_names"]) is None or len(names) == 1:
        return None
    offsets = Offsets(*saved.take("correction", "centres shifts spreads temperature"))
    return Correction(offsets, *saved.take("correction", "gain levels batches"))
