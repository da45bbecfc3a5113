import bz2
import csv
import datetime
import gzip
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from gdmaps import InputError
from gdmaps.files import ReadOptions, read_table, write_csv

nan = np.nan
HEADER = "kind,mass,eggs,seen\n"
BODY = "gull,1234.5,2,2024-01-31\ntern,-0.25,0,2024-02-01\ngull,,3,2024-03-15\n"
CLEAN = HEADER + BODY
EXPECTED = pd.DataFrame(
    {
        "kind": ["gull", "tern", "gull"],
        "mass": [1234.5, -0.25, nan],
        "eggs": [2, 0, 3],
        "seen": np.array(["2024-01-31", "2024-02-01", "2024-03-15"], "datetime64[us]"),
    }
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SHEET = [
    ["kind", "mass", "eggs", "seen"],
    ["gull", 1234.5, 2, datetime.date(2024, 1, 31)],
    ["tern", -0.25, "0", datetime.date(2024, 2, 1)],
    ["gull", None, 3, "2024-03-15"],
]


def typed(path, **options):
    """The file's table, with labels as plain text."""
    table = read_table(path, ReadOptions(**options)).typed(ReadOptions(**options))
    labels = table.frame.select_dtypes("category").columns
    return replace(table, frame=table.frame.astype(dict.fromkeys(labels, EXPECTED["kind"].dtype)))


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", /, **options):
        path = tmp_path / "birds.csv"
        path.write_bytes(text.encode(saved_as))
        return typed(path, **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "birds.xlsx")
        return tmp_path / "birds.xlsx"

    return workbook


def with_dates(*dates):
    text = CLEAN
    for old, new in zip(["2024-01-31", "2024-02-01", "2024-03-15"], dates, strict=True):
        text = text.replace(old, new)
    return text


SPELLINGS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "padded": CLEAN.replace(",", " , ").replace("gull", '"gull"'),
    "decimal comma": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "brackets": CLEAN.replace("-0.25", "(0.25)"),
    "minus sign": CLEAN.replace("-0.25", "\N{MINUS SIGN}0.25"),
    "units in cells": CLEAN.replace("5,", "5 g,"),
    "units row": HEADER + ",g,count,\n" + BODY,
    "one unit": HEADER + ",g,,\n" + BODY,
    "comments": "# by A, B, C, D, E\n" + CLEAN.replace("tern", "# checked\ntern"),
    "declared separator": "sep=;\n" + SEMICOLONS,
    "title": "Birds, by kind\n\n" + CLEAN,
    "export details": "Exported,2024-05-01\nRows,3\n\n" + CLEAN,
    "group names": ",size,,time\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n") + ",,,\n",
    "trailing separator": HEADER + BODY.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("tern", "\nSouth\n" + HEADER + "tern"),
    "totals": CLEAN + "Total,1234.25,5,\n",
    "footnote": CLEAN + "\nSource: survey,,,\n",
    "question mark": CLEAN.replace(",,", ",?,"),
    "day first": with_dates("31/01/2024", "01/02/2024", "15/03/2024"),
    "month first": with_dates("1/31/24", "2/1/24", "3/15/24"),
    "month names": with_dates("31 Jan 2024", "1 February 2024", "15-Mar-2024"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ordinary_spellings_give_the_same_frame(read, spelling):
    assert_frame_equal(read(SPELLINGS[spelling]).frame, EXPECTED)


def test_notes_and_rows_refer_to_the_file(read):
    table = read("Birds\n\n" + SEMICOLONS.replace("tern", "\ntern"))
    assert table.rows.tolist() == [4, 6, 7]
    assert table.notes == [
        "Fields are separated by semicolons.",
        "Skipped row 1 ('Birds') above the data.",
        "'mass': read with a decimal comma.",
    ]
    assert read(CLEAN).notes == []


MARKED = "a,b\n1,5\n-200,6\n2,-200\n-200,7\n3,-200\n"
STRAY = "a,b\nx,1\ny,broken\nx,3\n"
YEARS = "land,2019,2020,2021\nx,4,1,9\ny,7,5,2\n"


@pytest.mark.parametrize(
    "text, message, options, column, expected",
    [
        (MARKED, "'a', row 3.*--missing=-200", {"missing": ("-200",)}, "a", [1, nan, 2, nan, 3]),
        (MARKED, "--missing=''", {"missing": ("",)}, "a", [1, -200, 2, -200, 3]),
        (STRAY, "'b', row 3: 'broken'.*--missing", {"missing": ("broken",)}, "b", [1, nan, 3]),
        (STRAY, "--text 'b'", {"text": ("b",)}, "b", ["1", "broken", "3"]),
        ("a;b\nx;1,234\ny;5\n", "'b', row 2.*--decimal", {"decimal": ","}, "b", [1.234, 5]),
        ("a;b\nx;1,234\ny;5\n", "'b', row 2.*--decimal", {"decimal": "."}, "b", [1234, 5]),
        (YEARS, "--header-row 1", {"header_row": 1}, "2020", [1, 5]),
        (YEARS, "--no-header", {"no_header": True}, "column_3", [2020, 1, 5]),
        (
            "a,b\n1,01/02/2024\n",
            "'b', row 2.*--day-first",
            {"day_first": True},
            "b",
            [pd.Timestamp("2024-02-01")],
        ),
    ],
)
def test_an_option_settles_each_ambiguity(read, text, message, options, column, expected):
    with pytest.raises(ValueError, match=rf"birds\.csv: .*{message}.*\Z"):
        read(text)
    np.testing.assert_equal(read(text, **options).frame[column].tolist(), expected)


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (CLEAN + "gull,1,5,2,2024-01-01\n", "row 5 has 5 fields"),
        (CLEAN + "gull,2,2024-01-01\n", "row 5 has 3 fields"),
        ('a,b\n1,"x\n2,y\n3,z\n', "row 2 has a quote"),
        ('a,b\n1,"x\n2,y\n3,"z\n4,w\n', "row 2 has a quote"),
        (with_dates("2024-01-31", "2024-02-30", "2024-03-15"), "'seen', row 3.*not a date"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(ValueError, match=rf"birds\.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".xls", ".parquet"])
def test_absent_and_damaged_files(tmp_path, suffix):
    path = tmp_path / f"birds{suffix}"
    with pytest.raises(ValueError, match="No such file"):
        typed(path)
    path.write_bytes(b"\xff\x00 damaged")
    with pytest.raises(ValueError, match=rf"birds\{suffix}: .*\Z"):
        typed(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_excels_encodings_are_read(read, encoding):
    table = read("a\tb €\r\ncafé\t1\r\n", encoding)
    assert table.frame.to_dict("list") == {"a": ["café"], "b €": [1]}
    assert any("cp1252" in note for note in table.notes) == (encoding == "cp1252")


def test_other_encodings_take_the_option(read):
    assert read("a,b\n温度,1\n", "gbk", encoding="gbk").frame["a"].tolist() == ["温度"]
    with pytest.raises(InputError, match=r"not utf-8 text.*--encoding"):
        read("a,b\n温度,1\n", "gbk", encoding="utf-8")


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("bz2", bz2.compress)])
def test_compressed_text(tmp_path, monkeypatch, suffix, compress):
    (path := tmp_path / f"birds.csv.{suffix}").write_bytes(compress(CLEAN.encode()))
    assert_frame_equal(typed(path).frame, EXPECTED)
    monkeypatch.setattr("gdmaps.compute.memory.SMALL", 0)
    monkeypatch.setattr("gdmaps.compute.memory.available_bytes", lambda: 100)
    with pytest.raises(MemoryError, match=r"birds\.csv"):
        typed(path)


@pytest.mark.parametrize(("suffix", "name"), [("dta", "Stata"), ("arff", "ARFF"), ("SAV", "SPSS")])
def test_a_format_that_is_not_read_is_named(tmp_path, suffix, name):
    (tmp_path / f"birds.{suffix}").write_text("@relation birds")
    with pytest.raises(InputError, match=f"does not read {name} files"):
        typed(tmp_path / f"birds.{suffix}")


NUMBERS = "1.5 7 3\n2.5 4 9\n0.5 6 1\n"
TREES = {"height": [1.5, 2.5, 0.5], "girth": [7, 4, 6], "mass": [3, 9, 1]}


@pytest.mark.parametrize(
    "text",
    [
        "# seed = 1\n# height girth mass\n" + NUMBERS,
        "# height,girth,mass\n" + NUMBERS.replace(" ", ","),
        '"height" "girth" "mass"\n"1-01" 1.5 7 3\n"1-02" 2.5 4 9\n"1-03" 0.5 6 1\n',
        'height girth mass kind\n  1.5   7   3\t"old oak"\n2.5  4   9\t"elm"\n0.5   6 1\t"a b"\n',
        "height\tgirth\tmass\tsite, town\n" + NUMBERS.replace(" ", "\t").replace("\n", "\ta, b\n"),
        "height,girth,mass,kind\n1.5,7,3,'Gala'\n2.5,4,9,\"Kent, UK\"\n0.5,6,1,'Gala'\n",
        'height,girth,mass,"<u>a</u> ""b"" \'c\'"\n'
        + NUMBERS.replace(" ", ",").replace("\n", ",x\n"),
        'height,girth,mass\nHow tall?,How wide?,How heavy?\n"{""Id"":""Q1""}",Q2,Q3\n'
        + NUMBERS.replace(" ", ","),
        "height\tgirth\tmass\tkind\nc\tc\tc\td\n\t\t\tclass\n"
        + NUMBERS.replace(" ", "\t").replace("\n", "\toak\n"),
        "height,girth,mass\n-,-,-\n" + NUMBERS.replace(" ", ","),
        "height,girth,mass,kind\n"
        + NUMBERS.replace(" ", ",").replace("\n", ",oak\n")
        + "1.5,6,4,Average\n",
    ],
)
def test_other_programs_exports(read, text):
    assert read(text).frame[list(TREES)].to_dict("list") == TREES


def test_a_title_over_two_columns(read):
    for title in ("Birds", "Exported,2024-05-01\nRows,3"):
        frame = read(title + "\n\nmass,kind\n" + "1.5,gull\n2.5,tern\n" * 3).frame
        assert frame["mass"].tolist() == [1.5, 2.5] * 3


def test_a_footnote_under_two_columns(read):
    frame = read("mass,kind\n1.5,gull\n2.5,tern\n3.5,gull\n\nSource: the survey\n").frame
    assert frame["mass"].tolist() == [1.5, 2.5, 3.5]


def test_a_header_that_lacks_a_name_is_not_shifted_on_a_guess(read):
    with pytest.raises(InputError, match="fewer names"):
        read("height girth\n" + NUMBERS)


def test_subtotals_go_but_a_rating_of_average_stays(read):
    plots = ["".join(f"T{p}{i},{i}.5,Average\n" for i in range(4)) for p in "ab"]
    text = "tree,mass,rating\n" + "".join(
        f"{rows}Plot {p} Total,8,\n" for p, rows in enumerate(plots)
    )
    table = read(text + "Grand Total,16,\n")
    assert (
        table.frame.mass.tolist() == [0.5, 1.5, 2.5, 3.5] * 2
        and "2 more as totals" in table.notes[0]
    )
    with pytest.raises(InputError, match=r"row 6 may add up.*--text 'tree'"):
        read(text.removesuffix("Plot 1 Total,8,\n"))
    assert len(read(text, text=("tree",)).frame) == 10


def test_two_rows_of_names_are_joined(read):
    frame = read(
        "tree,Spring,,Autumn,\n,height,girth,height,girth\na,1.5,2,3,4\nb,2.5,3,4,5\n"
    ).frame
    assert list(frame) == ["tree", "Spring height", "Spring girth", "Autumn height", "Autumn girth"]


def test_a_marker_in_a_column_of_times(read):
    frame = read("at,x\n10:30,1\n0,2\n11:00,3\n", missing=("0",)).frame
    np.testing.assert_equal(frame["at"].dt.total_seconds().tolist(), [37800, nan, 39600])


def test_a_limit_is_not_to_be_made_missing(read):
    with pytest.raises(InputError, match=r"row 3: '<0.30' is a limit") as raised:
        read("lead,x\n1.5,1\n<0.30,2\n2.5,3\n")
    assert "--missing" not in str(raised.value)


def test_hidden_sheets_errors_and_merged_labels(tmp_path):
    book = openpyxl.Workbook()
    for row in [["kind", "mass"], ["gull", 1.5], [None, "#DIV/0!"], ["tern", 2.5], ["tern", 3]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.copy_worksheet(book.active).sheet_state = "hidden"
    book.save(tmp_path / "birds.xlsx")
    table = typed(tmp_path / "birds.xlsx")
    expected = {"kind": ["gull", "gull", "tern", "tern"], "mass": [1.5, nan, 2.5, 3]}
    np.testing.assert_equal(table.frame.to_dict("list"), expected)
    assert all(
        said in " ".join(table.notes) for said in ("not 'Sheet Copy'", "merged", "'#DIV/0!'")
    )


@pytest.mark.parametrize("seed", range(20))
def test_any_text_that_pandas_writes_comes_back(tmp_path, seed):
    r = np.random.default_rng(seed)
    words = ["x" + "".join(r.choice(list("ab ,;\t|\"'\né#"), 6)) + "z" for _ in range(4)]
    frame = pd.DataFrame({"kind": r.choice(words, 30), "mass": r.normal(size=30).round(2)})
    frame["eggs"], mark = r.integers(9, size=30), ",;\t|"[seed % 4]
    frame.to_csv(tmp_path / "t.csv", sep=mark, decimal=".,"[seed % 8 > 4], index=False)
    assert_frame_equal(typed(tmp_path / "t.csv").frame, frame)


def test_no_header_keeps_the_first_row(read):
    table = read("5.1,?,gull\n4.9,3,gull\n4.7,2,tern\n")
    assert table.frame["column_1"].tolist() == [5.1, 4.9, 4.7]
    assert "No header" in table.notes[0]
    assert read("1,,\n7,1,2\n3,3,4\n").frame["column_1"].tolist() == [1, 7, 3]
    assert read(",,1,2\n7,1,2,5\n3,3,4,8\n").frame["column_3"].tolist() == [1, 2, 4]
    assert read(",gull,9\n" + "2.5,tern,1\n1.5,gull,3\n" * 2).frame["column_3"][0] == 9


@pytest.mark.parametrize("header", [",x,y", "x,y"])
def test_unnamed_index(read, header):
    frame = read(header + "\n0,1.5,7\n1,2.5,7\n").frame
    assert frame.to_dict("list") == {"row_id": [0, 1], "x": [1.5, 2.5], "y": [7, 7]}


def test_repeated_names_stay_apart(read):
    assert read("x,x,x_2\n1,2,3\n").frame.to_dict("list") == {"x": [1], "x_2_": [2], "x_2": [3]}


def test_na_is_a_label_among_labels_and_missing_among_numbers(read):
    text = "region,x\nNA,1\nEU,NA\nNA,2\n"
    table = read(text)
    np.testing.assert_equal(
        table.frame.to_dict("list"), {"region": ["NA", "EU", "NA"], "x": [1, nan, 2]}
    )
    assert "'region': 'NA' is kept as a label (--missing='NA')." in table.notes
    assert read(text, missing=("NA",)).frame["region"].isna().tolist() == [True, False, True]


def test_codes_keep_their_digits(read):
    frame = read("zip,card\n00123,12345678901234567891\n10115,12345678901234567892\n").frame
    assert frame.iloc[0].tolist() == ["00123", "12345678901234567891"]


def test_labels_that_differ_in_case_merge_only_on_request(read):
    text = "a,b\nlow,1\nLow ,2\nLow,3\n"
    assert read(text).frame["a"].tolist() == ["low", "Low", "Low"]
    with pytest.raises(InputError, match=r"'low' as 'Low', give --ignore-case.*--match-case"):
        read(text, ignore_case=None)
    assert read(text, ignore_case=True).frame["a"].tolist() == ["Low"] * 3


def test_booleans_times_and_line_breaks(read):
    table = read('ok,at,note\nTRUE,18.00.00,"a,\nb"\nfalse,09.30.00,c\n')
    assert table.frame["ok"].tolist() == [True, False]
    assert table.frame["at"].dt.total_seconds().tolist() == [64800, 34200]
    assert table.frame["note"].tolist() == ["a,\nb", "c"]


def test_workbook_with_a_title_a_margin_and_notes(workbook):
    rows = [["Birds"], [], *([None, *row] for row in SHEET)]
    rows[2] += [None, "Key:"]
    table = typed(workbook(About=[["Counted in spring"]], Data=rows))
    assert_frame_equal(table.frame, EXPECTED)
    assert table.rows.tolist() == [4, 5, 6]
    assert table.notes[0] == "Read sheet 'Data', not 'About' (--sheet)."


def test_several_sheets_of_data_need_a_choice(workbook):
    path = workbook(Train=SHEET, Test=[["a", "b"], [1.234, "1,5"], [2.125, "2,5"]])
    with pytest.raises(ValueError, match=r"'Train', 'Test'.*--sheet"):
        typed(path)
    frame = typed(path, sheet="Test").frame
    assert frame.to_dict("list") == {"a": [1.234, 2.125], "b": [1.5, 2.5]}


def test_parquet_keeps_types_and_a_named_index(tmp_path):
    EXPECTED.set_index("kind").to_parquet(tmp_path / "birds.parquet")
    assert_frame_equal(typed(tmp_path / "birds.parquet").frame, EXPECTED)


def test_parquet_keeps_long_ids_and_an_index_that_is_also_a_column(tmp_path):
    ids = [2**60 + 1, None, 2**60 + 2]
    frame = EXPECTED.assign(id=pd.array(ids, "Int64")).set_index("kind", drop=False)
    frame.to_parquet(tmp_path / "pandas.parquet")
    pq.write_table(pa.table({"id": ids}), tmp_path / "arrow.parquet")
    assert list(typed(tmp_path / "pandas.parquet").frame) == [*EXPECTED, "id"]
    for name in ("pandas", "arrow"):
        assert typed(tmp_path / f"{name}.parquet").frame["id"].dropna().tolist() == ids[::2]


def test_written_text_cannot_become_a_formula(tmp_path):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "a;=1", "a\r=1", "-1.5", "a-b", None]
    frame = pd.DataFrame({"=name": texts, "class": pd.Categorical(texts), "x": -0.5})
    write_csv(frame, tmp_path / "out.csv")

    with open(tmp_path / "out.csv", newline="") as file:
        header, *rows = csv.reader(file)
    safe = ["'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "' =1", "a;'=1", "a\r'=1", "-1.5", "a-b", ""]
    assert header == ["'=name", "class", "x"]
    assert rows == [[text, text, "-0.5"] for text in safe]
    assert frame["=name"][0] == "=1+1"
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]
