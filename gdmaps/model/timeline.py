"""Skill forward in time. Folds fill gaps between known dates, which is easier than forecasting."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import dense, namespace, to_host
from gdmaps.compute.threads import parallel
from gdmaps.gradients.evidence import Evidence
from gdmaps.gradients.fitting import Residuals
from gdmaps.gradients.nesting import fit_field
from gdmaps.inputs.labels import Kin
from gdmaps.inputs.record import Record
from gdmaps.inputs.rows import Rows
from gdmaps.model.predictor import Predictor
from gdmaps.model.reading import Input

MATTERS = 0.01  # the importance from which a date is looked into
FEWEST_DATED, MOST_DATED = 50, 6000
ORIGINS = (0.8, 0.9)  # the shares of the rows that the forecasts are made from


@dataclass(frozen=True)
class Timeline:
    """A sample of the labelled rows, in the order of the date that matters most.

    column : that date among the caller's columns
    rows, dates, values : each one's input row, its date, and its columns in the metric's units
    """

    column: int
    rows: Array
    dates: Array
    values: Array

    @classmethod
    def of(cls, data: Input, rows: Rows, record: Record, predictor: Predictor) -> Timeline | None:
        """None unless a date matters."""
        if (table := data.schema.table) is None or not predictor.field.verdict.predictable:
            return None
        shares = predictor.importances.shares * [read.kind == "date" for read in table.types]
        if shares.max() < MATTERS:
            return None
        column, xp = int(shares.argmax()), namespace(rows.points)
        dates = to_host(dense(data.matrix[:, [int(np.searchsorted(table.source, column))]]))[:, 0]
        used = np.setdiff1d(record.labelled_rows(), record.wild)
        used = used[~np.isnan(dates[used])]
        used = used[np.argsort(record.distinct[used], kind="stable")[:MOST_DATED]]
        if len(used) < FEWEST_DATED:
            return None
        used = used[np.argsort(dates[used], kind="stable")]
        return cls(column, xp.asarray(used), xp.asarray(dates[used]), dense(data.X[used]))

    def skill(self, record: Record, predictor: Predictor) -> float | None:
        """Of fresh fits on the earlier rows, over the next ones. None if the dates are too few."""
        target, weights = predictor.target, record.weights[self.rows]
        target, space = replace(target, y=target.y[self.rows]), predictor.space
        marks = self.dates[(np.array(ORIGINS) * len(self.dates)).astype(int)]
        cuts = np.unique([*np.searchsorted(self.dates, marks), len(self.dates)])

        def forecast(stretch: slice) -> np.ndarray:
            rng, earlier = np.random.default_rng(0), np.arange(len(weights)) < stretch.start
            varied = np.ptp(target.y[earlier], axis=0).max() > 0
            if not varied or len(np.unique(record.distinct[self.rows[earlier]])) < 10:
                return np.zeros((2, target.width))
            rows = Rows.of(self.values, earlier, space.scaled, False, space.schema.roles, rng)
            evidence = Evidence.of(rows, target, weights, Kin())
            field, _ = fit_field(rows, evidence, True, Residuals.cells, rng, nest=False)
            guess, own = target.bounded(field.respond(self.values[stretch])), weights[stretch]
            truth = target.as_response(target.y[stretch])
            mean = np.average(truth, axis=0, weights=own)
            return np.stack([own @ (truth - guess) ** 2, own @ (truth - mean) ** 2])

        stretches = [slice(a, b) for a, b in pairwise(cuts) if a > 0]
        sums = sum(parallel(forecast, stretches), np.zeros((2, target.width)))
        return target.skill(*sums) if sums[1].any() else None
