import datetime
import decimal
import subprocess
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gdmaps import InputError
from gdmaps.inputs.tables import TableEncoding, is_table

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("ignore:.*(left out|only rises)")
nan = np.nan
DAY = 86400.0


def encoded(frame):
    return TableEncoding.fit(frame).encode(frame)


@pytest.fixture
def birds():
    return {
        "mass": [3.5, None, 4.0, 5.5],
        "island": ["Dream", "Biscoe", None, "Dream"],
        "ringed": [True, False, None, True],
        "seen": [datetime.date(1970, 1, day) for day in (2, 3, 5)] + [None],
        "tag": ["a1", "a2", "a3", "a4"],
        "eggs": [2, 0, 2, None],
    }


@pytest.mark.parametrize("library", ["pandas", "nullable", "arrow", "polars"])
def test_mixed_frame(birds, library):
    if library == "polars":
        frame = pytest.importorskip("polars").DataFrame(birds)
    elif library == "arrow":
        frame = pytest.importorskip("pyarrow").table(birds).to_pandas(types_mapper=pd.ArrowDtype)
    else:
        frame = pd.DataFrame(birds)
        frame = frame.convert_dtypes() if library == "nullable" else frame
    expected = [
        [3.5, 0, 1, 0, 1, DAY, 2],
        [nan, 1, 0, 0, 0, 2 * DAY, 0],
        [4.0, 0, 0, 1, nan, 4 * DAY, 2],
        [5.5, 0, 1, 0, 1, nan, nan],
    ]

    encoding = TableEncoding.fit(frame)

    assert is_table(frame)
    assert encoding.columns == tuple(birds)
    assert encoding.names[:4] == ("mass", "island=Biscoe", "island=Dream", "island=(missing)")
    assert encoding.source.tolist() == [0, 1, 1, 1, 2, 3, 5]
    assert encoding.indicator.tolist() == [False, True, True, True, False, False, False]
    assert encoding.left_out == {"tag": "an ID"}
    assert_array_equal(encoding.encode(frame), expected)
    for row in range(4):
        alone = pd.DataFrame({name: [cells[row]] for name, cells in birds.items()})
        assert_array_equal(encoding.encode(alone), [expected[row]])
        assert_array_equal(encoding.encode(frame[row : row + 1]), [expected[row]])


def test_arrays_need_no_frame_library():
    code = (
        "import sys; sys.modules['pandas'] = sys.modules['polars'] = None\n"
        "from gdmaps.inputs.tables import is_table; assert not is_table([[1.0]])"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(
    "first, second, result", [("f4", "f4", "f4"), ("f4", "i1", "f8"), ("i8", "i8", "f8")]
)
def test_float32_only_when_every_column_is(library, first, second, result):
    columns = {"a": np.array([1, 5], first), "c": np.ones(2, first), "b": np.array([4, 2], second)}
    values = encoded(pytest.importorskip(library).DataFrame(columns))
    assert values.dtype == result
    assert_array_equal(values, [[1, 4], [5, 2]])


@pytest.mark.parametrize(
    "cells, expected",
    [
        (pd.Series([1, 2.5, None], dtype=object), [1, 2.5, nan]),
        ([decimal.Decimal("1.5"), decimal.Decimal(2), None], [1.5, 2, nan]),
        (["1.5", "?", "-2"], [1.5, nan, -2]),
        (["1970-01-02", "", "1970-01-01 00:01:00"], [DAY, nan, 60]),
        (pd.to_datetime(["1970-01-01 01:00+01:00", "1970-01-02 01:00+01:00"]), [0, DAY]),
        (pd.period_range("1970-01-01", periods=2), [0, DAY]),
        (pd.to_timedelta(["1min", None, "1h"]), [60, nan, 3600]),
        ([datetime.time(1), datetime.time(0, 1), None], [3600, 60, nan]),
        (pd.arrays.SparseArray([0.0, 2.5, 0.0], fill_value=0), [0, 2.5, 0]),
        ([np.inf, np.inf], [np.inf, np.inf]),
        (["$1,226.19", "($5.00)", "-$2", "$-", "$ 3"], [1226.19, -5, -2, 0, 3]),
        (["1.226,19 €", "-5 €", "7"], [1226.19, -5, 7]),
        (["71.3kg", "70 kg", "NA"], [71.3, 70, nan]),
        (["5%", "12.5 %", "0"], [5, 12.5, 0]),
        (["1e3", "-2.5E-1", "\uff11\uff12"], [1000, -0.25, 12]),
        (["TRUE", "false", ""], [1, 0, nan]),
        (["3:05 PM", "12:00 am", "12:30:30 p.m."], [54300, 0, 45030]),
        (["1970-03", "1971-01"], [59 * DAY, 365 * DAY]),
        (["02Jan1970", "3 february 1970", "Mar 1, 1970"], [DAY, 33 * DAY, 59 * DAY]),
        (["31/01/1970", "01/02/1970"], [30 * DAY, 31 * DAY]),
        (["15-Jan-69", "01-Jan-70"], [-351 * DAY, 0]),
        (["9999-12-31", "1970-01-01T02:00:00.5+01:00"], [253402214400, 3600.5]),
        ([datetime.datetime(9999, 12, 31), datetime.datetime(1970, 1, 2)], [253402214400, DAY]),
    ],
)
def test_quantities(cells, expected):
    assert_array_equal(encoded(pd.DataFrame({"x": cells}))[:, 0], expected)


def test_columns_that_cannot_help_are_named_in_any_row_order():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "n": np.arange(1, 101),
            "PatientId": 7 * np.arange(100) + 10**17,
            "note": [f"seen near the old pier on day {i % 40}" for i in range(100)],
            "ticket": [f"T{i % 90}" for i in range(100)],
            "postcode": [f"{i:05}" for i in range(100)],
            "site": "north",
            "dose": [0.1] * 99 + [nan],
            "tested": [0.1, nan] * 50,
            "blank": None,
            "tags": [[1, 2]] * 100,
            "lipid": 3 * np.arange(100),
            "year": np.arange(1900, 2000),
            "id": rng.normal(size=100),
            "site_id": np.arange(100) % 7,
            "rare": np.arange(100) == 50,
        }
    )
    for rows in (frame, frame.sample(frac=1, random_state=0)):
        encoding = TableEncoding.fit(rows)
        assert encoding.names == ("tested", "lipid", "year", "id", "site_id", "rare")
        assert encoding.left_out == {
            **dict.fromkeys(["n", "PatientId", "postcode"], "an ID"),
            **dict.fromkeys(["site", "dose"], "a constant"),
            "note": "free text",
            "ticket": "nearly an ID",
            "blank": "empty",
            "tags": "nested values",
        }


def test_unseen_labels_are_equally_far_from_the_known_ones():
    encoding = TableEncoding.fit(pd.DataFrame({"x": pd.Categorical([1, 2, 1], [7, 2, 1])}))
    assert encoding.names == ("x=1", "x=2")
    later = pd.DataFrame({"x": [2.0, 9.0, nan]})
    assert_array_equal(encoding.encode(later), [[0, 1], [0, 0], [0, 0]])


def test_rare_labels_share_a_column():
    towns = [f"t{i:03}" for i in range(200)]
    encoding = TableEncoding.fit(pd.DataFrame({"x": towns * 3 + towns[-32:]}))
    assert encoding.names == (*(f"x={town}" for town in towns[-32:]), "x=(other)")
    later = pd.DataFrame({"x": ["t168", "t000", "new"]})
    assert_array_equal(encoding.encode(later), np.eye(33)[[0, 32, 32]])


@pytest.mark.parametrize(
    "columns, message",
    [
        ({"x": [1j, 2j]}, "'x' holds complex numbers"),
        ({"x": [*np.linspace(0, 1, 50), "broken"]}, "'x', row 50 .*'broken' is not a number"),
        ({"x": [1, 1]}, "No column.*'x' is a constant"),
        ({"x": []}, "empty"),
    ],
)
def test_fit_errors(columns, message):
    with pytest.raises(ValueError, match=message):
        TableEncoding.fit(pd.DataFrame(columns))


def test_encode_errors(birds):
    frame = pd.DataFrame(birds)
    encoding = TableEncoding.fit(frame)
    with pytest.raises(ValueError, match=r"'mass', row 1 .* 'heavy' is not a number"):
        encoding.encode(frame.assign(mass=[1, "heavy", 2, 3]))
    with pytest.raises(ValueError, match=r"'mass', row 0 .* is not a number"):
        encoding.encode(frame.assign(mass=pd.Timestamp("2020-01-01")))
    with pytest.raises(ValueError, match=r"'seen', row 0 .* is not a date"):
        encoding.encode(frame.assign(seen=2020))


def texts(*entries):
    return pd.DataFrame({"x": entries})


@pytest.mark.parametrize(
    ("fitted", "new", "expected"),
    [
        (("1.234,5", "2"), ("8.666",), [8666]),
        (("1,234.5", "2"), ("8.666", "1,000"), [8.666, 1000]),
        (("1.5", "2"), ("2,5",), [2.5]),  # which can only be read in one way
        (("31/01/1970", "01/02/1970"), ("02/03/1970",), [60 * DAY]),
        (("01/31/1970", "01/02/1970"), ("02/03/1970", "1970-01-02"), [33 * DAY, DAY]),
        (("71kg", "72kg"), ("70 kg", "69"), [70, 69]),
        ((1.5, 2), ("$3",), [3]),
        (("1.5", "2"), ("2,5", "8.666"), r"row 1 .*'8.666' can be two"),
        (("31/01/1970", "01/02/1970"), ("01/31/1970", "02/03/1970"), "row 1 .*two different dates"),
        (("71kg", "72kg"), ("157lb",), "'157lb' is not a number in kg"),
        (("$1", "$2"), ("€1",), "is not a number in"),
        (("5%", "7%"), ("0.05",), "'0.05' is not a number in %"),
        ((0.05, 0.07), ("5%",), "'5%' is not a number"),
        ((1, 2), ("10²",), "is not a number"),
    ],
)
def test_new_rows_are_read_as_the_fitted_ones_or_refused(fitted, new, expected):
    encoding = TableEncoding.fit(texts(*fitted))
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected) as raised:
            encoding.encode(texts(*new))
        assert raised.value.column == "x"
    else:
        assert_array_equal(encoding.encode(texts(*new))[:, 0], expected)


@pytest.mark.parametrize(
    "entries",
    [
        ("1,234", "5"),
        ("01/02/2024", "03/04/2024"),
        ("1", "2", "10²", "4"),
        ("5k", "6k", "900", "7k"),
    ],
)
def test_what_can_be_read_in_two_ways_is_refused_unless_declared_labels(entries):
    with pytest.raises(InputError, match=r"astype\('category'\)"):
        TableEncoding.fit(texts(*entries))
    assert TableEncoding.fit(texts(*entries * 2).astype("category")).types[0].kind == "label"


def test_the_typer_hands_on_kinds_every_label_and_gaps():
    towns = [f"t{i:02}" for i in range(50)]
    frame = pd.DataFrame({"town": [*towns * 2, "t07", None], "mass": ["1.5", "2", "NA"] * 34})
    encoding = TableEncoding.fit(frame)
    assert [read.kind for read in encoding.types] == ["label", "number"] and encoding.gaps == (
        1,
        34,
    )
    assert encoding.types[0].labels == ("t07", *towns[:7], *towns[8:])


def test_a_new_label_that_looks_like_a_known_one_is_that_one():
    encoding = TableEncoding.fit(texts("Yes", "No", None, "Yes", "a", "A"))
    assert encoding.names == ("x=A", "x=No", "x=Yes", "x=a", "x=(missing)")
    expected = np.eye(6, 5)[[2, 1, 3, 4, 5]]
    assert_array_equal(encoding.encode(texts("YES", "no.", "a", "N/A", "maybe")), expected)


@pytest.mark.parametrize(
    ("column", "warning"),
    [
        ([f"{i // 12}'{i % 12}" for i in range(60, 100)], "left out, with any signal"),
        (["0", "1", "2", "3+"] * 10, "numbers and text such as '3\\+', so is read as labels"),
        (1000 + 7 * np.arange(40), "only rises with the row number"),
    ],
)
def test_no_signal_is_lost_or_faked_silently(column, warning):
    with pytest.warns(UserWarning, match=f"'y'.*{warning}"):
        TableEncoding.fit(pd.DataFrame({"x": np.sin(np.arange(40)), "y": column}))


def test_ordinary_labels_raise_no_warning():
    frame = pd.DataFrame({"deck": ["1st"] * 5 + ["2nd", "3rd"], "note": ["NA"] * 6 + [None]})
    with warnings.catch_warnings(action="error"):
        assert TableEncoding.fit(frame).left_out == {"note": "empty"}


@pytest.mark.parametrize("name", ["X", "sample_no", "Record"])
def test_row_numbers_with_holes_are_left_out(name):
    frame = pd.DataFrame({name: np.delete(np.arange(1, 60), [1, 7, 30]), "b": [0.5, 1] * 28})
    assert TableEncoding.fit(frame).left_out == {name: "an ID"}


def test_frames_of_numbers_and_labels_need_no_pyarrow():
    code = (
        "import sys; sys.modules['pyarrow'] = None\n"
        "import pandas as pd; from gdmaps.inputs.tables import TableEncoding\n"
        "frame = pd.DataFrame({'a': [1.5, 2], 'b': ['u', 'v']})\n"
        "TableEncoding.fit(frame).encode(frame)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
