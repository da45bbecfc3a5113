import csv
import datetime

import numpy as np
import pytest

pytest.importorskip("clevercsv")
pytest.importorskip("python_calamine")

import pandas as pd
from pandas.testing import assert_frame_equal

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


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", /, **options):
        path = tmp_path / "birds.csv"
        path.write_bytes(text.encode(saved_as))
        return read_table(path, ReadOptions(**options))

    return read


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = pytest.importorskip("openpyxl").Workbook()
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
    assert table.locate(1, "mass").endswith("birds.csv: column 'mass', row 6")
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
        read_table(path)
    path.write_bytes(b"\xff\x00 damaged")
    with pytest.raises(ValueError, match=rf"birds\{suffix}: .*\Z"):
        read_table(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_take_the_option(read, encoding):
    text = "a,b\ncafé,1\n"
    with pytest.raises(ValueError, match="--encoding"):
        read(text, encoding)
    assert read(text, encoding, encoding=encoding).frame["a"].tolist() == ["café"]


def test_no_header_keeps_the_first_row(read):
    table = read("5.1,?,gull\n4.9,3,gull\n4.7,2,tern\n")
    assert table.frame["column_1"].tolist() == [5.1, 4.9, 4.7]
    assert "No header" in table.notes[0]
    assert read("1,,\n7,1,2\n3,3,4\n").frame["column_1"].tolist() == [1, 7, 3]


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
    assert "--ignore-case" in read(text).notes[0]
    assert read(text, ignore_case=True).frame["a"].tolist() == ["Low"] * 3


def test_booleans_times_and_line_breaks(read):
    table = read('ok,at,note\nTRUE,18.00.00,"a,\nb"\nfalse,09.30.00,c\n')
    assert table.frame["ok"].tolist() == [True, False]
    assert table.frame["at"].dt.total_seconds().tolist() == [64800, 34200]
    assert table.frame["note"].tolist() == ["a,\nb", "c"]


def test_workbook_with_a_title_a_margin_and_notes(workbook):
    rows = [["Birds"], [], *([None, *row] for row in SHEET)]
    rows[2] += [None, "Key:"]
    table = read_table(workbook(About=[["Counted in spring"]], Data=rows))
    assert_frame_equal(table.frame, EXPECTED)
    assert table.rows.tolist() == [4, 5, 6]
    assert table.notes[0] == "Read sheet 'Data', not 'About' (--sheet)."


def test_several_sheets_of_data_need_a_choice(workbook):
    path = workbook(Train=SHEET, Test=[["a", "b"], [1.234, "1,5"], [2.125, "2,5"]])
    with pytest.raises(ValueError, match=r"'Train', 'Test'.*--sheet"):
        read_table(path)
    frame = read_table(path, ReadOptions(sheet="Test")).frame
    assert frame.to_dict("list") == {"a": [1.234, 2.125], "b": [1.5, 2.5]}


def test_parquet_keeps_types_and_a_named_index(tmp_path):
    EXPECTED.set_index("kind").to_parquet(tmp_path / "birds.parquet")
    assert_frame_equal(read_table(tmp_path / "birds.parquet").frame, EXPECTED)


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
