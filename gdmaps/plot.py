"""Plots of a fitted model, on matplotlib. Each takes optional axes and returns the axes."""

import textwrap
from typing import Any

import numpy as np

from gdmaps import explain
from gdmaps.compute.device import dense
from gdmaps.compute.transfer import on_host
from gdmaps.errors import Column, InputError, Parameter
from gdmaps.explain.colours import PALETTE, UNLABELLED, Colouring, plane
from gdmaps.explain.opening import on_cpu, opened
from gdmaps.inputs.annotated import AnnDataSource, is_annotated
from gdmaps.inputs.tables import is_table
from gdmaps.model.embeddings import Layout
from gdmaps.model.fitted import FittedModel
from gdmaps.model.query import Query

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.colors import to_rgba_array
    from matplotlib.figure import Figure
    from matplotlib.patheffects import withStroke
    from matplotlib.ticker import MaxNLocator, PercentFormatter
except ImportError as error:
    raise ImportError("gdmaps.plot needs matplotlib: install gdmaps[plot].") from error

MOST_DRAWN = 200_000
MOST_NAMED = 100
# The caller's text is shown as typed, where matplotlib would read $...$ as mathematics.
_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_HALO: dict[str, Any] = {**_TEXT, "path_effects": [withStroke(linewidth=2.5, foreground="white")]}


def embedding(model: Any, color: Any = None, *, X: Any = None, ax: Axes | None = None) -> Axes:
    """The fitted rows, coloured by the target or by anything else.

    Parameters
    ----------
    model : fitted GradientLayout or GradientDiffusionMap
    color : array of shape (n_samples,), or the name of a column of X or of its `obs`, optional
    X : the fitted rows, optional
        Needed only to look up a column by name.
    ax : matplotlib axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> embedding(model, "x0", X=X).has_data()
    True
    """
    fitted, ax = on_cpu(model), _axes(ax)
    positions = plane(fitted.picture())
    colouring, title = _colouring(fitted, color, X)
    if len(colouring.values) != len(positions):
        raise InputError(
            Parameter("color"), f" has {len(colouring.values)} values for {len(positions)} rows."
        )
    rows = colouring.drawing_order(MOST_DRAWN)
    style = {"s": _area(len(rows)), "linewidths": 0, "rasterized": len(rows) > 5000}
    _scatter(ax, positions[rows], colouring.values[rows], colouring, positions, style)
    _key(ax, colouring, positions, title)
    if len(rows) < len(positions):
        ax.set_xlabel(f"a random {len(rows):,} of {len(positions):,} rows")
    return _bare(ax, model)


def new_rows(model: Any, X: Any, *, batch: Any = None, ax: Axes | None = None) -> Axes:
    """New rows, coloured by their prediction, over the fitted ones in pale.

    A cross marks a row that lies outside the fitted data, whose position is not to be believed.

    Parameters
    ----------
    model : fitted GradientLayout or GradientDiffusionMap
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
    batch : as in `transform`, optional
    ax : matplotlib axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> new_rows(model, X[:9] + 100).get_xlabel()
    'x: 9 of 9 new rows lie outside the fitted data'
    """
    fitted, ax = on_cpu(model), _axes(ax)
    positions, colouring = plane(fitted.picture()), Colouring.by_target(fitted.record)
    rows = colouring.drawing_order(MOST_DRAWN)
    style: dict[str, Any] = {
        "s": _area(len(rows)),
        "linewidths": 0,
        "alpha": 0.2,
        "rasterized": len(rows) > 5000,
    }
    _scatter(ax, positions[rows], colouring.values[rows], colouring, positions, style)

    with opened(model):
        query = Query.read(fitted, X, batch)
        placed, outside = plane(query.coordinates), query.verdicts[1] > 1
        values = np.full(len(placed), -1)
        if model.target_type_ is not None:
            values = 1 * query.ask(FittedModel.choose).reshape(len(placed), -1)[:, 0]
    area = 1.6 * _area(len(placed))
    rows = Colouring(values, None).drawing_order(MOST_DRAWN)
    style = {"s": area, "edgecolors": "black", "linewidths": 0.4 * (area > 10)}
    _scatter(ax, placed[rows], values[rows], colouring, positions, style)
    ax.scatter(
        placed[outside, 0],
        placed[outside, 1],
        s=max(14, 1.3 * area),
        c="black",
        marker="x",
        linewidths=0.8,
    )
    _key(ax, colouring, positions, "prediction")
    ax.set_xlabel(f"x: {outside.sum():,} of {len(placed):,} new rows lie outside the fitted data")
    return _bare(ax, model)


def arrows(model: Any, X: Any, columns: Any = 5, *, ax: Axes | None = None) -> Axes:
    """Arrows along which columns grow over the rows of X. A longer arrow is a closer fit.

    Parameters
    ----------
    model : fitted GradientLayout or GradientDiffusionMap
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
    columns : int or list of str, default=5
        Their names, or how many of the most important to draw.
    ax : matplotlib axes, optional
        By default, those of a new figure. Axes that are empty get the embedding first.

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> arrows(model, X, ["x2"]).texts[-1].get_text()
    'x2'
    """
    ax = _axes(ax)
    if not ax.has_data():
        embedding(model, ax=ax)
    placed = np.asarray(on_host(model.transform(X)))[:, :2]
    directions = explain.column_directions(model, X, placed)
    if isinstance(columns, int):
        rank = np.linalg.norm(directions.values, axis=0)
        if model.fitted_.predictable:
            schema = model.fitted_.space.schema
            rank = rank * schema.expand(model.feature_importances_[schema.source])
        columns = [directions.columns[j] for j in np.argsort(-rank)[:columns] if rank[j] > 0]
    placed, taken = plane(placed), list[np.ndarray]()
    centre, size = np.median(placed, axis=0), 0.4 * np.ptp(placed, axis=0).max()
    for name in columns:
        step = size * np.r_[directions[name], 0][:2]
        ax.annotate(
            "", centre + step, tuple(centre), arrowprops={"arrowstyle": "-|>", "color": "black"}
        )
        at = centre + 1.08 * step
        while any((np.abs(at - other) < size * np.array([0.7, 0.11])).all() for other in taken):
            at = at + np.array([0, np.copysign(0.03 * size, step[1])])
        taken.append(at)
        ax.update_datalim(at + size * np.array([[-0.4, -0.1], [0.4, 0.1]]))
        ax.text(
            at[0],
            at[1],
            _short(name),
            ha="center",
            va="bottom" if step[1] > 0 else "top",
            fontsize=9,
            **_HALO,
        )
    ax.autoscale_view()
    return ax


def importances(model: Any, X: Any = None, *, top: int = 12, ax: Axes | None = None) -> Axes:
    """Bars for the most important columns: overall, or over the rows of X.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : array, sparse matrix or data frame of shape (n_samples, n_features), optional
    top : int, default=12
        How many columns to show.
    ax : matplotlib axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> importances(model).get_yticklabels()[0].get_text()
    'x2'
    """
    leading, ax = explain.importances(model, X).top(top), _axes(ax)
    if not leading:
        said = "No column is shown to drive the target."
        ax.text(0.5, 0.5, said, ha="center", va="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    ax.barh(range(len(leading)), list(leading.values()), color=PALETTE[0])
    ax.set_yticks(range(len(leading)), [_short(name) for name in leading], **_TEXT)
    ax.invert_yaxis()
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set_xlabel("share of the change in predictions")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def spectrum(model: Any, *, ax: Axes | None = None) -> Axes:
    """The model's eigenvalues, in the order of its components.

    Parameters
    ----------
    model : fitted gdmaps estimator
    ax : matplotlib axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> spectrum(model).get_ylabel()
    'eigenvalue'
    """
    values, ax = model.eigenvalues_, _axes(ax)
    ax.plot(range(1, len(values) + 1), values, "o-", color=PALETTE[0], markersize=4)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="component", ylabel="eigenvalue")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def overview(model: Any, X: Any = None, *, figure: Figure | None = None) -> Figure:
    """The picture, the importances and the quality summary.

    Parameters
    ----------
    model : fitted GradientLayout or GradientDiffusionMap
    X : the fitted rows, optional
        Adds the column arrows.
    figure : matplotlib figure, optional
        An empty one to draw in.

    Returns
    -------
    matplotlib figure

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> len(overview(model, X).axes)
    3
    """
    figure = figure or plt.figure(figsize=(12, 6.5), layout="constrained")
    axes = figure.subplot_mosaic("PI;PQ", width_ratios=[1.7, 1], height_ratios=[1.7, 1])
    embedding(model, ax=axes["P"])
    has_columns, supervised = model.fitted_.space.schema.has_columns, model.target_type_ is not None
    if X is not None and has_columns:
        arrows(model, X, ax=axes["P"])
    (importances if supervised and has_columns else spectrum)(model, ax=axes["I"])
    if supervised:
        lines = [textwrap.fill(line, 52) for line in str(explain.quality(model)).splitlines()]
        axes["Q"].text(0, 0.95, "\n".join(lines), va="top", fontsize=9, linespacing=1.5, **_TEXT)
    axes["Q"].set_axis_off()
    return figure


def _axes(ax: Axes | None) -> Axes:
    return ax or plt.subplots(figsize=(7.5, 6), layout="constrained")[1]


def _area(n: int) -> float:
    return float(np.clip(3500 / max(n, 1) ** 0.75, 0.4, 45))


def _short(text: str) -> str:
    return text if len(text) <= 30 else text[:29] + "…"


def _colouring(fitted: FittedModel[Any], color: Any, X: Any) -> tuple[Colouring, str]:
    if color is None:
        return Colouring.by_target(fitted.record), "" if fitted.record.target is None else "target"
    if not isinstance(color, str):
        return Colouring.of(color), str(getattr(color, "name", None) or "")
    if is_annotated(X) and color in X.obs:
        return Colouring.of(X.obs[color]), color
    if is_annotated(X) and color in X.var_names:
        source = fitted.space.schema.anndata
        gene = AnnDataSource(source.layer if source else None, None).matrix(X[:, [color]])
        return Colouring.of(dense(gene)[:, 0]), color
    X = fitted.matched(X)
    names = [str(name) for name in X.columns] if is_table(X) else list(fitted.space.schema.columns)
    if X is None or color not in names:
        raise InputError(
            "To colour by the ", Column(color), ", pass an X that has it.", parameter="color"
        )
    at = names.index(color)
    return Colouring.of(X[X.columns[at]] if is_table(X) else dense(X[:, [at]])[:, 0]), color


def _scatter(
    ax: Axes, at: np.ndarray, values: np.ndarray, key: Colouring, fitted: np.ndarray, style: dict
) -> None:
    if key.classes is None:
        scale, (low, high) = plt.colormaps["viridis"].with_extremes(bad=UNLABELLED), key.limits()
        ax.scatter(
            at[:, 0],
            at[:, 1],
            c=values,
            cmap=scale,
            vmin=low,
            vmax=high,
            plotnonfinite=True,
            **style,
        )
    else:
        colours = to_rgba_array([*key.palette(fitted), UNLABELLED])
        ax.scatter(at[:, 0], at[:, 1], c=colours[values], **style)


def _key(ax: Axes, colouring: Colouring, positions: np.ndarray, title: str) -> None:
    """A colour bar, a legend, or for many classes their names on the picture."""
    names = colouring.classes
    if names is None:
        scale = plt.cm.ScalarMappable(plt.Normalize(*colouring.limits()), "viridis")
        ax.figure.colorbar(scale, ax=ax, shrink=0.6).set_label(title, **_TEXT)
    elif len(names) > len(PALETTE):
        centres, taken = colouring.centres(positions), np.empty((0, 2))
        sizes = np.bincount(colouring.values + 1, minlength=len(names) + 1)[1:]
        for c in np.argsort(-sizes, kind="stable")[:MOST_NAMED]:
            room = np.ptp(positions, axis=0) * [0.01 * len(_short(names[c])), 0.02]
            if not (np.abs(taken - centres[c]) < room).all(axis=1).any():
                taken = np.vstack([taken, centres[c]])
                above: dict[str, Any] = {
                    "xytext": (0, 3),
                    "textcoords": "offset points",
                    "ha": "center",
                }
                ax.annotate(_short(names[c]), centres[c], fontsize=7, **above, **_HALO)
    elif names:
        entries = list(zip(names, colouring.palette(positions), strict=True))
        entries += [("no label", UNLABELLED)] * bool((colouring.values < 0).any())
        marks = [plt.Line2D([], [], marker="o", linestyle="", color=c) for _, c in entries]
        legend = ax.legend(
            marks,
            ["-"] * len(marks),
            title=title,
            frameon=False,
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
        legend.get_title().set(**_TEXT)
        for text, (name, _) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=_short(name), **_TEXT)


def _bare(ax: Axes, model: Any) -> Axes:
    """No ticks: the coordinates have no unit. A layout's two axes share one scale."""
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_color("#CCCCCC")
    if isinstance(model.fitted_.view, Layout):
        ax.set_aspect("equal", adjustable="datalim")
    return ax
