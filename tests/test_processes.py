"""Seeds, threads, forks, interrupts, memory and start-up."""

import hashlib
import logging
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scores import assert_same
from sklearn.exceptions import NotFittedError
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import gdmaps
from gdmaps import GradientLayout
from gdmaps.compute import memory
from gdmaps.compute.threads import threads


def python(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, env={**os.environ, **environment}, text=True).strip()


def fingerprint(n_jobs=2):
    X = np.random.default_rng(0).normal(size=(2500, 70))
    Z = GradientLayout(random_state=0, n_jobs=n_jobs).fit_transform(X, X[:, 0] > 0)
    return hashlib.sha256(Z.tobytes()).hexdigest()


def test_one_seed_gives_one_result_on_any_thread_count_and_in_any_process():
    before, pools = pickle.dumps(np.random.get_state()), threadpool_info()
    script = f"import runpy; print(runpy.run_path({__file__!r})['fingerprint']())"
    elsewhere = python(script, PYTHONPATH=str(Path(__file__).parent), OPENBLAS_NUM_THREADS="4")
    assert fingerprint(1) == fingerprint(4) == elsewhere
    GradientLayout().fit(np.eye(20))
    assert pickle.dumps(np.random.get_state()) == before
    assert [pool for pool in threadpool_info() if pool in pools] == pools


def test_islands_and_copies_repeat_too(make, case):
    X = np.repeat(case.X + 100 * (np.arange(300) % 8)[:, None], 3, axis=0)
    results = [make(n_jobs=n).fit_transform(X, np.repeat(case.y, 3)) for n in (1, 4)]
    assert_same(*results, 0)


def test_four_threads_transform_at_once(make, case):
    model = make().fit(case.X, case.y)
    with ThreadPoolExecutor(4) as pool:
        for placed in pool.map(model.transform, [case.Q] * 12):
            assert_same(placed, model.transform(case.Q), 0)


def test_blas_is_restored_when_the_thread_that_started_first_ends_first():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = threads(2), threads(2)
    # The threads outlive their calls, as a pool's do.
    with ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b, ThreadPoolExecutor(1) as c:
        before = threadpool_info()
        c.submit(set_limits, 3).result()
        a.submit(first.__enter__).result()
        b.submit(second.__enter__).result()
        a.submit(first.__exit__, None, None, None).result()
        during = b.submit(counts).result()
        b.submit(second.__exit__, None, None, None).result()
        after = counts()
        c.submit(set_limits, before).result()
    assert (during, after) == ({1}, {3})


def set_limits(limits):
    """Change BLAS's threads for good, and let other threads change them again."""
    with ThreadpoolController().select(filepath=[]).limit():
        threadpool_limits(limits)


@pytest.mark.parametrize("block", [2**14, 2**25])
def test_predictions_are_the_same_at_any_block_size(monkeypatch, block):
    X = np.random.default_rng(0).normal(size=(4000, 3))
    model = gdmaps.GradientOuterProduct(random_state=0).fit(X[:3000], np.sin(2 * X[:3000, 0]))
    expected = model.predict(X), model.gradients(X)
    monkeypatch.setattr("gdmaps.compute.cpu.CPU_BLOCK", block)
    assert_same(model.predict(X), expected[0])
    assert_same(model.gradients(X), expected[1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fit_in_a_forked_child():
    expected, context = fingerprint(), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(fingerprint()), daemon=True)
    child.start()
    assert results.get(timeout=120) == expected


@pytest.mark.parametrize("stage", ["input", "metric", "field", "neighbours", "weights", "layout"])
def test_an_interrupted_fit_leaves_the_estimator_as_it_was(case, caplog, stage):
    def interrupt(record):
        if record.args[0] == stage:
            raise KeyboardInterrupt

    fresh, fitted = GradientLayout(), GradientLayout().fit(case.X, case.y)
    placed, logger = fitted.transform(case.Q), logging.getLogger("gdmaps")
    caplog.set_level(logging.DEBUG, "gdmaps")
    logger.addFilter(interrupt)
    try:
        for model in (fresh, fitted):
            with pytest.raises(KeyboardInterrupt):
                model.fit(case.X[:, :3], case.t)
    finally:
        logger.removeFilter(interrupt)
    with pytest.raises(NotFittedError):
        fresh.transform(case.Q)
    assert_same(fitted.transform(case.Q), placed, 0)
    assert not hasattr(fitted.fit(case.X, case.t), "classes_")


def test_no_square_array_is_made():
    X = np.random.default_rng(0).normal(size=(25_000, 20))
    tracemalloc.start()
    model = GradientLayout(random_state=0).fit(X, X[:, 0] > 0)
    model.transform(X + 0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e8  # one byte for each pair of rows would be 6.25e8


def test_a_job_too_large_is_refused_with_the_way_out(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2**30)
    X = np.random.default_rng(0).normal(size=(50_000, 2))
    with pytest.raises(MemoryError, match=r"about 5\.\d GiB.*1\.0 GiB is free.*lower n_neighbors"):
        GradientLayout(n_neighbors=2000).fit(X, X[:, 0])


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/", {"memory.max": 1024, "memory.stat": "anon"}),
        ("0::/user.slice/run.scope", {"memory.max": "max", "user.slice/run.scope/memory.max": 1024,
                                      "user.slice/run.scope/memory.stat": "anon"}),
        ("0::/job/step/task", {"job/memory.max": 1024, "job/memory.stat": "anon",
                               "job/step/task/memory.max": "max"}),
        ("4:memory:/docker/f00", {"memory/memory.limit_in_bytes": 1024,
                                  "memory/memory.stat": "total_rss"}),
        ("3:cpu:/\n4:hugetlb,memory:/slurm/job_1/step_0", {
            "memory/slurm/job_1/memory.limit_in_bytes": 1024,
            "memory/slurm/job_1/memory.stat": "total_rss",
            "memory/slurm/job_1/step_0/memory.limit_in_bytes": 2**43 - 1}),
    ],
    ids=["container", "systemd", "Slurm", "container, version 1", "Slurm, version 1"],
)  # fmt: skip
def test_a_control_groups_limit_is_seen_before_the_fit(monkeypatch, tmp_path, line, files):
    """Numbers are limits in MiB, and a memory.stat has 512 MiB in use under the given name."""
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("stat"):
            content = f"file {2**28}\n{content} {2**29}"
        (tmp_path / name).write_text(f"{content << 20 if isinstance(content, int) else content}\n")
    (tmp_path / "cgroup").write_text(f"{line}\n")
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    X = np.random.default_rng(0).normal(size=(50_000, 2))
    with pytest.raises(MemoryError, match=r"0\.5 GiB is free"):
        GradientLayout(n_neighbors=300).fit(X, X[:, 0])


def test_import_help_and_a_fit_load_no_extras():
    script = """
import sys, contextlib, gdmaps, gdmaps.cli
with contextlib.suppress(SystemExit), contextlib.redirect_stdout(None):
    gdmaps.cli.main(["--help"])
assert not {"numba", "sklearn", "pandas"} & set(sys.modules)
gdmaps.GradientLayout().fit([[i, i % 3] for i in range(30)], [0, 1] * 15)
print({"pynndescent", "matplotlib", "anndata", "plotly", "dask", "cupy"} & set(sys.modules))
"""
    assert python(script) == "set()"


def test_a_fit_with_nowhere_to_cache(tmp_path):
    package = tmp_path / "gdmaps"
    shutil.copytree(Path(gdmaps.__file__).parent, package, ignore=shutil.ignore_patterns("__pyc*"))
    # Files where the cache folders would go stop even the superuser.
    for blocked in (package / "compute" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    script = f"""
import sys; sys.path.insert(0, {str(tmp_path)!r})
import gdmaps
from gdmaps.compute import cpu
Z = gdmaps.GradientDiffusionMap(2).fit_transform([[i, i % 3] for i in range(30)])
print(Z.shape, cpu.warp_values.stats.cache_path)
"""
    home = str(tmp_path / "home")
    assert python(script, HOME=home, XDG_CACHE_HOME=home, NUMBA_CACHE_DIR="") == "(30, 2) None"
