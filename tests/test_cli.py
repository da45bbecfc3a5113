import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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
    told = ["predicted", "confidence", "probability_EU", "probability_NA", "doubt", "segment"]
    why = ["reason_1", "reason_2", "reason_3"]
    diffusion = ["diffusion_1", "diffusion_2", "diffusion_3"]
    assert list(fitted) == ["row", "kind", *picture, *diffusion, *told, *why]
    own = np.where(fitted.kind == "EU", fitted.probability_EU, fitted.probability_NA)
    assert_same(fitted.doubt, 1 - 2 * own, 1e-6)
    assert all(name in said for name in fitted.segment) and "labels look wrong" in said
    towards_na = fitted.reason_1.str.fullmatch(r"a = \S+ \(\+.*")
    assert "probability of 'NA'" in said and (towards_na == (table.a < 0)).mean() > 0.95
    library = gdmaps.GradientLayout(random_state=0).fit_transform(table.iloc[:, :-1], table.kind)
    assert_same(fitted[picture], library, 1e-4)

    table.iloc[:40, -2::-1].rename(columns=str.upper).assign(extra=1).to_csv("new.csv", index=False)
    run("apply m new.csv --out new-out.csv --png new.png")
    assert_same(result("new-out.csv")[picture], fitted[picture][:40], 1e-4)
    same = ["predicted", "segment", *why]
    assert result("new-out.csv")[same].equals(fitted[same][:40])
    run("apply m new.csv --out new-out.csv --reasons 0")
    assert list(result("new-out.csv"))[-2:] == ["outside", "segment"]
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
    assert list(result())[-7:-4] == ["predicted_1", "predicted_2", "doubt"]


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


def write(name, header, *columns, mark=";"):
    lines = [header, *(mark.join(map(str, row)) for row in zip(*columns, strict=True))]
    Path(name).write_text("\n".join(lines), "utf-8")


def test_apply_reads_a_file_as_embed_did(table, run):
    dear = table.a > 0
    price = [f"{8000 * d + 1000 + i:,}".replace(",", ".") for i, d in enumerate(dear)]
    band, area = np.where(dear, "dear", "cheap"), [f"5{i % 7},5" for i in range(300)]
    count = np.where(np.arange(300) % 9, np.arange(300) % 4, -999)
    write("fit.csv", "price;area;count;band", price, area, count, band)
    run("embed fit.csv --target band --missing=-999 --out out.csv --save m")
    write("new.csv", "price;area;count", price, [entry[:2] for entry in area], count)
    said = run("apply m new.csv --out new-out.csv")
    assert (
        result("new-out.csv").predicted.tolist() == list(band)
        and "'-999' is read as missing" in said
    )
    assert list(gdmaps.load("m").predict(pd.read_csv("new.csv", sep=";", dtype=str))) == list(band)

    write("new.csv", "price,area,count", [9.125], [52.5], [1], mark=",")
    assert "column 'price', row 2: '9.125' can be two" in run("apply m new.csv --out o.csv", 1)
    run("apply m new.csv --out o.csv --decimal .")
    assert result("o.csv").predicted[0] == "cheap"


def test_apply_matches_labels_in_another_case_and_names_unseen_ones(table, run):
    table.assign(a=np.where(table.a > 0, "Yes", "No"), site="S" + table.site).to_csv(
        "in.csv", index=False
    )
    run("embed in.csv --target kind --out out.csv --save m")
    new = table.assign(a=np.where(table.a > 0, "yes", "no"), b=table.b + 0.5, site="S03")
    new.to_csv("new.csv", index=False)
    for option in ("", "--ignore-case"):
        said = run(f"apply m new.csv --out out.csv {option}")
        assert (result().predicted == table.kind).all()
        assert "'yes' is read as 'Yes'" in said and "never saw 'S03', in 300 row(s)" in said


def test_a_version_1_model_takes_a_file_in_any_spelling(table, run):
    model = Path(__file__).parent / "fixtures/version_1_layout.gdmaps"
    write("new.csv", "a;b;c", ["0,19 kg", "-1,28 kg"], ["-0,63", "0,63"], "vu")
    run(f"apply {model} new.csv --out out.csv")
    rows = pd.DataFrame({"a": [0.19, -1.28], "b": [-0.63, 0.63], "c": ["v", "u"]})
    assert_same(result()[["picture_1", "picture_2"]], gdmaps.load(model).transform(rows), 1e-5)


def test_the_summary_says_how_columns_were_read_and_scaled(table, run, capsys):
    extra = {"day": pd.date_range("2020", periods=300), "town": [f"t{i % 40}" for i in range(300)]}
    table.assign(**extra, tag=[f"5'{i}" for i in range(300)], junk=[*range(299), "x"]).to_csv(
        "in.csv", index=False
    )
    said = run("embed in.csv --target kind --drop junk --out out.csv --scale yes --save m")
    for line in (
        "Read as numbers: 'a', 'b', 'c', 'd', 'e', 'site'.", "Read as dates: 'day'.",
        "Read as labels: 'town'.",
        "Left out: 'tag' (an ID, such as \"5'0\")",
        "were standardised",
    ):  # fmt: skip
        assert line in said
    assert gdmaps.load("m").scale is True
    assert "kept their own units" in run(
        "embed in.csv --target kind --keep a b --out o.csv --scale no"
    )


def test_progress_shows_only_on_a_terminal(table, capsys, monkeypatch):
    main(["embed", "in.csv", "--target", "kind", "--out", "out.csv"])
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    main(["embed", "in.csv", "--target", "kind", "--out", "out.csv"])
    assert "8/8" in capsys.readouterr().err


def test_class_codes_keep_their_spelling(table, run):
    table.assign(kind=["7.1", "7.10", "8.2", "NA"] * 75).to_csv("in.csv", index=False)
    said = run("embed in.csv --target kind --target-type classification --out out.csv")
    assert "3 classes ('7.1', '7.10', '8.2'); 75 rows have no label" in said


def test_samples_in_columns_are_recognised(table, run):
    table.T.add_prefix("S").to_csv("in.csv")
    assert "Transpose the file" in run("embed in.csv --target kind --out out.csv", 1)


@pytest.mark.skipif(os.name != "posix", reason="permissions and devices")
def test_an_output_keeps_its_permissions_and_links(table, run):
    for name in ("private.csv", "real.csv", "twin.csv"):
        Path(name).touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    Path("hard.csv").hardlink_to("twin.csv")
    os.mkfifo("pipe")
    for name in ("private.csv", "link.csv", "hard.csv", "tabs.tsv"):
        run(f"embed in.csv --target kind --out {name}")
    with ThreadPoolExecutor() as pool:
        piped = pool.submit(Path("pipe").read_bytes)
        run("embed in.csv --target kind --out pipe")
    for name in ("private.csv", "real.csv", "twin.csv"):
        assert (
            Path(name).stat().st_mode & 0o777 == 0o600 and Path(name).read_bytes() == piped.result()
        )
    assert Path("link.csv").is_symlink() and Path("pipe").is_fifo()
    assert pd.read_csv("tabs.tsv", sep="\t", keep_default_na=False).equals(result("real.csv"))
    for option in ("--out x.xlsx", "--out o.csv --png x.pdf"):
        assert "cannot end in" in run(f"embed in.csv --target kind {option}", 1)


def test_the_summary_survives_a_narrow_encoding(table):
    table.rename(columns={"a": "温度"}).to_csv("in.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "gdmaps",
        "embed",
        "in.csv",
        "--target",
        "kind",
        "--out",
        "o.csv",
    ]
    said = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert b"Top columns: '\\u6e29\\u5ea6'" in said


def test_a_wild_target_is_named_by_its_row_in_the_file(table, run):
    table.assign(t=np.where(table.index == 4, 52341.5, table.a)).to_csv("in.csv", index=False)
    said = run("embed in.csv --target t --out out.csv")
    assert said.count("wild value") == 1 and "52341.5 in row 6." in said


def test_apply_tells_of_drift_and_scores_itself(table, run, case):
    table = table.assign(amount=(1000 * table.a + 5000).round())
    options = {"sep": ";", "decimal": ",", "index": False}
    table[:200].to_csv("in.csv", **options)
    run("embed in.csv --target kind --drop amount --out out.csv --save classes")
    run("embed in.csv --target amount --drop kind --out out.csv --save numbers")

    def applied(model, frame):
        frame.to_csv("new.csv", **options)
        return run(f"apply {model} new.csv --out out.csv")

    new = table[200:]
    said = applied("classes", new.assign(kind=new.kind.str.lower().replace("na", "NA")))
    wrong = np.mean(result().predicted.to_numpy() != new.kind)
    assert "Scored against 'kind' in 100 rows" in said and f"error rate {wrong:.3f}" in said
    assert "differ" not in said
    said = applied("numbers", new.assign(amount=new.amount + 2000, c=new.c + 2))
    assert "skill 0.00 (the fit's was 1.00)" in said and "'c' is higher" in said
    assert "Scored" not in applied("classes", new.drop(columns="kind"))
    assert "Scored" not in applied("classes", new.assign(kind=""))
    assert "100 row(s) are of a class that" in applied("classes", new.assign(kind="Asia"))
    assert "were not scored" in applied("numbers", new.assign(amount="unknown"))


def test_noise_gets_no_top_columns(table, run, case):
    table.assign(kind=case.r.permutation(table.kind)).to_csv("in.csv", index=False)
    said = run("embed in.csv --target kind --out out.csv --png p.png")
    assert "cannot be predicted" in said and "Top columns" not in said


def test_a_metric_by_name_is_used_and_saved(table, run):
    run("embed in.csv --target kind --metric Manhattan --out out.csv --save m")
    run("apply m in.csv --out again.csv")
    library = gdmaps.GradientLayout(metric="manhattan", random_state=0)
    picture = library.fit_transform(table.iloc[:, :-1], table.kind)
    for path in ("out.csv", "again.csv"):
        assert_same(result(path)[["picture_1", "picture_2"]], picture, 1e-4)
    said = run("embed in.csv --target kind --metric canberra --out out.csv")
    assert "by canberra distance" in said and "units" not in said
    refusal = run("embed in.csv --target kind --metric haversine --out out.csv", 1)
    assert "--metric=haversine takes 2 columns" in refusal
