import anndata
import numpy as np
import pandas as pd
import pytest
from scores import assert_same

import gdmaps
from gdmaps.cli import commands, main


@pytest.fixture
def table(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(case.X.round(3), columns=list("abcde"))
    frame = frame.assign(site=case.r.choice(["01", "02"], 300), kind=np.array(["NA", "EU"])[case.y])
    frame.to_csv("in.csv", index=False)
    return frame


@pytest.fixture
def run(capsys):
    def command(line, status=0):
        assert main(line.split()) == status
        printed = capsys.readouterr()
        assert status == 0 or (printed.err.count("\n") == 1 and printed.out == "")
        return printed.err if status else printed.out

    return command


def result(path="out.csv"):
    return pd.read_csv(path, keep_default_na=False)


def test_embed_writes_everything_and_apply_agrees(table, run, tmp_path):
    said = run(
        "embed in.csv --target kind --out out.csv --report r.html --png p.png --save m "
        "--diffusion 3"
    )
    assert "300 rows" in said and "2 classes ('EU', 'NA')" in said and "Top columns: 'a'" in said
    assert (tmp_path / "p.png").read_bytes()[1:4] == b"PNG" and "Plotly" in (
        tmp_path / "r.html"
    ).read_text()
    fitted, picture = result(), ["picture_1", "picture_2"]
    assert list(fitted) == [
        "row",
        "kind",
        *picture,
        "diffusion_1",
        "diffusion_2",
        "diffusion_3",
        "predicted",
        "confidence",
    ]
    library = gdmaps.GradientLayout(random_state=0).fit_transform(table.iloc[:, :-1], table.kind)
    assert_same(fitted[picture], library, 1e-4)

    table.iloc[:40, -2::-1].rename(columns=str.upper).assign(extra=1).to_csv("new.csv", index=False)
    run("apply m new.csv --out new-out.csv --png new.png")
    assert_same(result("new-out.csv")[picture], fitted[picture][:40], 1e-4)
    assert result("new-out.csv").predicted.equals(fitted.predicted[:40])
    table.drop(columns=["b", "d"]).to_csv("new.csv", index=False)
    assert "new.csv: there is no column 'b', 'd'" in run("apply m new.csv --out x.csv", 1)


def test_other_ways_of_saving_give_the_same_result(table, run, tmp_path):
    run("embed in.csv --target kind --out out.csv")
    table.to_parquet("in.parquet")
    table.to_excel("in.xlsx", startrow=2, index=False)
    table.to_csv("indexed.csv", encoding="utf-8-sig")
    (tmp_path / "eu.csv").write_text(
        "My data\n\n" + table.to_csv(sep=";", decimal=",", index=False)
    )
    for name in ("in.parquet", "in.xlsx", "indexed.csv", "eu.csv"):
        run(f"embed {name} --target Kind --out other.csv")
        assert result("other.csv").iloc[:, 1:].equals(result().iloc[:, 1:])


def test_ids_groups_blanks_and_formulas(table, run):
    table = table.assign(name=[f"=cmd({i})" for i in range(300)], donor=np.arange(300) // 30)
    table.loc[3, "b"], table.loc[4, "kind"] = np.nan, None
    table.to_csv("in.csv", index=False)
    said = run(
        "embed in.csv --target kind --id name --group donor --drop e --no-picture "
        "--out out.csv --save m"
    )
    assert "left-out groups" in said and "1 rows have no label" in said
    assert list(gdmaps.load("m").feature_names_in_) == ["a", "b", "c", "d", "site"]
    assert result().name.tolist() == [f"'=cmd({i})" for i in range(300)]
    run("embed in.csv --target a b --keep c d --out out.csv")
    assert list(result())[-2:] == ["predicted_1", "predicted_2"]


def test_h5ad(table, run, case):
    cells = anndata.AnnData(
        case.X,
        table[["kind"]].set_axis([f"c{i}" for i in range(300)]),
        pd.DataFrame(index=list("vwxyz")),
    )
    cells.write_h5ad("in.h5ad")
    cells[:9, ::-1].copy().write_h5ad("query.h5ad")
    assert "Top columns: 'v'" in run("embed in.h5ad --target kind --out out.csv --save m")
    run("apply m query.h5ad --out q.csv")
    assert result("q.csv")[["cell", "picture_1"]].equals(result()[["cell", "picture_1"]][:9])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            {},
            "--target knd",
            "in.csv: there is no column 'knd', which --target names. Did you mean 'kind'?",
        ),
        ({"c": [1.5] * 7 + [np.inf] + [2.5] * 292}, "--target kind", "row 9"),
        ({"kind": "same"}, "--target kind", "in.csv: column 'kind' has only one class"),
        ({"kind": [-1, 0, 1] * 100}, "--target kind", "--unlabeled=-1"),
        ({}, "--target kind --target-type regression", "--target-type=classification"),
        (
            {"metric row 1": [np.inf, 0.5] * 150},
            "--target kind",
            "'metric row 1' holds infinity, or a value too large to square, in row 2.",
        ),
        ({"kind": "y"}, "--target kind", "so the target is constant.\n"),
        (
            {"lab": [None] + ["u", "v", "w"] * 99 + ["u"] * 2},
            "--target kind --group lab",
            "column 'lab' is missing in row 2.",
        ),
        ({}, "--target kind --diffusion 300", "--diffusion=300 must be"),
        ({}, "--target kind --n-neighbors 0", "--n-neighbors must be"),
        ({}, "--target kind --report ./in.csv", "in.csv is an input"),
        ({}, "--target kind --png out.csv", "named for two outputs"),
        ({}, "--target kind --save nowhere/m", "a folder that exists"),
    ],
)
def test_a_fault_is_one_line_and_leaves_nothing(table, run, tmp_path, change, options, message):
    table.assign(**change).to_csv("in.csv", index=False)
    before = (tmp_path / "in.csv").read_bytes()
    assert message in run(f"embed in.csv --out out.csv {options}", 1)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_an_interrupt_while_writing_leaves_nothing(table, run, tmp_path, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(commands, "report", interrupt)
    run("embed in.csv --target kind --out out.csv --report r.html --quiet", 130)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
