import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from scores import assert_same
from sklearn.linear_model import Ridge

import gdmaps
from gdmaps import GradientDiffusionMap, GradientLayout, LocalLinear, explain

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("search", ["exact", "cells"])
def test_every_way_of_saving_reads_back_in_a_new_process(tmp_path, search):
    r = np.random.default_rng(0)
    frame = pd.DataFrame(r.normal(size=(2000, 3)), columns=list("abc")).assign(
        d=r.choice(["u", "v"], 2000)
    )
    y, n = np.where(frame.a > 0, "yes", "no"), 300 if search == "exact" else 1900
    model = GradientLayout(neighbor_search=search, random_state=0).fit(frame[:n], y[:n])
    gdmaps.save(model, tmp_path / "saved")
    joblib.dump(model, tmp_path / "joblib")
    (tmp_path / "pickled").write_bytes(
        pickle.dumps((model, frame[1850:], model.transform(frame[1850:])))
    )
    script = """
import gdmaps, joblib, pickle
model, Q, expected = pickle.load(open("pickled", "rb"))
for m in (model, gdmaps.load("saved"), joblib.load("joblib", mmap_mode="r")):
    print((m.transform(Q) == expected).all(), *m.classes_, *m.feature_names_in_)
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output == "True no yes a b c d\n" * 3


@pytest.mark.parametrize(
    "options",
    [{}, {"gradient_estimator": LocalLinear()}, {"random_state": np.random.RandomState(0)}],
)
def test_a_loaded_model_explains_as_before(make, case, tmp_path, options):
    model = make(**options).fit(case.X, case.t, groups=np.arange(300) // 30)
    gdmaps.save(model, tmp_path / "model")
    loaded = gdmaps.load(tmp_path / "model")
    assert type(loaded) is type(model) and vars(loaded).keys() == vars(model).keys()
    for method in ("transform", "predict", "gradients", "outside_score"):
        assert_same(getattr(loaded, method)(case.Q), getattr(model, method)(case.Q), 1e-12)
    assert str(explain.quality(loaded)) == str(explain.quality(model))
    assert loaded.fit(case.X, case.y).skill_ > 0.5


@pytest.mark.parametrize("code", [lambda X: X[:, 0], Ridge()])
def test_the_callers_code_is_refused(case, tmp_path, code):
    with pytest.raises(ValueError, match="pickle"):
        gdmaps.save(GradientLayout(gradient_estimator=code).fit(case.X, case.t), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_bad_files_say_what_is_wrong(case, tmp_path):
    path, model = tmp_path / "model", GradientDiffusionMap().fit(case.X, case.y)
    gdmaps.save(model, path)
    whole = path.read_bytes()
    flipped = whole[:30_000] + bytes(b ^ 1 for b in whole[30_000:30_200]) + whole[30_200:]
    for content, message in (
        (whole[: len(whole) // 2], "truncated"), (flipped, "damaged"),
        (pickle.dumps(model), "not a gdmaps model"), (b"", "not a gdmaps model"),
    ):  # fmt: skip
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            gdmaps.load(path)
    for manifest, message in (
        ({"version": 3, "gdmaps": "9.0"}, "version 3, newer.*to 9.0"),
        ({"version": 1, "model": ["os.system", ["dict", {}]]}, "damaged"),
    ):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("gdmaps.json", json.dumps(manifest))
        with pytest.raises(ValueError, match=message):
            gdmaps.load(path)


def test_a_failed_save_leaves_the_earlier_file(case, tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise OSError("disk full")

    (tmp_path / "model").write_text("earlier")
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(OSError, match="disk full"):
        gdmaps.save(GradientDiffusionMap().fit(case.X, case.y), tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("name", ["layout", "map", "published", "outer_product"])
def test_version_1_files_open_whole(name):
    """The files, and what their models gave for these rows, never change."""
    recorded = json.loads((FIXTURES / "version_1.json").read_text())
    rows, model = pd.DataFrame(recorded["rows"]), gdmaps.load(FIXTURES / f"version_1_{name}.gdmaps")
    for method in ("transform", "gradients", "outside_score"):
        assert_same(getattr(model, method)(rows), recorded[name][method], 1e-6)
    assert explain.quality(model).overall.loss == pytest.approx(recorded[name]["loss"])
    assert_same(explain.importances(model, rows), recorded[name]["importances"], 1e-6)
