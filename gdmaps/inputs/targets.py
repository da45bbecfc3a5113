"""Whatever the caller passes as y, as classes or numbers with the unlabelled rows marked."""

from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from gdmaps.compute.arrays import is_sparse
from gdmaps.compute.device import to_host
from gdmaps.errors import InputError, InPython, Parameter, Row, blaming
from gdmaps.inputs.column_type import ColumnType

CLASS_LIMIT, OUTPUT_LIMIT = 5000, 256
LONG_LABEL = 64  # characters; NumPy's own text type would give every row room for the longest
_Y, _GO_WITHOUT = Parameter("y"), InPython(" Pass y=None for a plain diffusion map.")


@dataclass(frozen=True)
class Target:
    """The target of every input row.

    kind : "classification", "regression", "multilabel", or "whole numbers" until settled
    y : (n,) indices into `classes` with -1 for no label, or (n, outputs) numbers with NaN
    """

    kind: str
    y: np.ndarray
    classes: np.ndarray | None = None

    @property
    def labelled(self) -> np.ndarray:
        """Which rows have a label."""
        return self.y >= 0 if self.y.ndim == 1 else ~np.isnan(self.y).any(axis=1)

    @property
    def width(self) -> int:
        """The number of classes or outputs."""
        return self.y.shape[1] if self.classes is None else len(self.classes)

    def bounded(self, response: Any) -> Any:
        """A response within the range of its kind: a custom estimator's may stray from 0 to 1."""
        if self.kind == "regression":
            return response
        p = response.clip(1e-300, 1)
        return p if self.classes is None else p / p.sum(axis=1, keepdims=True)

    def choose(self, response: Any) -> Any:
        """The likeliest class's index, each label's yes or no, or the outputs."""
        if self.classes is not None:
            return response.argmax(axis=1)
        if self.kind == "multilabel":
            return response > 0.5
        return response[:, 0] if self.width == 1 else response

    def named(self, choice: Any) -> Any:
        """The result of `choose`, in the form that y had."""
        choice = choice if self.kind == "regression" else choice.astype(int)
        return choice if self.classes is None else self.classes[to_host(choice)]

    def as_response(self, y: np.ndarray) -> np.ndarray:
        """Some labels as the responses that would be exactly right."""
        return y if self.classes is None else 1.0 * (y[:, None] == np.arange(self.width))

    def skill(self, errors: np.ndarray, squares: np.ndarray) -> float:
        """From each response's summed squared errors, and squared distances from its mean."""
        if self.classes is not None:
            return max(0.0, 1 - float(errors.sum() / squares.sum()))
        return max(0.0, 1 - float((errors[squares > 0] / squares[squares > 0]).mean()))

    def without_rows(self) -> Target:
        """Only what kind of target this is."""
        return replace(self, y=self.y[:0].copy())

    def like(self, y: Any, unlabeled: Any) -> Target:
        """Other rows' labels, read as these were. An unknown class counts as no label."""
        labelled, known = labelled_values(y, len(y), unlabeled)
        if self.classes is None:
            return replace(self, y=_spread_over(labelled, known, np.nan))
        codes = np.searchsorted(self.classes, known[:, 0]).clip(max=len(self.classes) - 1)
        codes[self.classes[codes] != known[:, 0]] = -1
        return replace(self, y=_spread_over(labelled, codes, -1))

    def as_numbers(self) -> Target:
        """Whole numbers, read as amounts."""
        assert self.classes is not None
        values = np.where(self.y >= 0, self.classes[self.y].astype(np.float64), np.nan)
        return Target("regression", values[:, None])


def read_target(y: Any, n_rows: int, target_type: str, unlabeled: Any) -> Target:
    """Check y and read it as `target_type` says."""
    labelled, known = labelled_values(y, n_rows, unlabeled)
    if labelled.sum() < 2:
        raise InputError(
            _Y, f" has {labelled.sum()} labelled row(s), and at least 2 are needed.", _GO_WITHOUT
        )
    kind = _kind(known, target_type, is_categorical(y))
    if kind in ("regression", "multilabel"):
        return Target(kind, _spread_over(labelled, known, np.nan))
    classes, codes = np.unique(known[:, 0], return_inverse=True)
    target = Target(kind, _spread_over(labelled, codes.astype(np.int32), -1), classes)
    if is_auto(unlabeled) and kind == "classification":
        refuse_ambiguous_minus_one(target)
    return target


def columns_of(y: Any, target: Target | None) -> dict[str, ColumnType]:
    """The name and type of a series, or of each column of a frame, if the names are text."""
    names = tuple(y.columns) if hasattr(type(y), "columns") else (getattr(y, "name", None),)
    if target is None or not all(isinstance(name, str) and name for name in names):
        return {}
    read = ColumnType("number", unit=None)
    if target.classes is not None and target.classes.dtype.kind not in "biuf":
        read = ColumnType("label", labels=tuple(map(str, target.classes)))
    return dict.fromkeys(map(str, names), read)


def known_outputs(target: Target | None) -> int:
    """The classes or outputs that a target is sure to have. Whole numbers may be one output."""
    return 0 if target is None else 1 if target.kind == "whole numbers" else target.width


def is_auto(value: Any) -> bool:
    """Whether a parameter of any type is "auto"."""
    return isinstance(value, str) and value == "auto"


def labelled_values(y: Any, n_rows: int, unlabeled: Any) -> tuple[np.ndarray, np.ndarray]:
    """Which rows have a label, and those labels as a 2-D array of numbers or text."""
    values = as_column_array(y, n_rows, "y")
    missing = is_missing(values)
    if not is_auto(unlabeled) and not is_missing(np.array([unlabeled], object)).all():
        missing[~missing] = values[~missing] == unlabeled
    labelled = missing.sum(axis=1) == 0
    known = plain_dtype(values[labelled]).reshape(-1, values.shape[1])
    if known.dtype.kind == "f" and np.isinf(known).any():
        row = np.flatnonzero(labelled)[np.isinf(known).any(axis=1).argmax()]
        raise InputError(
            _Y, " is infinite in ", Row(int(row)), ". Use NaN to mark a row as unlabelled."
        )
    return labelled, known


def _spread_over(labelled: np.ndarray, known: np.ndarray, gap: float) -> np.ndarray:
    result = np.full((len(labelled), *known.shape[1:]), gap, np.int32 if gap == -1 else np.float64)
    result[labelled] = known
    return result


def as_column_array(values: Any, n_rows: int, name: str) -> np.ndarray:
    """A 2-D array with one row for each row of X."""
    if is_sparse(values):
        values = values.toarray()
    with blaming(name):
        array = as_array(values)
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(
            Parameter(name), f" should be a 1d or 2d array, but has shape {array.shape}."
        )
    if len(array) != n_rows:
        raise InputError(
            Parameter(name), f" has {len(array)} rows but X has {n_rows}. They must match."
        )
    return array.reshape(n_rows, -1)


def as_array(values: Any) -> np.ndarray:
    """The values with a masked one as None, and text as objects, among which NaN stays NaN."""
    if np.ma.is_masked(values):
        return np.where(values.mask, np.array(None), values.data)
    if type(values).__module__.startswith("polars"):  # Polars would pad its text
        return values.to_numpy()
    if isinstance(values, list | tuple):
        objects = np.array(values, dtype=object)
        if any(isinstance(value, str | bytes) for value in objects.ravel()):
            return objects
    return np.asarray(values)


def is_categorical(values: Any) -> bool:
    """Whether a pandas or Polars column is declared to hold categories."""
    return str(getattr(values, "dtype", "")).lower().startswith(("categor", "enum"))


def is_missing(values: np.ndarray) -> np.ndarray:
    """Which entries are NaN, NaT, None or pandas.NA."""
    if values.dtype != object:
        return values != values
    flags = [v is None or not isinstance(same := v == v, bool | np.bool_) or not same
             for v in values.ravel()]  # fmt: skip
    return np.array(flags, bool).reshape(values.shape)


def plain_dtype(values: np.ndarray) -> np.ndarray:
    """An object array as numbers if all of it is, and otherwise as text."""
    if values.dtype != object:
        return values
    kinds = set(map(type, values.ravel()))
    if all(issubclass(kind, Real | np.bool_ | Decimal) for kind in kinds):
        return values.astype(np.float64) if Decimal in kinds else np.array(values.tolist())
    if kinds <= {str} and max(map(len, values.ravel())) > LONG_LABEL:
        return values
    return values.astype(str)


def _kind(known: np.ndarray, target_type: str, categorical: bool) -> str:
    numeric = known.dtype.kind in "biuf"
    if known.dtype.kind in "cmM":
        raise InputError(_Y, f" has dtype {known.dtype}. Convert it to real numbers or to text.")
    if target_type == "regression":
        if not numeric:
            raise InputError(
                _Y,
                f" holds text, such as {str(known[0, 0])!r}, which cannot be a regression target. "
                "Convert it to numbers, or set ",
                Parameter("target_type", "classification"),
                ".",
            )
        return "regression"
    if known.shape[1] > 1:
        if numeric and np.isin(known, (0, 1)).all():
            return "multilabel"
        if target_type == "classification" or not numeric:
            raise InputError(
                _Y,
                f" has {known.shape[1]} columns of classes. Pass one column, or one column of "
                "0s and 1s for each label.",
            )
        return "regression"
    if target_type == "classification" or categorical or known.dtype.kind not in "iuf":
        return "classification"
    return "whole numbers" if (known == np.round(known)).all() else "regression"


def refuse_ambiguous_minus_one(target: Target) -> None:
    """Among class codes, -1 may be a class or scikit-learn's mark for an unlabelled row."""
    classes = target.classes
    assert classes is not None
    if classes.dtype.kind in "if" and classes[0] == -1 and classes.tolist() not in ([-1], [-1, 1]):
        raise InputError(
            _Y, " holds -1 beside other class codes. Set ", Parameter("unlabeled", -1),
            " if it marks rows without a label, or ", Parameter("unlabeled", None),
            " if it is a class.",
        )  # fmt: skip


def check_variation(target: Target, used: np.ndarray) -> None:
    """Refuse a target that has nothing to learn among the rows in use."""
    y = target.y[used & target.labelled]
    limit, what = (OUTPUT_LIMIT, "outputs") if target.classes is None else (CLASS_LIMIT, "classes")
    if target.width > limit and target.kind != "whole numbers":
        raise InputError(
            _Y,
            f" has {target.width} {what}, over the limit of {limit}. If it is not an ID, merge "
            "rare classes, or reduce outputs with PCA.",
        )
    if target.classes is None:
        if len(y) < 2 or (y == y[0]).all():
            raise InputError(_Y, " has only one value, so the target is constant.", _GO_WITHOUT)
        return
    sizes = np.bincount(y, minlength=len(target.classes))
    if (sizes > 0).sum() < 2:
        raise InputError(_Y, " has only one class, so the target is constant.", _GO_WITHOUT)
    if target.kind == "classification" and sizes.max() == 1 and len(y) > 10:
        raise InputError(
            "Every class in ", _Y, f" has one member, as in a column of {len(y)} IDs. Pass a "
            "target that rows share, or numbers with ", Parameter("target_type", "regression"), ".",
        )  # fmt: skip
