import io
import json
import pickle
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import anndata
import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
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
    for ask in (explain.contributions, explain.importances, explain.local_importances):
        assert_same(np.asarray(ask(loaded, case.X)), np.asarray(ask(model, case.X)), 1e-9)
    assert explain.importances(loaded).interval.equals(explain.importances(model).interval)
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
        (whole[: len(whole) // 2], "truncated"),
        (flipped, "damaged"),
        (pickle.dumps(model), "not a gdmaps model"),
        (b"", "not a gdmaps model"),
    ):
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


def test_settings_made_after_construction_are_kept(make, case, tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = (
            make().set_fit_request(groups=True, sample_weight="w").set_output(transform="pandas")
        )
    gdmaps.save(model.fit(case.X, case.y), tmp_path / "model")
    loaded = gdmaps.load(tmp_path / "model")
    assert loaded.get_metadata_routing().fit.requests == model.get_metadata_routing().fit.requests
    assert loaded.transform(case.Q).equals(model.transform(case.Q))


def test_parameters_of_every_type_are_kept(case, tmp_path):
    model = GradientLayout(
        np.int64(2),
        init=pd.DataFrame(case.X[:, :2]),
        kernel="published",
        bandwidth=np.array([3, 4]),
        gradient_estimator=gdmaps.CellField(),
        random_state=np.random.default_rng(0),
        unlabeled=-1,
    ).fit(case.X, case.y.astype(object) * 10**30, groups=np.datetime64("2020") + np.arange(300) % 6)
    gdmaps.save(model, tmp_path / "model")
    loaded = gdmaps.load(tmp_path / "model")
    assert list(loaded.classes_) == [0, 10**30] and loaded.bandwidth == (3, 4)
    assert_same(loaded.fit_transform(case.X, case.y), model.fit_transform(case.X, case.y), 0)


def rewritten(path, change, compression=zipfile.ZIP_STORED):
    """The file again, after change(manifest, members)."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("gdmaps.json"))
    change(manifest, members)
    with zipfile.ZipFile(changed := path.with_name("changed.gdmaps"), "w", compression) as archive:
        for name, content in {"gdmaps.json": json.dumps(manifest), **members}.items():
            archive.writestr(name, content)
    return changed


def as_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.fixture
def saved(case, tmp_path):
    model = GradientDiffusionMap(2, random_state=0).fit(case.X[:40], case.y[:40])
    gdmaps.save(model, tmp_path / "model.gdmaps")
    return tmp_path / "model.gdmaps"


def test_a_file_names_its_release_and_only_listed_entries(saved):
    manifest = json.loads(zipfile.ZipFile(saved).read("gdmaps.json"))
    assert (manifest["version"], manifest["gdmaps"]) == (2, gdmaps.__version__)
    page = (FIXTURES.parents[1] / "docs/saved-format.md").read_text("utf-8")
    names = {re.sub(r"^fold_[0-4]/", "", name) for name in manifest["values"] | manifest["arrays"]}
    assert all(f"`{name}`" in page for name in names)


def test_a_flipped_bit_is_refused_or_harmless(saved, case):
    whole, expected, refused = saved.read_bytes(), gdmaps.load(saved).transform(case.Q), 0
    # Anywhere, and more thickly in the zip's directory, which no checksum covers.
    for at in np.r_[
        case.r.integers(len(whole), size=200), len(whole) - case.r.integers(1, 4000, 400)
    ]:
        damaged = bytearray(whole)
        damaged[at] ^= 1 << case.r.integers(8)
        saved.write_bytes(damaged)
        try:
            assert_same(gdmaps.load(saved).transform(case.Q), expected, 0)
        except gdmaps.InputError as error:
            refused += str(saved) in str(error) or pytest.fail(str(error))
    assert refused > 300


def test_any_missing_entry_is_refused(saved):
    manifest = json.loads(zipfile.ZipFile(saved).read("gdmaps.json"))
    for section in ("values", "arrays"):
        for name in manifest[section]:
            changed = rewritten(saved, lambda m, _, s=section, name=name: m[s].pop(name))
            with pytest.raises(gdmaps.InputError, match=r"changed\.gdmaps is truncated or damaged"):
                gdmaps.load(changed)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda manifest, _: manifest["values"]["estimator/parameters"].pop("alpha"),
            "lacks 'alpha'",
        ),
        (lambda manifest, _: manifest["values"].update({"field/skill": "high"}), "wrong type"),
        (lambda _, members: members.pop("cells/members.npy"), "cells/members"),
        (lambda _, members: members.update({"field/recall.npy": as_npy(np.ones(39))}), "shape"),
        (
            lambda _, members: members.update({"graph/members.npy": as_npy(np.arange(1, 41))}),
            "outside",
        ),
        (
            lambda _, members: members.update({"field/recall.npy": as_npy(np.array([print]))}),
            "pickle",
        ),
        (
            lambda _, members: members.update(
                {
                    "field/recall.npy": as_npy(np.ones(40)).replace(
                        b"(40,), }" + b" " * 12, b"(40000000000000,), }"
                    )
                }
            ),
            "damaged",
        ),
    ],
)
def test_an_entry_that_does_not_fit_is_refused(saved, change, cause):
    with pytest.raises(gdmaps.InputError, match=rf"changed\.gdmaps.*{cause}"):
        gdmaps.load(rewritten(saved, change))


def test_a_file_that_would_inflate_is_refused_unread(saved, monkeypatch):
    large = {"field/recall.npy": as_npy(np.zeros(10**7))}
    changed = rewritten(saved, lambda _, members: members.update(large), zipfile.ZIP_DEFLATED)
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("unpacked"))
    with pytest.raises(gdmaps.InputError, match=r"changed\.gdmaps.*unpack to more"):
        gdmaps.load(changed)


def test_a_damaged_version_1_file_is_refused(tmp_path):
    path = Path(shutil.copy(FIXTURES / "version_1_map.gdmaps", tmp_path))
    for key in ("_spread", "_graph", "embedding_", "alpha"):
        changed = rewritten(path, lambda manifest, _, key=key: manifest["model"][1][1].pop(key))
        with pytest.raises(gdmaps.InputError, match=rf"changed\.gdmaps.*lacks '{key}'"):
            gdmaps.load(changed)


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
    leading = np.argmax(recorded[name]["importances"])
    assert np.argmax(explain.importances(model, rows)) == leading
    parts = explain.contributions(model, rows)
    assert_same(parts.sum(axis=1) + parts.baseline, parts.prediction, 1e-9)


@pytest.mark.parametrize(
    "name", sorted(KINDS := json.loads((FIXTURES / "version_1_kinds.json").read_text()))
)
def test_every_kind_of_version_1_model_opens_and_saves_again(name, tmp_path):
    """What commit c384274 gave for the first rows of a fixed table, and for its attributes."""
    model = gdmaps.load(FIXTURES / f"version_1_{name}.gdmaps")
    gdmaps.save(model, tmp_path / "again")
    rows = np.sin(np.arange(12.0).reshape(4, 3))
    for opened in (model, gdmaps.load(tmp_path / "again")):
        assert repr(opened).split("(")[0] == KINDS[name]["class"]
        for attribute, expected in KINDS[name]["results"].items():
            found = getattr(opened, attribute)
            assert_same(found(rows) if callable(found) else found, expected, 1e-6)


def test_version_1_keeps_what_was_set_on_a_model(case):
    settings = gdmaps.load(FIXTURES / "version_1_settings.gdmaps")
    assert list(settings.transform(case.Q[:, :3])) == ["gradientlayout0", "gradientlayout1"]
    assert settings.init.shape == (60, 2) and isinstance(
        settings.random_state, np.random.RandomState
    )
    assert set(explain.quality(settings).by_group) == {"p", "q", "r"}
    query = anndata.AnnData(obs=pd.DataFrame(index=list("ab")), var=pd.DataFrame(index=list("wvu")))
    query.layers["counts"], model = (
        case.Q[:2, 2::-1],
        gdmaps.load(FIXTURES / "version_1_anndata.gdmaps"),
    )
    gdmaps.anndata.map_query(query, model)
    assert_same(query.obsm["X_gdmap"], model.transform(case.Q[:2, :3]))
