import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scores import assert_same

from gdmaps import GradientDiffusionMap, GradientLayout, plot
from gdmaps.explain.colours import Colouring


@pytest.fixture(autouse=True)
def no_window():
    plt.switch_backend("agg")
    plt.close("all")
    yield
    plt.close("all")


def texts(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    return {text.get_text() for text in figure.findobj(plt.Text)}


def test_every_row_is_drawn_and_no_class_is_on_top(case):
    order = np.argsort(case.y)
    model, ax = GradientLayout(random_state=0).fit(case.X[order], case.y[order]), plt.gca()
    assert plot.embedding(model, ax=ax) is ax
    (points,) = ax.collections
    assert_same(np.sort(points.get_offsets(), axis=0), np.sort(model.embedding_, axis=0))
    assert 0.35 < np.mean(points.get_facecolors()[-100:, 0] > 0.5) < 0.65


def test_names_stay_text(case):
    frame = pd.DataFrame(case.X, columns=[r"$\broken{$", "_b", "c", "d", "e"])
    model = GradientLayout(random_state=0).fit(frame, np.array(["_no", r"$\yes{$"])[case.y])
    assert {r"$\broken{$", "_no", r"$\yes{$"} <= texts(plot.overview(model, frame))
    assert r"$\broken{$" in texts(plot.embedding(model, r"$\broken{$", X=frame).figure)


@pytest.mark.parametrize("target", ["y", "t", None])
def test_new_rows_outside_the_data_are_crossed(case, target):
    model = GradientLayout(random_state=0).fit(case.X, target and getattr(case, target))
    rows = np.r_[case.X[:20] * 0.5, [np.full(5, 50)]]
    ax = plot.new_rows(model, rows)
    assert_same(ax.collections[-1].get_offsets(), model.transform(rows[-1:]))
    assert "1 of 21" in ax.get_xlabel()
    assert len(plot.overview(model, case.X).axes) >= 3


def test_one_component_and_a_thousand_classes(case):
    model = GradientDiffusionMap(1, random_state=0).fit(np.tile(case.X, (4, 1)))
    ax = plot.embedding(model, (np.arange(1200) % 1000).astype(str))
    assert ax.get_legend() is None and 5 < len(ax.texts) <= 100
    assert np.ptp(ax.collections[0].get_offsets()[:, 1]) > 0


def test_bars_and_spectrum_hold_the_models_numbers(case):
    model = GradientDiffusionMap(random_state=0).fit(case.X, case.t)
    widths = [bar.get_width() for bar in plot.importances(model).patches]
    assert_same(widths, np.sort(model.feature_importances_)[::-1])
    assert_same(plot.spectrum(model).lines[0].get_ydata(), model.eigenvalues_)


def test_a_sample_of_a_million_rows_keeps_a_rare_class():
    classes = np.r_[np.zeros(1_000_000, int), np.ones(30, int)]
    rows = Colouring.of(classes).drawing_order(20_000)
    assert classes[rows].sum() == 30 and 19_000 < len(rows) < 21_000
