"""The manual's code, the README's main command and the examples all run."""

import re
import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from gdmaps.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [
    p
    for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in p.read_text("utf-8")
]
PRINTS = {
    "features_in_a_pipeline": r"GradientDiffusionMap, then logistic regression: [01]\.\d% error",
    "regression_table": r"everyone: (bmi|s5) ",
    "single_cells": r"(?m)^(7[5-9]|[89]\d)% of",
    "labelled_text": r"one mean. -> stats",
    "mislabelled_rows": r"^(3[6-9]|40) of the 40",
    "swiss_roll": r"(?s)1.00 along the roll.*1.00 across it",
}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_code_runs(page):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    assert blocks
    exec(compile("\n".join(blocks), page.name, "exec"), {})


@pytest.mark.parametrize("page", ["README.md", "docs/command-line.md"])
def test_a_pages_commands_run(page):
    commands = re.findall(
        r"(?:^|bin/)gdmaps ((?:embed|apply) .*)", (ROOT / page).read_text("utf-8"), re.M
    )
    assert commands and [main(shlex.split(command)) for command in commands] == [0] * len(commands)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_does_its_job(script, capsys):
    if script.stem == "labelled_text":
        from huggingface_hub import hf_hub_download

        try:
            hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        except Exception as error:  # each release of the client has its own network errors
            pytest.skip(f"the model cannot be downloaded: {error}")
    runpy.run_path(str(script))
    assert re.search(PRINTS[script.stem], capsys.readouterr().out)
