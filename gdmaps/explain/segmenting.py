"""The picture's groups, each with a name, a size, its target and its reasons."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gdmaps.compute.arrays import Matrix, is_sparse
from gdmaps.compute.threads import parallel
from gdmaps.explain.differences import means_of, shifts
from gdmaps.explain.naming import name_of
from gdmaps.explain.opening import are_fitted, background, opened, output_of, read_query
from gdmaps.explain.partition import Partition
from gdmaps.explain.rates import rates
from gdmaps.explain.reasoning import Reasoner, largest, signed
from gdmaps.explain.values import Column, in_words, index_of
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.sample import Sample
from gdmaps.model.fitted import FittedModel
from gdmaps.model.query import Query

NAMED_COLUMNS = 48  # that are tried in one name
FAVOUR = 0.02  # of the most important column, when a name is chosen
REASON_ROWS, REASONS = 128, 3


@dataclass(frozen=True, eq=False, repr=False)
class Segments:
    """The segments of a picture. It prints as a table, and its length is their number.

    Attributes
    ----------
    table : DataFrame
        One row for each segment, about its fitted rows. `name` is made of conditions, and `match`
        is their F1 score as a test of who is in it. `kind` is "group", or "slice" for a part of a
        continuum. Then come `rows` and their `share`. With a target there are the `rate` of a
        `class`, or the `mean`, with the `low` and `high` ends of a 95% interval, and the `reasons`:
        the largest mean contributions. Under precomputed distances the names are only numbers.
    labels : Series of int
        Each row's segment, as an index of `table`. All are -1 if there are no segments.
    """

    table: pd.DataFrame
    labels: pd.Series

    @property
    def names(self) -> pd.Series:
        """Each row's segment by name."""
        names = pd.Categorical.from_codes(self.labels, pd.Index(self.table["name"]))
        return pd.Series(names, self.labels.index, name="segment")

    def to_pandas(self) -> pd.DataFrame:
        """A copy of `table`.

        Returns
        -------
        DataFrame
        """
        return self.table.copy()

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        if not len(self):
            return "There are no segments: the rows form one cloud, with nothing to cut it by."
        table = self.table
        shown = {"rows": table["rows"].map("{:,}".format), "kind": table["kind"]}
        if "low" in table:
            measure = "rate" if "rate" in table else "mean"
            ends = table[[measure, "low", "high"]].to_numpy()
            if "class" in table and table["class"].nunique() == 1:
                measure = f"rate of {table['class'].iloc[0]}"
            elif "class" in table:
                shown["class"] = table["class"]
            shown[f"{measure} (95% interval)"] = [_span(each, "rate" in table) for each in ends]
        if table["match"].notna().any():
            shown["match"] = table["match"].map("{:.2f}".format)
        header, *rows = pd.DataFrame(shown).rename_axis(None).to_string().splitlines()
        lines = [f"{header}  name"]
        for row, name, why in zip(
            rows, table["name"], table.get("reasons", [""] * len(rows)), strict=True
        ):
            lines += [f"{row}  {name}", *[f"{' ' * len(row)}    why: {why}"] * bool(why)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return self.table.to_html(float_format=lambda v: in_words(v, "number", 3))


def _span(ends: np.ndarray, is_rate: bool) -> str:
    """To as many places as the interval's width makes worth reading."""
    value, low, high = ends.tolist()
    if value != value:
        return "no labels"
    width = high - low if 0 < high - low < np.inf else abs(value) / 100 or 1
    places = int(np.ceil(-np.log10(width / 2)))
    if is_rate:
        texts = [f"{v:.{max(places - 2, 0)}%}" for v in (value, low, high)]
    else:
        texts = [f"{round(v, places + 1):,.{max(places + 1, 0)}f}" for v in (value, low, high)]
    return "{} ({} to {})".format(*texts)


def segments(model: Any, X: Any = None, output: Any = None, *, batch: Any = None) -> Segments:
    """The groups that the picture shows, named by their values; or slices, if it is a continuum.

    The segments belong to the model, so fitted rows and new ones get the same. Noise gets none.

    Parameters
    ----------
    model : fitted GradientLayout or GradientDiffusionMap
        With a target or without.
    X : array, sparse matrix or data frame of shape (n_samples, n_features), optional
        The rows to label: fitted or new. A new row joins the fitted row nearest to where it is
        placed. By default the fitted rows.
    output : class or int, optional
        The class whose rate is given, or the position of an output. By default the second of two
        classes, each segment's commonest of more, or the first output.
    batch : as in `transform`, optional

    Returns
    -------
    Segments
        In order of their target, or without one of their size.

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> X[:100, 1] += 10
    >>> segments(GradientLayout(random_state=0).fit(X), X).table[["name", "rows"]].values.tolist()
    [['x1 < 5', 200], ['x1 ≥ 5', 100]]
    """
    with opened(model) as fitted:
        rows = None if X is None else read_query(fitted, X, batch)
        sample = background(fitted, None if rows is None else rows.matrix)
        return Segmentation.of(fitted, sample, output).of_rows(
            rows, None if X is None else index_of(X)
        )


@dataclass(frozen=True)
class Segmentation:
    """A model's segments, before any rows are asked about. `table` is that of `Segments`."""

    table: pd.DataFrame
    found: _Found

    @classmethod
    def of(
        cls, fitted: FittedModel[Any], sample: Sample, output: Any = None, explained: bool = True
    ) -> Segmentation:
        """Unless `explained`, without the reasons, which take the longest."""
        fitted.picture()
        partition = Partition.of(fitted, sample)
        found = _Found(fitted, partition.labels)
        table = pd.DataFrame({"name": [], "match": [], "kind": [], "rows": [], "share": []})
        if len(partition.sliced):
            table = _described(found, partition.sliced, sample, output, explained)
            found = _Found(fitted, np.argsort(table.index)[partition.labels])
        return cls(table.reset_index(drop=True).rename_axis("segment"), found)

    def of_rows(self, rows: Query | None = None, index: Any = None) -> Segments:
        """With the labels of these rows, or else of the fitted ones."""
        if rows is None or are_fitted(self.found.fitted, rows.matrix):
            labels = self.found.of_fitted()
        else:
            labels = self.found.at(rows.coordinates)
        return Segments(self.table, pd.Series(labels, index, name="segment"))


@dataclass(frozen=True)
class _Found:
    """Each vertex's segment, and from that any row's."""

    fitted: FittedModel[Any]
    labels: np.ndarray

    def at(self, positions: np.ndarray) -> np.ndarray:
        index = NeighborIndex.build(np.ascontiguousarray(self.fitted.view.positions))
        return self.labels[index.query(positions, 1, probes=4)[0][:, 0]]

    def of_fitted(self) -> np.ndarray:
        vertices = self.fitted.view.kernel.graph.vertices
        labels = self.labels[vertices]
        if (unused := vertices < 0).any():
            labels[unused] = self.at(self.fitted.picture()[unused])
        return labels

    def of_sample(self, sample: Sample) -> np.ndarray:
        labels = self.labels[self.fitted.view.kernel.graph.of_distinct[sample.distinct]]
        if len(new := np.flatnonzero(sample.distinct < 0)):
            labels[new] = self.at(self.fitted.transform(sample.matrix[new]))
        return labels


def _described(
    found: _Found, sliced: np.ndarray, sample: Sample, output: Any, explained: bool
) -> pd.DataFrame:
    """The table, indexed by the partition's numbers, in its final order."""
    fitted, count = found.fitted, len(sliced)
    labels, of_sample, record = found.of_fitted(), found.of_sample(sample), fitted.record
    names, matches = zip(*_names(fitted, sample.matrix, of_sample, count), strict=True)
    table = pd.DataFrame(
        {"name": names, "match": matches, "kind": np.where(sliced, "slice", "group")}
    )
    table["rows"] = np.bincount(labels, minlength=count)
    table["share"] = np.bincount(labels, record.weights, count) / record.weights.sum()
    table = table.sort_values("share", ascending=False, kind="stable")
    if (target := record.target) is not None:
        measured, outputs = rates(record, labels, count, output_of(target, output))
        table = table.join(measured)
        if explained:
            table["reasons"] = pd.Series(_reasons(fitted, sample, of_sample, outputs))
        table["order"] = pd.Series(outputs)
        table = table.sort_values(
            ["order", measured.columns[-3]], ascending=[True, False], kind="stable"
        )
        table = table.drop(columns="order")
    if not fitted.space.schema.has_columns:
        table["name"] = [f"segment {k}" for k in range(count)]
    again = table.groupby("name").cumcount()
    table["name"] += (" (" + (again + 1).astype(str) + ")").where(again > 0, "")
    return table


def _names(
    fitted: FittedModel[Any], matrix: Matrix, labels: np.ndarray, count: int
) -> list[tuple[str, float]]:
    """Each from the columns whose means differ most between the segment and the rest."""
    space, predictor = fitted.space, fitted.predictor
    if not space.schema.has_columns:
        return [("segment", np.nan)] * count
    varying, members = np.flatnonzero(space.varying), labels == np.arange(count)[:, None]
    apart = space.schema.gather(shifts(space, matrix, means_of(labels, count)) ** 2)
    shares = np.ones(space.schema.count) if predictor is None else predictor.importances.shares
    favour = FAVOUR * np.sqrt(shares / shares.max())
    by_column: Any = matrix.tocsc() if is_sparse(matrix) else matrix

    def name(k: int) -> tuple[str, float]:
        if not members[k].any():
            return "a few rows", 0.0
        tried = np.sort(varying[np.argsort(-apart[k, varying], kind="stable")[:NAMED_COLUMNS]])
        columns = [Column.of(space.schema, by_column, j) for j in tried.tolist()]
        return name_of(members[k], columns, favour[tried])

    return list(parallel(name, range(count)))


def _reasons(
    fitted: FittedModel[Any], sample: Sample, labels: np.ndarray, outputs: np.ndarray
) -> list[str]:
    if not fitted.predictable or not fitted.space.schema.has_columns:
        return [""] * len(outputs)
    rows = np.concatenate([np.flatnonzero(labels == k)[:REASON_ROWS] for k in range(len(outputs))])
    own, names = labels[rows], fitted.space.schema.columns
    means = np.zeros((len(outputs), len(names)))
    sums = Reasoner.of(fitted, sample.matrix).sums(
        sample.matrix[rows], outputs[own], own, 1 / np.bincount(own)[own]
    )
    means[: len(sums)] = sums
    return [
        ", ".join(f"{names[j]} {signed(size)}" for j, size in zip(*row, strict=True) if size)
        for row in zip(*largest(means, REASONS), strict=True)
    ]
