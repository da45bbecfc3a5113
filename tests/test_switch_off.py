"""The benchmark that switches off each correction keeps up with the source."""

import importlib
import re
from pathlib import Path

import numpy as np
import pandas as pd

import gdmaps
from benchmarks import switch_off
from benchmarks.switches import NOT_SWITCHED, SWITCHES, switched_off

EVERY = [switch for listed in SWITCHES.values() for switch in listed.values()]


def test_each_named_number_of_the_stages_is_switched_or_accounted_for():
    named = set()
    for layer in ("inputs", "gradients", "graph", "embedding", "kernels", "model"):
        for path in (Path(gdmaps.__file__).parent / layer).glob("[a-z]*.py"):
            module = vars(importlib.import_module(f"gdmaps.{layer}.{path.stem}"))
            named |= {n for n, v in module.items() if n.isupper() and type(v) in (int, float)}
    switched = {name.rpartition(".")[2] for switch in EVERY for name in switch}
    listed = set(" ".join(NOT_SWITCHED.values()).split())
    assert {name for name in named if name[0] != "_"} - switched == listed


def test_every_switch_runs_and_is_undone(case):
    def picture():
        return gdmaps.GradientLayout(random_state=0).fit_transform(case.X[:120], case.y[:120])

    usual, changed = picture(), 0
    for switch in EVERY:
        with switched_off(switch):
            changed += not np.array_equal(picture(), usual)
    assert changed > len(EVERY) / 4 and np.array_equal(picture(), usual)


def test_the_table_shows_a_correction_that_pays(tmp_path, capsys):
    X = np.random.default_rng(0).normal(size=(400, 20))
    np.savez(tmp_path / "numbers.npz", X=X, y=np.sin(2 * X[:, 0] * X[:, 1]), task="regression")
    frame = pd.DataFrame(X).rename(columns=str).assign(kind=["a", "b"] * 200, target=X[:, 0] > 0)
    frame.to_parquet(tmp_path / "frame.parquet")
    switch_off.run(tmp_path, tmp_path, 400, ["column rounds", "a broad cell"])
    table = capsys.readouterr().out
    assert float(re.search(r"column rounds \| 2 \| ([\d.]+)", table)[1]) > 1.2
    assert "a broad cell for groups | 0 | 1.000 | 1.000 | 1.000 | 1.000 |" in table
